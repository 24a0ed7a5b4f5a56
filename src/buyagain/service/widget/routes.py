"""The widget's script, its cards, and the log of what was seen and clicked."""

import json
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal

from litestar import Response, Router, get, post
from litestar.params import JSONBody
from msgspec import Meta, Struct

from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.service.access import KEY_OR_TOKEN, authorised_customer
from buyagain.service.context import ServiceRequest, context_of
from buyagain.service.schemas import Body, Count, Id
from buyagain.service.settings import MAX_ID_LENGTH
from buyagain.service.widget.cards import Card
from buyagain.service.widget.ordering import assignment, ordered_cards
from buyagain.settings import Mode
from buyagain.state.facts import check_ids
from buyagain.state.widget_log import Action, Interaction, ServedList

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
    experiment: Annotated[
        Id | None, Meta(description="Not needed: events count where their page view does.")
    ] = None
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
    customer = authorised_customer(request, data.customer)
    check_ids(customer)
    # All that can fail for want of the database comes first, so that it costs both arms alike.
    rules = Rules(per_category=data.per_category) if data.per_category else NO_RULES
    view, today = await context.customer(customer, rules), context.clock.today()
    assigned = await assignment(context, customer, today, view.revision)
    served = ServedList(customer, today, data.view, assigned.experiment, assigned.arm, data.mode)
    try:
        shown, served = ordered_cards(view, served, data.k, assigned)
    finally:
        request.app.state["widget_log"].add([served])
    return WidgetAnswer(shown, served.experiment or None, served.arm if served.experiment else None)


@post("/widget/events", status_code=204, security=KEY_OR_TOKEN, summary="Impressions and clicks")
async def widget_events(request: ServiceRequest, data: JSONBody[WidgetEvents]) -> None:
    """Each counts once in a page view, and only for a card that was served in that view."""
    customer, today = authorised_customer(request, data.customer), context_of(request).clock.today()
    check_ids(customer, *(event.product or None for event in data.events))
    request.app.state["widget_log"].add(
        [
            Interaction(customer, today, data.view, Action[event.action.upper()], event.product)
            for event in data.events
        ]
    )


router = Router("/v1", route_handlers=[script, widget_cards, widget_events], tags=["Widget"])
