"""What customers ordered over some days, net of returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from buyagain.ledger.ids import codes_in
from buyagain.ledger.shard import Shard
from buyagain.numeric.arrays import FloatArray, IntArray, owners_of


@dataclass(frozen=True)
class Sales:
    """One entry for each customer and day with a purchase, which is what counts as an order.

    Exports without order ids can tell no more, and an order that was sent live and exported too
    cannot count twice.
    """

    customers: pa.ChunkedArray
    days: IntArray
    revenue: FloatArray | None  # None where no line has an amount
    unpriced_lines: int
    known_days: range  # from the shop's first order to its newest, whatever days were asked for

    @classmethod
    def of(cls, shards: Iterable[Shard], first_day: int, last_day: int) -> "Sales":
        customers = []
        days: list[IntArray] = [np.zeros(0, np.int32)]
        revenue: list[NDArray[Any]] = [np.zeros(0)]
        lines = unpriced = 0
        ends: list[int] = []
        for shard in shards:
            whole = shard.histories
            if not len(whole.days):
                continue
            ends += int(whole.days.min()), int(whole.days.max())
            histories = whole.where((whole.days >= first_day) & (whole.days <= last_day))
            baskets = histories.baskets
            customers.append(shard.customers.take(owners_of(baskets.starts)))
            days.append(baskets.days)
            revenue.append(np.bincount(baskets.of_row, np.nan_to_num(histories.amounts)))
            lines += len(histories.amounts)
            unpriced += int(np.isnan(histories.amounts).sum())
        return cls(
            pa.chunked_array(customers, pa.string()),
            np.concatenate(days),
            None if lines and unpriced == lines else np.concatenate(revenue),
            unpriced,
            range(min(ends), max(ends) + 1) if ends else range(0),
        )

    def totals(self, customers: pa.Array, since: IntArray | int) -> dict[str, FloatArray]:
        """Return the orders and revenue of each of `customers`, from their day in `since` on."""
        owners = codes_in(self.customers, customers)
        counted = owners >= 0
        first_days = np.broadcast_to(since, len(customers))
        counted[counted] = self.days[counted] >= first_days[owners[counted]]
        weights = {"orders": np.ones(len(owners)), "revenue": self.revenue}
        return {
            name: np.bincount(owners[counted], values[counted], len(customers)).clip(0)
            for name, values in weights.items()
            if values is not None
        }
