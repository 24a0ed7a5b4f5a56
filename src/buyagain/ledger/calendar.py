"""The day of a shop's newest purchase, which no cancellation and no mistyped year may move."""

from collections.abc import Mapping
from datetime import date

import numpy as np

from buyagain.days import WEEK, to_day
from buyagain.ledger.histories import LONG_AGO
from buyagain.numeric.arrays import IntArray

# A wrong year shows as a few days after a gap of about a year, far wider than any before it.
FEW_DAYS = 3
WRONG_YEAR_DAYS = 300
WIDER_THAN_USUAL = 3


def purchases_by_day(days: IntArray) -> dict[int, int]:
    first = int(days.min(initial=0))
    counts = np.bincount(days - first if first else days)
    used = np.flatnonzero(counts)
    return dict(zip((used + first).tolist(), counts[used].tolist(), strict=True))


def newest_day(purchases: Mapping[int, int]) -> int:
    """Return the last day that the calendar and the other days make plausible.

    Later purchases stay in the ledger, and count once their day has come or orders have reached it.
    """
    if not purchases:
        return LONG_AGO
    (days, counts), today = np.array(sorted(purchases.items())).T, to_day(date.today())
    if counts[days <= today].sum() > counts.sum() / 2:  # else the whole shop is set in the future
        days, counts = days[days <= today], counts[days <= today]
    gaps = np.diff(days)
    for last in range(max(len(gaps) - FEW_DAYS, 1), len(gaps)):
        is_wide = gaps[last] > max(WRONG_YEAR_DAYS, WIDER_THAN_USUAL * gaps[:last][-30:].max())
        is_few = counts[last + 1 :].sum() <= counts[: last + 1].sum() / 2
        if is_wide and is_few and abs(days[-1] - today) > WEEK:
            return int(days[last])
    return int(days[-1])
