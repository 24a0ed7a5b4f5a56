"""Customers' purchases as flat arrays: what every statistic, feature and score is made from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from buyagain.ledger.attributes import Attributes
from buyagain.ledger.grouping import Lines, add_up, find_baskets, find_pairs
from buyagain.numeric.arrays import (
    AnyArray,
    BoolArray,
    FloatArray,
    IntArray,
    owners_of,
    rows_of,
    starts_of,
)

LONG_AGO = -(1 << 30)


class Pairs(NamedTuple):
    """One entry for each customer and product that they bought, in the histories' order."""

    starts: IntArray  # customer c owns pairs starts[c]:starts[c + 1]
    rows: IntArray  # pair p owns the histories' rows rows[p]:rows[p + 1]
    products: IntArray
    counts: IntArray  # purchase days
    first: IntArray
    last: IntArray

    @property
    def intervals(self) -> FloatArray:
        """The mean days between purchases, NaN where there was only one."""
        with np.errstate(invalid="ignore"):
            return (self.last - self.first) / (self.counts - 1)


class Baskets(NamedTuple):
    """One entry for each customer and day on which they bought, oldest first."""

    starts: IntArray  # customer c owns baskets starts[c]:starts[c + 1]
    of_row: IntArray  # the basket of each of the histories' rows
    days: IntArray
    sizes: IntArray  # distinct products
    totals: FloatArray  # NaN where an amount is unknown


class Returns(NamedTuple):
    """What came off purchases, kept so that a backtest can undo what had not yet happened."""

    customers: IntArray
    products: IntArray
    days: IntArray  # of the purchase
    quantities: FloatArray
    amounts: FloatArray
    known: IntArray  # the day of the return

    def where(self, chosen: BoolArray) -> "Returns":
        return Returns(*(column[chosen] for column in self))  # type: ignore[arg-type]


@dataclass
class Histories:
    """One row for each customer, product and day, sorted in that order and net of returns.

    Customer c owns rows starts[c]:starts[c + 1].
    """

    starts: IntArray  # int64
    products: IntArray  # int32
    days: IntArray  # int32
    quantities: FloatArray  # float32, above 0
    amounts: FloatArray  # float32, NaN where unknown
    # The rest have one entry a customer.
    keys: IntArray  # uint32 hash of the id, for stable samples
    ages: FloatArray  # float32, NaN where unknown
    genders: FloatArray  # float32: 0 female, 1 male, NaN otherwise
    returns: Returns | None = None
    attributes: Attributes = field(default_factory=dict)
    # Not cached_property, which in Python 3.11 lets only one thread work at a time.
    _pairs: Pairs | None = field(default=None, init=False, repr=False)
    _baskets: Baskets | None = field(default=None, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @classmethod
    def blank(cls, customers: int) -> "Histories":
        """Return customers of whom nothing is known."""
        whole, real = np.zeros(0, np.int32), np.zeros(0, np.float32)
        unknown = np.full(customers, np.nan, np.float32)
        starts, keys = np.zeros(customers + 1, np.int64), np.zeros(customers, np.uint32)
        return cls(starts, whole, whole, real, real, keys, unknown, unknown)

    def with_lines(
        self,
        customers: AnyArray,
        products: AnyArray,
        days: AnyArray,
        quantities: AnyArray,
        amounts: AnyArray,
    ) -> "Histories":
        """Return the same customers with these lines, given in any order, as their purchases.

        One quantity or amount, as an array without dimensions, stands for all lines.
        """
        keys = [np.require(key, np.int32, ("C", "W")) for key in (customers, products, days)]
        sizes = [np.array(size, np.float64, ndmin=1) for size in (quantities, amounts)]
        purchases = add_up(len(self), Lines(*keys, *sizes))
        return Histories(*purchases, self.keys, self.ages, self.genders, attributes=self.attributes)

    @property
    def pairs(self) -> Pairs:
        if self._pairs is None:
            self._pairs = Pairs(*find_pairs(self.starts, self.products, self.days))
        return self._pairs

    @property
    def baskets(self) -> Baskets:
        if self._baskets is None:
            self._baskets = Baskets(*find_baskets(self.starts, self.days, self.amounts))
        return self._baskets

    def before(self, day: int) -> "Histories":
        """Return what was known before `day`: later returns have not yet happened."""
        known = self
        if self.returns is not None:
            later = self.returns.known >= day
            undone = self.returns.where(later & (self.returns.days < day))
            if len(undone.days):
                own = (
                    owners_of(self.starts),
                    self.products,
                    self.days,
                    self.quantities,
                    self.amounts,
                )
                known = self.with_lines(*map(np.concatenate, zip(own, undone[:5], strict=True)))
            known = replace(known, returns=self.returns.where(~later))
        return known.where(known.days < day)

    def since(self, day: int) -> "Histories":
        return self.where(self.days >= day)

    def where(self, chosen: BoolArray) -> "Histories":
        """Return the same customers with only the chosen rows."""
        if chosen.all():
            return self
        rows = np.flatnonzero(chosen)
        return self._with_rows(np.searchsorted(rows, self.starts), rows)

    def take(self, customers: IntArray) -> "Histories":
        """Return the chosen customers, each at most once, in the order given."""
        taken = self._with_rows(*rows_of(self.starts, customers))
        taken.keys, taken.ages = self.keys[customers], self.ages[customers]
        taken.genders = self.genders[customers]
        taken.attributes = {name: values[customers] for name, values in self.attributes.items()}
        if self.returns is not None:
            places = np.full(len(self), -1, np.int32)
            places[customers] = np.arange(len(customers))
            moved = self.returns._replace(customers=places[self.returns.customers])
            taken.returns = moved.where(moved.customers >= 0)
        return taken

    def part(self, first: int, end: int) -> "Histories":
        """Return a copy of a run of customers, to be scored: it cannot undo returns."""
        rows, people = slice(self.starts[first], self.starts[end]), slice(first, end)
        return Histories(
            self.starts[first : end + 1] - self.starts[first],
            self.products[rows].copy(),
            self.days[rows].copy(),
            self.quantities[rows].copy(),
            self.amounts[rows].copy(),
            self.keys[people].copy(),
            self.ages[people].copy(),
            self.genders[people].copy(),
            attributes={name: values[people] for name, values in self.attributes.items()},
        )

    def runs(self, rows: int = 100_000, customers: int = 2_048) -> list[tuple[int, int]]:
        """Cut into runs for `part`, each of at most so many customers and about so many rows.

        By default that is enough for a thread to outweigh handing it over, and still shares evenly.
        """
        by_rows = np.searchsorted(self.starts, np.arange(0, len(self.days), rows))
        cuts = np.unique([0, *by_rows, len(self)]).tolist()
        return [
            (first, min(first + customers, end))
            for start, end in pairwise(cuts)
            for first in range(start, end, customers)
        ]

    def _with_rows(self, starts: IntArray, rows: IntArray) -> "Histories":
        return replace(
            self,
            starts=starts,
            products=self.products.take(rows),
            days=self.days.take(rows),
            quantities=self.quantities.take(rows),
            amounts=self.amounts.take(rows),
        )

    @classmethod
    def joined(cls, parts: Sequence["Histories"]) -> "Histories":
        """Return the customers of all parts, one part after another."""
        names = "products", "days", "quantities", "amounts", "keys", "ages", "genders"
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        firsts = starts_of(np.array([len(part) for part in parts]))
        returns = [
            part.returns._replace(customers=part.returns.customers + first)
            for part, first in zip(parts, firsts, strict=False)
            if part.returns is not None
        ]
        attributes = {
            name: np.concatenate([p.attributes.get(name, np.full(len(p), None)) for p in parts])
            for name in dict.fromkeys(name for part in parts for name in part.attributes)
        }
        return cls(
            starts_of(np.concatenate([np.diff(part.starts) for part in parts])),
            returns=Returns(*map(np.concatenate, zip(*returns, strict=True))) if returns else None,
            attributes=attributes,
            **columns,
        )
