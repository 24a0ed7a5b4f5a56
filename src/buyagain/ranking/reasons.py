"""Why a product is listed, in words that the customer can check."""

from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ledger.histories import Histories, Pairs
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.numeric.kernels import kernel
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.sums import COUNTED, COUNTED_DAYS

NEVER = -1
TIMES, INTERVAL, DAYS_SINCE = range(3)  # the columns of `facts`
# The median of the last three gaps is quoted if it is this many times the mean, or as few.
CHANGE_OF_PACE = 1.5


@lru_cache(1 << 14)
def _how_often(times: int, every: int) -> str:
    if not times:
        sold = "once" if every == 1 else f"{every:,} times"
        return f"new to this customer, bought {sold} in the shop's last {COUNTED_DAYS} days"
    if times == 1:
        return "bought once, "
    lately, rhythm = "lately " * (every < 0), "day" if abs(every) == 1 else f"{abs(every)} days"
    return f"bought {times} times, {lately}about every {rhythm}, last "


@lru_cache(1 << 14)
def _when(since: int) -> str:
    return {NEVER: "", 0: "today", 1: "1 day ago"}.get(since, f"{since} days ago")


def reason(times: int, every: int, since: int) -> str:
    """Word the facts from `facts`."""
    return _how_often(times, every) + _when(since)


def facts(
    products: IntArray,
    listed_pairs: IntArray,
    histories: Histories,
    statistics: ProductStatistics,
    day: int,
) -> IntArray:
    """Return times bought, mean interval and days since, a row for each product listed.

    The middle one is minus the recent interval where that differs, and for a product new to the
    customer its recent sales.
    """
    pairs, sold = histories.pairs, statistics.column(COUNTED)
    return _facts(products, listed_pairs, pairs, histories.days, sold, day)


@kernel
def _facts(
    products: IntArray, listed: IntArray, pairs: Pairs, days: IntArray, sold: FloatArray, day: int
) -> IntArray:
    counts, first, last = pairs.counts, pairs.first, pairs.last
    found = np.zeros((len(listed), 3), np.int64)
    for row, pair in enumerate(listed):
        if pair < 0:
            found[row, INTERVAL], found[row, DAYS_SINCE] = sold[products[row]], NEVER
        else:
            found[row, TIMES], found[row, DAYS_SINCE] = counts[pair], day - last[pair]
            mean, end = (last[pair] - first[pair]) / max(counts[pair] - 1, 1), pairs.rows[pair + 1]
            found[row, INTERVAL] = mean + 0.5
            if counts[pair] > 3:
                a, b = days[end - 1] - days[end - 2], days[end - 2] - days[end - 3]
                recent = max(min(a, b), min(max(a, b), days[end - 3] - days[end - 4]))
                if max(recent / mean, mean / recent) >= CHANGE_OF_PACE and abs(recent - mean) >= 2:
                    found[row, INTERVAL] = -recent
    return found


def reasons(known: IntArray) -> pa.StringArray:
    """As `reason` for many rows of facts, wording each distinct half once."""
    habits = pa.array(known[:, INTERVAL] << 32 | known[:, TIMES]).dictionary_encode()
    ages = pa.array(known[:, DAYS_SINCE]).dictionary_encode()
    first = [_how_often(key & 0xFFFFFFFF, key >> 32) for key in habits.dictionary.to_pylist()]
    second = list(map(_when, ages.dictionary.to_numpy().tolist()))
    return pc.binary_join_element_wise(
        pa.array(first, pa.string()).take(habits.indices),
        pa.array(second, pa.string()).take(ages.indices),
        "",
    )
