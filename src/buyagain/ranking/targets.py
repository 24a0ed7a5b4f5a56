"""What customers went on to buy after a day: the truth for training and for backtests."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from buyagain.ledger.histories import Histories
from buyagain.numeric.arrays import BoolArray, IntArray, position, span
from buyagain.numeric.kernels import kernel
from buyagain.settings import Mode, Settings
from buyagain.statistics.training_data import known_on


@dataclass
class Split:
    """A time split: some customers' purchases before `day`, and those to be predicted."""

    day: int
    past: Histories
    future: Histories  # the same customers

    def take(self, customers: IntArray) -> "Split":
        return Split(self.day, self.past.take(customers), self.future.take(customers))

    def repeats(self) -> BoolArray:
        """Mark the future's rows whose product the customer had bought before."""
        return bought(self.past, self.future.starts, self.future.products)

    def only(self, rows: BoolArray) -> "Split":
        """Keep the chosen rows of the future, and the customers who still have any."""
        narrowed = Split(self.day, self.past, self.future.where(rows))
        return narrowed.take(np.flatnonzero(np.diff(narrowed.future.starts)))


def splits_between(
    histories: Histories, mode: Mode, start: int, end: int, settings: Settings, limit: int = 0
) -> Iterator[Split]:
    """Yield the splits of the days from `start` to before `end`, for at most `limit` customers.

    Mode `again` predicts, on the first day, which past products are bought in those days.
    Mode `basket` predicts, on the day of each customer's first basket in them, what it holds.
    """
    first_visits = _first_visits(
        histories.starts, histories.products, histories.days, start, end, mode == "again"
    )
    visitors = np.flatnonzero(first_visits < end)
    if 0 < limit < len(visitors):
        visitors = np.sort(np.random.default_rng(abs(start)).choice(visitors, limit, replace=False))
    days = np.full(len(visitors), start) if mode == "again" else first_visits[visitors]
    for day in np.unique(days).tolist():
        asked, until = histories.take(visitors[days == day]), end if mode == "again" else day + 1
        future = asked.where((asked.days >= day) & (asked.days < until))
        split = Split(day, known_on(asked, day, settings), future)
        if mode == "again":
            split = split.only(split.repeats())
        elif not np.diff(split.past.starts).all():
            split = split.take(np.flatnonzero(np.diff(split.past.starts)))
        if len(split.past):
            yield split


@kernel
def _first_visits(
    starts: IntArray, products: IntArray, days: IntArray, start: int, end: int, repeats: bool
) -> IntArray:
    """Return each customer's first day from `start` with a purchase or a repeat, at most `end`."""
    first_visits = np.empty(len(starts) - 1, np.int64)
    for customer in range(len(first_visits)):
        first, held = end, -1  # the latest product met that was bought before `start`
        for row in span(starts, customer):
            counts = (days[row] >= start) & ((products[row] == held) | (not repeats))
            first = min(first, end + counts * (days[row] - end))
            held += (days[row] < start) * (products[row] - held)
        first_visits[customer] = first
    return first_visits


def bought(histories: Histories, starts: IntArray, products: IntArray) -> BoolArray:
    """Mark which of each customer's products[starts[c]:starts[c + 1]] are in their history."""
    return _among(histories.starts, histories.products, starts, products)


@kernel
def _among(
    sorted_starts: IntArray, sorted_products: IntArray, starts: IntArray, products: IntArray
) -> BoolArray:
    found = np.empty(len(products), np.bool_)
    for customer in range(len(starts) - 1):
        first, end = sorted_starts[customer], sorted_starts[customer + 1]
        for row in range(starts[customer], starts[customer + 1]):
            found[row] = position(sorted_products, first, end, products[row]) >= 0
    return found
