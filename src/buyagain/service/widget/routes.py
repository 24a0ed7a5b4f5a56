"""The widget's script, its cards, and the log of what was seen and clicked."""

import json
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Annotated, Literal

from litestar import Response, Router, get, post
from litestar.params import JSONBody
from msgspec import Meta, Struct

from buyagain import experiments
from buyagain.experiments.schedule import FITTED, NO_WIDGET
from buyagain.ranking.rules import Rules
from buyagain.service.access import KEY_OR_TOKEN, authorised_customer
from buyagain.service.context import ServiceRequest, context_of
from buyagain.service.schemas import Body, Count, Id
from buyagain.service.settings import MAX_ID_LENGTH
from buyagain.service.widget.cards import Card, cards
from buyagain.settings import Mode
from buyagain.state.experiments import NO_EXPERIMENT, Action, record

if TYPE_CHECKING:
    from buyagain.state.store import State

MAX_EVENTS = 100
CACHED_SECONDS = 3600

PageView = Annotated[
    int, Meta(ge=0, le=2**53, description="A random number that is new for each page view.")
]


class WidgetRequest(Body):
    view: PageView
    customer: Id | None = None
    mode: Mode = "again"
    k: Count = 12
    per_category: Count | None = None


class WidgetAnswer(Struct):
    cards: list[Card]
    experiment: str | None
    arm: str | None


class WidgetEvent(Body):
    action: Literal["impression", "click", "other_click"]
    product: Annotated[str, Meta(max_length=MAX_ID_LENGTH)] = ""


class WidgetEvents(Body):
    view: PageView
    events: Annotated[list[WidgetEvent], Meta(max_length=MAX_EVENTS)]
    experiment: Id | None = None
    customer: Id | None = None


@cache
def _script() -> str:
    style, texts, code = (
        (files(__package__) / name).read_text("utf-8")
        for name in ("widget.css", "texts.json", "widget.js")
    )
    return f'((STYLE, TEXTS) => {{\n"use strict";\n{code}}})({json.dumps(style)}, {texts});\n'


@get("/widget.js", include_in_schema=False)
async def script() -> Response[str]:
    headers = {"Cache-Control": f"public, max-age={CACHED_SECONDS}"}
    return Response(_script(), media_type="text/javascript", headers=headers)


@post("/widget", status_code=200, security=KEY_OR_TOKEN, summary="The widget's cards")
async def widget_cards(request: ServiceRequest, data: JSONBody[WidgetRequest]) -> WidgetAnswer:
    """Logs the page view, and answers as the customer's arm of a running experiment does."""
    context = context_of(request)
    customer, today = authorised_customer(request, data.customer), context.today()

    # Before anything that depends on the arm, so that both arms are counted alike.
    def expose(state: "State") -> experiments.Experiment | None:
        experiment = experiments.running(state, today)
        name = experiment.name if experiment else NO_EXPERIMENT
        record(state, name, customer, data.view, today, [(Action.VIEW, "")])
        return experiment

    experiment = await context.database(expose)
    arm, shown = experiments.arm_of(experiment, customer), []
    if arm != NO_WIDGET:
        view = await context.customer(customer, Rules(per_category=data.per_category))
        shown = cards(view, data.mode, data.k, None if arm == FITTED else arm)
    return WidgetAnswer(shown, *((experiment.name, arm) if experiment else (None, None)))


@post("/widget/events", status_code=204, security=KEY_OR_TOKEN, summary="Impressions and clicks")
async def widget_events(request: ServiceRequest, data: JSONBody[WidgetEvents]) -> None:
    """Each counts once in a page view. `experiment` repeats what came with the cards."""
    context = context_of(request)
    customer, today = authorised_customer(request, data.customer), context.today()
    actions = [(Action[event.action.upper()], event.product) for event in data.events]

    def store(state: "State") -> None:
        # A page that was opened before an experiment began, or after it ended, is no part of it.
        experiment = experiments.running(state, today)
        name = (
            experiment.name if experiment and experiment.name == data.experiment else NO_EXPERIMENT
        )
        record(state, name, customer, data.view, today, actions)

    await context.database(store)


router = Router("/v1", route_handlers=[script, widget_cards, widget_events], tags=["Widget"])
