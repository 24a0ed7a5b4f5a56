"""Recommendations, due dates and bought-together."""

import asyncio
from datetime import date
from typing import Annotated, Any

import msgspec
import pyarrow as pa
from litestar import Router, get, post
from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler
from litestar.params import FromQuery, JSONBody, QueryParameter

from buyagain.days import to_date, to_day
from buyagain.errors import UsageError
from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.recommender.audience import chosen_day
from buyagain.recommender.due import DueSettings
from buyagain.service.access import KEY, KEY_OR_TOKEN, OPTIONAL, authorised_customer, key_only
from buyagain.service.context import Call, View, context_of
from buyagain.service.schemas import (
    Answer,
    Batch,
    BatchAnswer,
    DueAnswer,
    DueProduct,
    DueQuestion,
    Filters,
    Partner,
    PartnerQuestion,
    Partners,
    QueryCount,
    QueryCustomer,
    QueryId,
    Question,
    Recommended,
    Subject,
)
from buyagain.service.settings import MAX_K, MAX_WINDOW_DAYS, MAX_YEAR, check_history_size
from buyagain.settings import Mode
from buyagain.timing import USUAL_WINDOW


@get("/recommendations", security=KEY_OR_TOKEN, summary="Recommendations for a customer")
async def recommendations(
    request: Call,
    customer: QueryCustomer = None,
    mode: FromQuery[Mode] = "again",
    k: QueryCount = 10,
    at: FromQuery[date | None] = None,
) -> Answer:
    """With a token, `customer` may be left out. To filter, use POST."""
    return await _answer(request, Question(customer=customer, mode=mode, k=k, at=at))


@post("/recommendations", status_code=200, security=OPTIONAL, summary="Recommendations")
async def ask_recommendations(request: Call, data: JSONBody[Question]) -> Answer:
    """For a stored `customer`, or for a posted `history`, which needs no key."""
    return await _answer(request, data)


@post("/batch", status_code=200, guards=[key_only], security=KEY, summary="Many recommendations")
async def batch(request: Call, data: JSONBody[Batch]) -> BatchAnswer:
    """The answers come in the order of the requests."""
    answers = []
    for question in data.requests:
        answers.append(await _answer(request, question))
        await asyncio.sleep(0)  # lets single requests in between
    return BatchAnswer(answers)


@get("/due", security=KEY_OR_TOKEN, summary="Due dates for a customer")
async def due(
    request: Call,
    customer: QueryCustomer = None,
    within: Annotated[int, QueryParameter(ge=1, le=MAX_WINDOW_DAYS)] = USUAL_WINDOW,
    min_probability: Annotated[float, QueryParameter(ge=0, le=1)] = 0.0,
    k: QueryCount = MAX_K,
    at: FromQuery[date | None] = None,
) -> DueAnswer:
    """The chance of a reorder `within` so many days and its likely date, the likeliest first."""
    question = DueQuestion(
        customer=customer, within=within, min_probability=min_probability, k=k, at=at
    )
    return await _due(request, question)


@post("/due", status_code=200, security=OPTIONAL, summary="Due dates")
async def ask_due(request: Call, data: JSONBody[DueQuestion]) -> DueAnswer:
    """For a stored `customer`, or for a posted `history`, which needs no key."""
    return await _due(request, data)


@get("/bought-together", summary="Bought together")
async def bought_together(request: Call, product: QueryId, k: QueryCount = 10) -> Partners:
    """The products that most often share a basket with this one. It needs no key."""
    return await _partners(request, PartnerQuestion(product=product, k=k))


@post("/bought-together", status_code=200, summary="Bought together, with filters")
async def ask_bought_together(request: Call, data: JSONBody[PartnerQuestion]) -> Partners:
    """It needs no key."""
    return await _partners(request, data)


async def _due(request: Call, question: DueQuestion) -> DueAnswer:
    view = await _view_of(request, question)
    window = DueSettings(question.within, min_probability=question.min_probability)
    ids = pa.array([view.customer], pa.string())
    rows = view.recommender.due_for(ids, view.history, view.day, window, view.rules, question.k)
    return DueAnswer(
        to_date(view.day), view.known, msgspec.convert(rows.to_pylist(), list[DueProduct])
    )


async def _partners(request: Call, question: PartnerQuestion) -> Partners:
    context = context_of(request)
    rules = await context.stocked(_rules_of(question))
    rows = context.recommender.partners(question.product, question.k, rules).to_pylist()
    return Partners([Partner(row["partner"], row["score"], row["name"]) for row in rows])


async def _answer(request: Call, question: Question) -> Answer:
    view = await _view_of(request, question)
    listed = [Recommended(*one[:6]) for one in view.answer(question.mode, question.k)]
    return Answer(to_date(view.day), view.known, listed)


async def _view_of(request: Call, subject: Subject) -> View:
    context, rules = context_of(request), _rules_of(subject)
    if subject.history is None:
        view = await context.customer(authorised_customer(request, subject.customer), rules)
    elif subject.customer is not None:
        raise UsageError("Both `customer` and `history` are given. Give one of them.")
    else:
        recommender, lines = context.recommender, subject.history
        days = {text: to_day(context.clock.moment(text)) for text in {line.date for line in lines}}
        check_history_size(len(lines), days.values())
        history = recommender.history_from(
            [line.product for line in lines],
            [days[line.date] for line in lines],
            [line.quantity for line in lines],
            [line.amount for line in lines],
        )
        view = View(recommender, history, await context.stocked(rules), context.today())
    if subject.at is None:
        return view
    if subject.at.year > MAX_YEAR:
        raise UsageError(
            f"{subject.at} is too far ahead. Ask about a day up to the year {MAX_YEAR}."
        )
    return view._replace(day=chosen_day(view.recommender, subject.at, newest=0))


def _rules_of(filters: Filters) -> Rules:
    if not (
        filters.exclude or filters.categories or filters.exclude_categories or filters.per_category
    ):
        return NO_RULES
    return Rules(
        exclude=filters.exclude,
        categories=filters.categories,
        exclude_categories=filters.exclude_categories,
        per_category=filters.per_category,
    )


async def _known_parameters_only(
    request: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler
) -> None:
    """Litestar would ignore `?exclude=...`, and list what the caller meant to keep out."""
    for name in request.query_params:
        if name not in handler.parsed_fn_signature.parameters:
            raise UsageError(
                f"This route takes no parameter {name!r}. Filters go in a POST's body."
            )


router = Router(
    "/v1",
    route_handlers=[
        recommendations,
        ask_recommendations,
        batch,
        due,
        ask_due,
        bought_together,
        ask_bought_together,
    ],
    guards=[_known_parameters_only],
    tags=["Answers"],
)
