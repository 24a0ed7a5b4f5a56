"""Which dates are plausible, so that no missing date or mistyped year moves a model's day."""

from collections.abc import Mapping
from datetime import date

import numpy as np

from buyagain.days import WEEK, to_day
from buyagain.ledger.histories import LONG_AGO
from buyagain.numeric.arrays import IntArray

YEAR = 366
# A wrong year shows as a few days after a gap of about a year, far wider than any before it.
FEW_DAYS, WRONG_YEAR_DAYS, WIDER_THAN_USUAL = 3, 300, 3
# The share of lines that may lie beyond such a gap: to be dropped, and only to wait for their day.
DROPPED_SHARE, WAITING_SHARE = 0.005, 1 / 3


def purchases_by_day(days: IntArray) -> dict[int, int]:
    first = int(days.min(initial=0))
    counts = np.bincount(days - first if first else days)
    used = np.flatnonzero(counts)
    return dict(zip((used + first).tolist(), counts[used].tolist(), strict=True))


def plausible_span(
    days: IntArray, counts: IntArray, today: int | None = None, share: float = DROPPED_SHARE
) -> tuple[int, int]:
    """Return the first and last plausible day, given sorted distinct days and their lines.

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
    early = (at < middle) & (gaps > 5 * YEAR) & (at < few)
    late = (gaps > 5 * YEAR) & (len(gaps) - at <= few)
    late |= (days[1:] > today + 1) & (gaps > WEEK) & (days[middle] <= today + 1)
    for gap in at[1:][-FEW_DAYS:] if abs(days[-1] - today) > WEEK else ():
        is_wide = gaps[gap] > max(WRONG_YEAR_DAYS, WIDER_THAN_USUAL * gaps[:gap][-30:].max())
        late[gap] |= is_wide and total - below[gap] <= share * total
    first = days[at[early][-1] + 1] if early.any() else days[0]
    return int(first), int(days[at[late & (at >= middle)].min(initial=len(gaps))])


def newest_day(purchases: Mapping[int, int], reached: int = LONG_AGO) -> int:
    """Return the last plausible day that has come. The day `reached` has, whatever the clock says.

    Later purchases stay in the ledger, and count once their day has come or orders have reached it.
    """
    if not purchases:
        return LONG_AGO
    days, counts = np.array(sorted(purchases.items())).T
    today = max(to_day(date.today()), reached)
    if counts[days <= today].sum() > counts.sum() / 2:  # else the whole shop is set in the future
        days, counts = days[days <= today], counts[days <= today]
    return plausible_span(days, counts, today, WAITING_SHARE)[1]
