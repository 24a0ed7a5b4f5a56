"""A made-up supplement and personal-care shop, in which every run-out day is known."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from random import Random
from typing import NamedTuple

import pyarrow as pa

from buyagain.days import to_date, to_day
from buyagain.progress import track
from buyagain.simulation import goods

ORDERS = pa.schema([*goods.ORDERS, ("subscription", pa.bool_()), ("consent", pa.bool_())])
RUN_OUTS = pa.schema(
    [
        *(ORDERS.field(name) for name in ("customer", "product", "date")),
        ("item", pa.string()),  # the same for all sizes and SKUs of one thing
        ("pack_days", pa.int32()),  # how long one pack lasts the average customer
        ("runs_out", pa.date32()),  # null for a durable
    ]
)


class Item(NamedTuple):
    name: str
    category: str
    sizes: tuple[str, ...]  # each lasts twice as long as the one before
    days: int  # that the first size lasts; 0 for a durable
    price: float


# The most popular first.
ITEMS = [
    Item("Magnesium", "Supplements", ("60 capsules", "120 capsules"), 30, 14.0),
    Item("Vitamin D", "Supplements", ("90 tablets", "180 tablets"), 90, 11.0),
    Item("Whey protein", "Sports", ("1 kg", "2 kg"), 35, 29.0),
    Item("Omega 3", "Supplements", ("60 capsules", "120 capsules"), 60, 19.0),
    Item("Mug", "Accessories", ("",), 0, 9.0),
    Item("Face cream", "Skin", ("50 ml", "100 ml"), 75, 24.0),
    Item("Zinc", "Supplements", ("120 tablets", "240 tablets"), 120, 9.0),
    Item("Collagen", "Supplements", ("300 g", "600 g"), 30, 27.0),
    Item("Creatine", "Sports", ("300 g", "600 g"), 100, 17.0),
    Item("Shampoo", "Hair", ("250 ml", "500 ml"), 45, 12.0),
    Item("Shaker", "Accessories", ("",), 0, 7.0),
    Item("Probiotic", "Supplements", ("30 capsules", "60 capsules"), 30, 22.0),
    Item("Brush heads", "Dental", ("pack of 2",), 180, 13.0),
    Item("Iron", "Supplements", ("40 tablets", "80 tablets"), 40, 8.0),
    Item("Night serum", "Skin", ("30 ml",), 150, 38.0),
    Item("Hair oil", "Hair", ("100 ml",), 240, 21.0),
]
# The first gets new SKUs, and the second is taken off sale, after these shares of the days.
RENAMED, RETIRED = "Omega 3", "Collagen"
RENAMED_AFTER, RETIRED_AFTER = 0.55, 0.7

ONE_TIME_SHARE = 0.7
SUBSCRIBER_SHARE = 0.15  # of those who come back
CONSENT_SHARE = 0.8
DROPOUT = 0.15  # after each reorder; a subscriber then cancels, and half go on by hand
SIZE_CHANGE = 0.12
# Standard deviations of ln(days that a pack lasts): between customers, and from pack to pack.
PACE_SPREAD, PACK_SPREAD = 0.15, 0.07
# Black Friday to Cyber Monday. It draws this share of those who would reorder within so many days.
SALE_DAYS, SALE_PRICE, SALE_PULL, SALE_REACH_DAYS = 4, 0.75, 0.45, 75
SALE_NEWCOMERS = 0.06
CUSTOMERS_PER_BATCH = 50_000


class _Line(NamedTuple):
    day: int
    item: int
    size: int
    quantity: int
    subscription: bool
    runs_out: int | None


@dataclass(frozen=True)
class WebShop:
    """A shop whose orders are drawn when asked for, and are the same each time."""

    customers: int
    days: int
    seed: int
    first_day: int
    schema = ORDERS

    def catalogue(self) -> pa.Table:
        """Return product, name, category and price for every SKU, the discontinued included."""
        rows = {
            self._sku(number, size, day): {
                "name": f"{item.name}, {label}" if label else item.name,
                "category": item.category,
                "price": _price(item, size),
            }
            for number, item in enumerate(ITEMS)
            for size, label in enumerate(item.sizes)
            for day in (self.first_day, self.first_day + self.days)
        }
        return pa.Table.from_pylist([{"product": sku, **row} for sku, row in rows.items()])

    def promotions(self) -> pa.Table:
        """Return the first and last day of each sale, the next one included."""
        ends = [day + SALE_DAYS - 1 for day in self._sales]
        return pa.table({"start": [*map(to_date, self._sales)], "end": [*map(to_date, ends)]})

    def orders(self) -> pa.Table:
        """Return the order lines, by customer and then date."""
        return pa.concat_tables(self.batches())

    def batches(self, customers: int | None = None) -> Iterator[pa.Table]:
        """Yield the orders so many customers at a time."""
        return self._tables(ORDERS, customers or CUSTOMERS_PER_BATCH)

    def run_outs(self) -> pa.Table:
        """Return the day on which each line of `orders` is used up, stock at home included."""
        return pa.concat_tables(self._tables(RUN_OUTS, CUSTOMERS_PER_BATCH))

    def _tables(self, schema: pa.Schema, step: int) -> Iterator[pa.Table]:
        firsts = range(0, self.customers, step)
        for first in track(firsts, "Simulating", len(firsts)):
            customers = range(first, min(first + step, self.customers))
            yield pa.Table.from_pylist([row for n in customers for row in self._rows(n)], schema)

    def _rows(self, customer: int) -> Iterator[dict[str, object]]:
        random = Random(self.seed << 32 | customer)
        consent = random.random() < CONSENT_SHARE
        for line in sorted(self._lines(random)):
            item = ITEMS[line.item]
            price = _price(item, line.size) * (SALE_PRICE if self._in_sale(line.day) else 1)
            yield {
                "customer": f"C{customer + 1:06}",
                "product": self._sku(line.item, line.size, line.day),
                "date": line.day,
                "quantity": line.quantity,
                "amount": round(price * line.quantity, 2),
                "subscription": line.subscription,
                "consent": consent,
                "item": item.name,
                "pack_days": item.days << line.size,
                "runs_out": line.runs_out,
            }

    def _lines(self, random: Random) -> Iterator[_Line]:
        day = self.first_day + int(self.days * random.random() ** 0.85)  # the shop grows slowly
        sales = [sale for sale in self._sales if self.first_day <= sale < self._end - SALE_DAYS]
        if sales and random.random() < SALE_NEWCOMERS:
            day = random.choice(sales) + random.randrange(SALE_DAYS)
        appeal = [self._is_sold(item, day) / (rank + 3) for rank, item in enumerate(ITEMS)]
        basket = random.choices(range(len(ITEMS)), appeal, k=random.choice((1, 1, 2)))
        # A fifth of those who mean to come back have only a durable, or no time left to.
        returns = random.random() < (1 - ONE_TIME_SHARE) / 0.8
        for item in sorted(set(basket)):
            if ITEMS[item].days:
                yield from self._refills(random, item, day, returns)
            else:
                yield _Line(day, item, 0, 1, False, None)

    def _refills(self, random: Random, number: int, day: int, returns: bool) -> Iterator[_Line]:
        """Yield one customer's purchases of one consumable, from their first."""
        item, pace = ITEMS[number], random.lognormvariate(0, PACE_SPREAD)
        size = int(random.random() < 0.3) % len(item.sizes)
        subscribed, runs_out = returns and random.random() < SUBSCRIBER_SHARE, day
        while day < self._end and self._is_sold(item, day):
            stocks_up = random.random() < (0.4 if self._in_sale(day) else 0.1) and not subscribed
            lasts = (item.days << size) * (1 + stocks_up) * pace
            runs_out = max(runs_out, day) + round(lasts * random.lognormvariate(0, PACK_SPREAD))
            yield _Line(day, number, size, 1 + stocks_up, subscribed, runs_out)
            if not returns:
                return
            if random.random() < DROPOUT:
                returns, subscribed = subscribed and random.random() < 0.5, False
            if subscribed:
                day += item.days << size
                continue
            day = self._reorder_day(random, day, runs_out)
            if random.random() < SIZE_CHANGE:
                size = (size + 1) % len(item.sizes)

    def _reorder_day(self, random: Random, bought: int, runs_out: int) -> int:
        """Most reorder within days of running out and a few much later. A sale draws some early."""
        delay = random.expovariate(1 / 25) if random.random() < 0.15 else random.gauss(-1, 4)
        day = max(runs_out + round(delay), bought + 1)
        for sale in self._sales:
            if bought + 7 < sale <= day < sale + SALE_REACH_DAYS and random.random() < SALE_PULL:
                return sale + random.randrange(SALE_DAYS)
        return day

    @property
    def _end(self) -> int:
        return self.first_day + self.days

    @cached_property
    def _sales(self) -> list[int]:
        """Each Black Friday, from the shop's first year to the one after its last."""
        first, last = to_date(self.first_day).year, to_date(self._end - 1).year
        earliest = [date(year, 11, 23) for year in range(first, min(last + 1, date.max.year) + 1)]
        return [to_day(day) + (4 - day.weekday()) % 7 for day in earliest]

    def _in_sale(self, day: int) -> bool:
        return any(0 <= day - sale < SALE_DAYS for sale in self._sales)

    def _is_sold(self, item: Item, day: int) -> bool:
        return item.name != RETIRED or day < self.first_day + RETIRED_AFTER * self.days

    def _sku(self, item: int, size: int, day: int) -> str:
        renamed = ITEMS[item].name == RENAMED and day >= self.first_day + RENAMED_AFTER * self.days
        return f"P{item + 1:02}{'SL'[size]}{'-2' * renamed}"


def _price(item: Item, size: int) -> float:
    return round(item.price * math.pow(1.8, size), 2)
