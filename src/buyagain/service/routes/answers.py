"""Recommendations, due dates and bought-together."""

import asyncio
from datetime import date
from typing import Annotated, Any

from litestar import Router, get, post
from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler
from litestar.params import FromQuery, JSONBody, QueryParameter

from buyagain.days import to_date, to_day
from buyagain.errors import UsageError
from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.recommender.answering.due import DueSettings
from buyagain.service.access import KEY, KEY_OR_TOKEN, authorised_customer, key_only, key_or_token
from buyagain.service.context import CustomerView, ServiceRequest, context_of
from buyagain.service.schemas import (
    Answer,
    BatchAnswer,
    BatchRequest,
    CustomerRequest,
    DueAnswer,
    DueRequest,
    Filters,
    Partner,
    Partners,
    PartnersRequest,
    QueryCount,
    QueryCustomer,
    QueryId,
    RecommendationRequest,
    Recommended,
)
from buyagain.service.settings import MAX_K, MAX_WINDOW_DAYS, MAX_YEAR, check_history_size
from buyagain.settings import Mode
from buyagain.timing import USUAL_WINDOW


@get("/recommendations", security=KEY_OR_TOKEN, summary="Recommendations for a customer")
async def recommendations(
    request: ServiceRequest,
    customer: QueryCustomer = None,
    mode: FromQuery[Mode] = "again",
    k: QueryCount = 10,
    at: FromQuery[date | None] = None,
) -> Answer:
    """With a token, `customer` may be left out. To filter, use POST."""
    return await _answer(request, RecommendationRequest(customer=customer, mode=mode, k=k, at=at))


@post("/recommendations", status_code=200, security=KEY_OR_TOKEN, summary="Recommendations")
async def ask_recommendations(
    request: ServiceRequest, data: JSONBody[RecommendationRequest]
) -> Answer:
    """For a stored `customer`, or for a posted `history`."""
    return await _answer(request, data)


@post("/batch", status_code=200, guards=[key_only], security=KEY, summary="Many recommendations")
async def batch(request: ServiceRequest, data: JSONBody[BatchRequest]) -> BatchAnswer:
    """The answers come in the order of the requests."""
    answers = []
    for body in data.requests:
        answers.append(await _answer(request, body))
        await asyncio.sleep(0)  # lets single requests in between
    return BatchAnswer(answers)


@get("/due", security=KEY_OR_TOKEN, summary="Due dates for a customer")
async def due(
    request: ServiceRequest,
    customer: QueryCustomer = None,
    within: Annotated[int, QueryParameter(ge=1, le=MAX_WINDOW_DAYS)] = USUAL_WINDOW,
    min_probability: Annotated[float, QueryParameter(ge=0, le=1)] = 0.0,
    k: QueryCount = MAX_K,
    at: FromQuery[date | None] = None,
) -> DueAnswer:
    """The chance of a reorder `within` so many days and its likely date, the likeliest first."""
    body = DueRequest(customer=customer, within=within, min_probability=min_probability, k=k, at=at)
    return await _due(request, body)


@post("/due", status_code=200, security=KEY_OR_TOKEN, summary="Due dates")
async def ask_due(request: ServiceRequest, data: JSONBody[DueRequest]) -> DueAnswer:
    """For a stored `customer`, or for a posted `history`."""
    return await _due(request, data)


@get("/bought-together", security=KEY_OR_TOKEN, summary="Bought together")
async def bought_together(
    request: ServiceRequest, product: QueryId, k: QueryCount = 10
) -> Partners:
    """The products that most often share a basket with this one."""
    return await _partners(request, PartnersRequest(product=product, k=k))


@post(
    "/bought-together",
    status_code=200,
    security=KEY_OR_TOKEN,
    summary="Bought together, with filters",
)
async def ask_bought_together(request: ServiceRequest, data: JSONBody[PartnersRequest]) -> Partners:
    """As GET, under filters such as `exclude`."""
    return await _partners(request, data)


async def _due(request: ServiceRequest, body: DueRequest) -> DueAnswer:
    view = await _view_of(request, body)
    window = DueSettings(body.within, min_probability=body.min_probability)
    due = view.recommender.due_answer(
        view.history, view.day, window, view.rules, body.k, view.customer
    )
    return DueAnswer(to_date(view.day), view.known, due)


async def _partners(request: ServiceRequest, body: PartnersRequest) -> Partners:
    await key_or_token(request)
    context = context_of(request)
    rules = await context.stocked(_rules_of(body))
    rows = context.recommender.partners(body.product, body.k, rules).to_pylist()
    return Partners([Partner(row["partner"], row["score"], row["name"]) for row in rows])


async def _answer(request: ServiceRequest, body: RecommendationRequest) -> Answer:
    view = await _view_of(request, body)
    listed = [Recommended(*one[:6]) for one in view.answer(body.mode, body.k)]
    return Answer(to_date(view.day), view.known, listed)


async def _view_of(request: ServiceRequest, body: CustomerRequest) -> CustomerView:
    context, rules = context_of(request), _rules_of(body)
    if body.history is None:
        if body.attributes:
            raise UsageError("`attributes` go with a `history`. A stored customer has their own.")
        view = await context.customer(authorised_customer(request, body.customer), rules)
    elif body.customer is not None:
        raise UsageError("Both `customer` and `history` are given. Give one of them.")
    else:
        await key_or_token(request)
        recommender, lines = context.recommender, body.history
        days = {text: to_day(context.clock.moment(text)) for text in {line.date for line in lines}}
        check_history_size(len(lines), days.values())
        history = recommender.history_from(
            [line.product for line in lines],
            [days[line.date] for line in lines],
            [line.quantity for line in lines],
            [line.amount for line in lines],
            attributes=body.attributes,
        )
        view = CustomerView(recommender, history, await context.stocked(rules), context.today())
    if body.at is None:
        return view
    if body.at.year > MAX_YEAR:
        raise UsageError(f"{body.at} is too far ahead. Ask about a day up to the year {MAX_YEAR}.")
    return view._replace(day=view.recommender.answer_day(body.at))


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
