"""What a shop tells the service: orders, refunds, stock, feedback, and whom to forget."""

import asyncio

from litestar import Router, delete, post
from litestar.params import JSONBody

from buyagain.errors import UsageError
from buyagain.ingest.customers.identity import email_id
from buyagain.ledger.records import Kind
from buyagain.recommender import recording
from buyagain.recommender.lifecycle.forgetting import forget
from buyagain.service.access import KEY, KEY_OR_TOKEN, authorised_customer, key_only
from buyagain.service.context import DATABASE_SECONDS, Context, ServiceRequest, context_of
from buyagain.service.metrics import EVENTS
from buyagain.service.schemas import (
    Consent,
    Customer,
    Erasure,
    Hiding,
    Order,
    QueryCustomer,
    QueryId,
    Receipt,
    Refund,
    StockChange,
    Token,
    TokenRequest,
)
from buyagain.state import Event, Line
from buyagain.state.events import choose


async def record(
    context: Context, events: list[Event], seconds: float = DATABASE_SECONDS
) -> Receipt:
    """Store the events of one customer, all or none, and acknowledge them once they are on disk."""
    today = context.clock.today()
    outcomes = await context.database(
        lambda _: recording.record(context.lookup(), events, today), seconds=seconds
    )
    for event, outcome in zip(events, outcomes, strict=True):
        EVENTS.labels(event.kind.name.lower(), outcome).inc()
    return Receipt("recorded" if "recorded" in outcomes else outcomes[0])


async def record_choice(
    context: Context,
    person: str,
    subscribed: bool,
    at: str | None,
    seconds: float = DATABASE_SECONDS,
) -> Receipt:
    person, moment = context.lookup().stored_id(person), context.clock.instant(at)
    return Receipt(
        await context.database(
            lambda state: choose(state, person, subscribed, moment), seconds=seconds
        )
    )


def _day(context: Context, text: str | None) -> int:
    return recording.UNDATED if text is None else context.clock.day_of_event(text)


async def record_order(context: Context, order: Order) -> Receipt:
    if not (order.lines or order.cancelled):
        raise UsageError("The order has no lines. Give its products, or set `cancelled`.")
    event = Event(
        context.lookup().stored_id(order.customer),
        order.order,
        _day(context, order.date),
        [
            Line(one.product, one.quantity, one.amount, one.subscription or None)
            for one in order.lines
        ],
        Kind.VOID if order.cancelled else Kind.SALE,
        updated_at=order.updated_at,
        email=email_id(order.email),
    )
    return await record(context, [event])


@post("/orders", status_code=200, summary="Report an order")
async def add_order(request: ServiceRequest, data: JSONBody[Order]) -> Receipt:
    """It counts once however often it is sent. A changed copy replaces the earlier one."""
    return await record_order(context_of(request), data)


@post("/refunds", status_code=200, summary="Report a refund")
async def add_refund(request: ServiceRequest, data: JSONBody[Refund]) -> Receipt:
    """Without `lines` it undoes the whole order, and without a quantity all of a product."""
    context = context_of(request)
    event = Event(
        context.lookup().stored_id(data.customer),
        data.refund,
        _day(context, data.date),
        [Line(line.product, line.quantity) for line in data.lines or ()],
        Kind.RETURN,
        refers_to=data.order,
    )
    return await record(context, [event])


@post("/consent", status_code=200, summary="Report a subscription to e-mail, or its end")
async def change_consent(request: ServiceRequest, data: JSONBody[Consent]) -> Receipt:
    """The latest choice holds. An unsubscription beats any order's tick box."""
    return await record_choice(context_of(request), data.customer, data.consent, data.at)


@post("/stock", status_code=204, summary="Report stock changes")
async def change_stock(request: ServiceRequest, data: JSONBody[StockChange]) -> None:
    """Products that are not named stay as they were. What the catalogue rules out stays out."""
    if both := set(data.available) & set(data.unavailable):
        raise UsageError(f"{min(both)!r} is both available and unavailable. List it once.")
    context = context_of(request)
    changes = dict.fromkeys(data.available, True) | dict.fromkeys(data.unavailable, False)
    await context.database(lambda state: state.set_stock(changes))
    await context.database(context.refresh_stock, writes=False)


@post("/forget", status_code=200, summary="Forget a customer")
async def forget_customer(request: ServiceRequest, data: JSONBody[Customer]) -> Erasure:
    """Erases them from the database and the model folder, and drops their later orders."""
    settings = context_of(request).settings
    # This rewrites the ledger and may wait for a refit, so it takes no database thread.
    forgotten = await asyncio.to_thread(forget, settings.model, data.customer, settings.database)
    return Erasure(found=bool(forgotten.removed))


@post("/tokens", status_code=200, summary="Make a token for a customer's browser")
async def make_token(request: ServiceRequest, data: JSONBody[TokenRequest]) -> Token:
    """It is good for that customer's reads and feedback, never for orders or forgetting."""
    return Token(*context_of(request).keys.token_for(data.customer, data.seconds))


@post("/hidden", status_code=204, summary="Don't show this again")
async def hide(request: ServiceRequest, data: JSONBody[Hiding]) -> None:
    """Keeps a product out of one customer's answers."""
    context, customer = context_of(request), authorised_customer(request, data.customer)
    # Only known products, or one browser could fill the database.
    context.recommender.catalogue.number(data.product)
    await context.database(lambda state: state.hide(customer, data.product))


@delete("/hidden", summary="Show it again")
async def unhide(request: ServiceRequest, product: QueryId, customer: QueryCustomer = None) -> None:
    """Takes a "don't show this again" back."""
    owner = authorised_customer(request, customer)
    await context_of(request).database(lambda state: state.hide(owner, product, hidden=False))


_shop = Router(
    "/",
    route_handlers=[
        add_order,
        add_refund,
        change_consent,
        change_stock,
        forget_customer,
        make_token,
    ],
    guards=[key_only],
    security=KEY,
    tags=["The shop's servers"],
)
_feedback = Router("/", route_handlers=[hide, unhide], security=KEY_OR_TOKEN, tags=["Feedback"])
router = Router("/v1", route_handlers=[_shop, _feedback])
