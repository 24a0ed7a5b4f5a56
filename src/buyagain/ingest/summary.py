"""How much a set of orders holds, and whether that is enough to learn from."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ingest.lines.ids import MANY_CUSTOMERS, SHARED_ID_SHARE
from buyagain.ingest.parsing.cells import drop_unused_values
from buyagain.output.frames import encoded

# Rules of thumb: below these, there are too few repeat intervals for a backtest to tell much.
FEW_REPEATS = 200
FEW_DAYS = 56


@dataclass
class OrderSummary:
    """A purchase is one customer, product and day, with returns taken off."""

    purchases: int = 0
    repeats: int = 0  # purchases of a product that the customer had bought before
    customers: int = 0
    repeat_customers: int = 0
    products: int = 0
    busiest: tuple[int, str] = (0, "")  # the most purchases of one customer, and who
    first: date | None = None
    last: date | None = None
    _products: pa.Array = field(default_factory=lambda: pa.array([], pa.string()), repr=False)

    def add(self, purchases: pa.Table) -> pa.Table:
        """Count sorted purchases, whose customers are in no other call, and return them."""
        if not len(purchases):
            return purchases
        customers, products = (encoded(purchases[name]) for name in ("customer", "product"))
        who, what = np.asarray(customers.indices), np.asarray(products.indices)
        again = (who[1:] == who[:-1]) & (what[1:] == what[:-1])
        self.purchases += len(purchases)
        self.repeats += int(again.sum())
        counts = np.bincount(who)
        self.customers += int(np.count_nonzero(counts))
        busiest = int(counts.max()), customers.dictionary[counts.argmax()].as_py()
        self.busiest = max(self.busiest, busiest)
        self.repeat_customers += int(np.count_nonzero(np.bincount(who[1:][again])))
        span = pc.min_max(purchases["date"]).as_py()
        self.first = min(span["min"], self.first or date.max)
        self.last = max(span["max"], self.last or date.min)
        self._products = pa.concat_arrays(
            [self._products, drop_unused_values(products).dictionary]
        ).unique()
        self.products = len(self._products)
        return purchases

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1 if self.first and self.last else 0

    @property
    def suspected_guest(self) -> str | None:
        """A customer with so many of the purchases that the id is probably shared."""
        shared = (
            self.customers > MANY_CUSTOMERS and self.busiest[0] > SHARED_ID_SHARE * self.purchases
        )
        return self.busiest[1] if shared else None

    @property
    def verdict(self) -> str:
        if not self.repeats:
            return (
                "Not enough to learn from: nobody has bought the same product on two days. "
                "Export a longer period, and check that customers keep their ids between orders."
            )
        if self.repeats < FEW_REPEATS or self.days < FEW_DAYS:
            return (
                f"Little to learn from: {self.repeats:,} repeat purchases in {self.days:,} days, "
                f"where {FEW_REPEATS} in {FEW_DAYS} days or more would be a fair start. "
                "Lists will be rough, and a backtest will not tell the models apart."
            )
        return "There is enough to learn from. `buyagain evaluate` shows how well each model does."
