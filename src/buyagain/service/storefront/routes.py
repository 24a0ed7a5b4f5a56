"""The demo shop's own server: it signs households in and takes their orders."""

import json
import re
import uuid
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from litestar import MediaType, Response, Router, get, post
from litestar.connection import ASGIConnection
from litestar.exceptions import PermissionDeniedException
from litestar.handlers import BaseRouteHandler
from litestar.params import JSONBody

from buyagain.days import to_date
from buyagain.service.context import ServiceRequest, context_of
from buyagain.service.routes.events import record_order
from buyagain.service.schemas import Body, Customer, Id, Order, OrderLine, QueryId, Receipt
from buyagain.service.settings import MAX_TOKEN_SECONDS

HOUSEHOLDS = 40
TRACKS = 12
DAYS_SHOWN = 182
THIS_MACHINE = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")


class Buying(Body):
    customer: Id
    product: Id


async def this_machine_only(
    request: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler
) -> None:
    """These routes ask for no key, so neither another machine nor another site may reach them."""
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    is_local = request.client is not None and request.client.host in ("127.0.0.1", "::1")
    if not (is_local and THIS_MACHINE.fullmatch(host) and origin in (None, f"http://{host}")):
        raise PermissionDeniedException("The demo shop opens only on the machine that runs it.")


@cache
def _file(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")


@get("/", media_type=MediaType.HTML)
async def page() -> str:
    return _file("shop.html")


@get("/shop/picture", media_type="image/svg+xml")
async def picture(request: ServiceRequest, product: QueryId) -> Response[str]:
    """The demo's data has no photographs, so an emoji stands in."""
    catalogue = context_of(request).recommender.catalogue
    number, pictures = catalogue.number(product), json.loads(_file("pictures.json"))
    matches = (
        emoji
        for column in ("name", "category")
        for emoji, words in pictures.items()
        if re.search(rf"\b({words})", catalogue.values(column)[number] or "", re.IGNORECASE)
    )
    return Response(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 80">'
        f'<text x="50" y="60" font-size="42" text-anchor="middle">{next(matches, "🛍️")}</text></svg>'
    )


@get("/shop/households")
async def households(request: ServiceRequest) -> list[dict[str, Any]]:
    """Some of the customers who order most often, evenly spread over the busier half."""
    shard = context_of(request).recommender.ledger.shard(0)
    orders = np.diff(shard.histories.baskets.starts)
    busy = np.argsort(-orders, kind="stable")[: max(len(orders) // 2, HOUSEHOLDS)]
    return [
        {"customer": shard.customers[row].as_py(), "orders": int(orders[row])}
        for row in busy[:: max(len(busy) // HOUSEHOLDS, 1)][:HOUSEHOLDS]
    ]


@post("/shop/token", status_code=200)
async def sign_in(request: ServiceRequest, data: JSONBody[Customer]) -> dict[str, str]:
    return {"token": context_of(request).keys.token_for(data.customer, MAX_TOKEN_SECONDS)[0]}


@post("/shop/timeline", status_code=200)
async def timeline(request: ServiceRequest, data: JSONBody[Customer]) -> dict[str, Any]:
    """Past purchases and the next due date of each product bought today or recommended."""
    view = await context_of(request).customer(data.customer)
    recommender, history, day = view.recommender, view.history, view.day
    expected: dict[int, dict[str, float]] = {}
    if recommender.timing is not None:
        due = recommender.timing.of(history, recommender.statistics).due(day)
        columns = (
            c.tolist()
            for c in (due.products, due.probability, due.due_from, due.due_day, due.due_to)
        )
        for product, chance, early, middle, late in zip(*columns, strict=True):
            expected[product] = {
                "chance": chance,
                "from": early - day,
                "on": middle - day,
                "to": late - day,
            }
    today = history.products[history.days == day].tolist()
    names, ids = (recommender.catalogue.values(column) for column in ("name", "product"))
    recent = history.since(day - DAYS_SHOWN)
    tracks = [
        {
            "name": names[product] or ids[product],
            "days": (recent.days[recent.products == product] - day).tolist(),
            "next": expected.get(product),
        }
        for product in dict.fromkeys([*today, *(one.number for one in view.answer(k=TRACKS))])
    ]
    return {"today": to_date(day), "past": DAYS_SHOWN, "tracks": tracks}


@post("/shop/buy", status_code=200)
async def buy(request: ServiceRequest, data: JSONBody[Buying]) -> Receipt:
    context = context_of(request)
    catalogue = context.recommender.catalogue
    line = OrderLine(data.product, amount=catalogue.values("price")[catalogue.number(data.product)])
    return await record_order(context, Order(f"demo-{uuid.uuid4()}", data.customer, [line]))


router = Router(
    "/",
    route_handlers=[page, picture, households, sign_in, timeline, buy],
    guards=[this_machine_only],
    include_in_schema=False,
)
