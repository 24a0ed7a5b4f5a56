"""Find dates that do not belong with the rest, such as 1970-01-01 and 2099-12-31."""

from datetime import date

import numpy as np

from buyagain.days import to_day
from buyagain.numeric.arrays import IntArray

YEAR = 366
FEW_DAYS = 3


def plausible_span(days: IntArray, counts: IntArray, today: int | None = None) -> tuple[int, int]:
    """Return the first and last day to keep, given sorted distinct days and their lines.

    Walking outwards from the median line, the data ends at the first gap that is too wide for
    what lies beyond it. Quiet spells in a small shop are not such gaps.
    """
    today = to_day(date.today()) if today is None else today
    possible = (days >= to_day(date.min)) & (days <= today + 10 * YEAR)
    # Zero is where missing dates land, however many there are.
    if (possible & (days > 5 * YEAR)).any() and not ((days > 1) & (days <= 5 * YEAR)).any():
        possible &= days > 1
    days, counts = days[possible], counts[possible]
    if not len(days):
        return today, today
    below = np.cumsum(counts)
    total, middle = below[-1], int(np.searchsorted(below, below[-1] / 2))
    few = max(FEW_DAYS, len(days) // 20)

    # Gap g lies between days[g] and days[g + 1].
    gaps, at = np.diff(days), np.arange(len(days) - 1)
    days_after, lines_after = len(days) - 1 - at, total - below[:-1]
    early = (at < middle) & (gaps > 5 * YEAR) & (at < few)
    distant = (gaps > 5 * YEAR) & (days_after <= few)
    future = (days[1:] > today + 1) & (gaps > 7) & (days[middle] <= today + 1)
    after_busy_shop = (gaps > YEAR) & (days_after <= FEW_DAYS) & (lines_after * 200 < total)
    late = (at >= middle) & (distant | future | after_busy_shop)
    first = days[at[early][-1] + 1] if early.any() else days[0]
    return int(first), int(days[at[late][0]] if late.any() else days[-1])
