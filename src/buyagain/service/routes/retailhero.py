"""The RetailHero 2020 protocol: the next basket, from a posted history alone."""

import math
from typing import Annotated

from litestar import Router, post
from litestar.params import JSONBody
from msgspec import Meta, Struct

from buyagain.days import to_day
from buyagain.ledger.histories import Histories
from buyagain.recommender import Recommender
from buyagain.service.clock import Clock
from buyagain.service.context import ServiceRequest, context_of
from buyagain.service.schemas import When
from buyagain.service.settings import MAX_HISTORY_LINES, check_history_size

LISTED = 30

Number = Annotated[float, Meta(ge=-1e12, le=1e12)]


class Item(Struct, gc=False):
    product_id: str
    quantity: Number | None = None


class Transaction(Struct, gc=False):
    datetime: When
    products: list[Item] = []
    purchase_sum: Number | None = None


class Query(Struct):
    """Other fields, `client_id` among them, are ignored."""

    query_time: When
    transaction_history: Annotated[list[Transaction], Meta(max_length=MAX_HISTORY_LINES)] | None = (
        None
    )
    age: Number | None = None
    gender: str | None = None


class NextBasket(Struct):
    recommended_products: list[str]


@post("/recommend", status_code=200, summary="Next basket (RetailHero protocol)")
async def recommend(request: ServiceRequest, data: JSONBody[Query]) -> NextBasket:
    """Up to 30 distinct products for `query_time`. It needs no key and looks no customer up."""
    context = context_of(request)
    recommender, rules = context.recommender, await context.stocked()
    history, day = _history_of(data, recommender, context.clock)
    ranking = recommender.rank(history, day, "basket", LISTED, rules)
    ids = recommender.catalogue.values("product")
    return NextBasket([ids[number] for number in ranking.products.tolist()])


def _history_of(query: Query, recommender: Recommender, clock: Clock) -> tuple[Histories, int]:
    """Return what had been bought by the time of the query, and the query's day."""
    transactions, now = query.transaction_history or [], clock.moment(query.query_time)
    items: list[Item] = []
    days: list[int] = []
    amounts: list[float] = []
    for transaction in transactions:
        moment, size = clock.moment(transaction.datetime), len(transaction.products)
        if size and moment <= now:
            total = math.nan if transaction.purchase_sum is None else transaction.purchase_sum
            items += transaction.products
            days += [to_day(moment)] * size
            amounts += [total / size] * size
    check_history_size(len(items), days)
    # In this protocol, goods sold by weight are rounded down to 0.
    products, quantities = (
        [item.product_id for item in items],
        [item.quantity or 1 for item in items],
    )
    history = recommender.history_from(products, days, quantities, amounts, query.age, query.gender)
    return history, to_day(now)


router = Router("/", route_handlers=[recommend], tags=["Answers"])
