"""A seeded, made-up shop, for trying buyagain and for measuring it at any size."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from buyagain.days import DateLike, to_day
from buyagain.errors import UsageError
from buyagain.progress import track
from buyagain.simulation.goods import ORDERS, Goods, stock_shop
from buyagain.simulation.shoppers import GROCER, SPARSE, Habits, shop
from buyagain.simulation.web_shop import WebShop

__all__ = ["Simulation", "WebShop", "simulate"]

LIMITS = {
    "customers": (1, 100_000_000),
    "products": (1, 1_000_000),
    "days": (1, 36_500),
    "seed": (0, 2**63 - 1),
}
GROCER_SIZE = {"customers": 1000, "products": 500, "days": 120}
WEB_SHOP_SIZE = {"customers": 10_000, "days": 1096}
CUSTOMER_DAYS_PER_BATCH = 1_000_000


@dataclass(frozen=True)
class Simulation:
    """A shop whose orders are drawn when asked for, and are the same each time."""

    customers: int
    days: int
    seed: int
    first_day: int
    habits: Habits
    goods: Goods
    schema = ORDERS

    def catalogue(self) -> pa.Table:
        """Return product, name, category, brand and price."""
        return self.goods.catalogue

    def orders(self) -> pa.Table:
        """Return customer, product, date, quantity and amount, by customer and then date."""
        return pa.concat_tables(self.batches())

    def batches(self, customers: int | None = None) -> Iterator[pa.Table]:
        """Yield the orders so many customers at a time; by default about a million lines."""
        step = customers or max(1, CUSTOMER_DAYS_PER_BATCH // max(self.days, 30))
        firsts = range(0, self.customers, step)
        for first in track(firsts, "Simulating", len(firsts)):
            yield self._orders_of(first, min(first + step, self.customers))

    def _orders_of(self, first: int, last: int) -> pa.Table:
        stream = int(np.random.SeedSequence(self.seed).generate_state(1)[0])
        customer, product, day, quantity, amount = shop(
            self.goods.shelves, self.habits, first, last, self.days, stream
        )
        ids = pa.array([f"C{number + 1:06}" for number in range(first, last)])
        columns = [
            ids.take(customer.astype(np.int64) - first),
            self.goods.catalogue["product"].take(product.astype(np.int64)),
            pa.array(day.astype(np.int32) + self.first_day, pa.date32()),
            quantity,
            amount.round(2),
        ]
        return pa.table(columns, schema=ORDERS)


def simulate(
    customers: int | None = None,
    products: int | None = None,
    days: int | None = None,
    seed: int = 0,
    *,
    sparse: bool = False,
    web_shop: bool = False,
    start: DateLike | None = None,
) -> Simulation | WebShop:
    """Make up a grocer, whose customers with `sparse` mostly order once or twice, or a web shop.

    The web shop has a few dozen products, long cycles, subscriptions and a yearly sale.
    """
    if web_shop and (sparse or products is not None):
        raise UsageError("The web shop has its own products and buyers. Drop products and sparse.")
    given = {"customers": customers, "products": products, "days": days, "seed": seed}
    asked = (WEB_SHOP_SIZE if web_shop else GROCER_SIZE) | {
        name: value for name, value in given.items() if value is not None
    }
    for name, value in asked.items():
        low, high = LIMITS[name]
        if not low <= value <= high:
            raise UsageError(f"{name} is {value:,}. Choose from {low} to {high:,}.")
    customers, days = asked["customers"], asked["days"]
    first_day = to_day(start or ("2023-01-01" if web_shop else "2025-01-01"))
    if first_day + days > to_day(date.max):
        raise UsageError(f"{days} days from {start} pass the year 9999. Start earlier.")
    if web_shop:
        return WebShop(customers, days, seed, first_day)
    goods = stock_shop(asked["products"], days, seed)
    return Simulation(customers, days, seed, first_day, SPARSE if sparse else GROCER, goods)
