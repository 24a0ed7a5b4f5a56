"""How many messages may go out in a night when no limit is given."""

import math
from collections.abc import Mapping
from itertools import pairwise
from statistics import median

from buyagain.days import WEEK

# A longer pause builds up a new backlog.
PAUSE_DAYS = 14
SMALLEST_LIMIT = 10
# A night sends at most so many times the median of the last so many that sent anything.
SURGE, USUAL_NIGHTS = 3, 14


def surge_limit(sent: Mapping[int, int]) -> int | None:
    """`sent` counts the messages of the earlier days on which there were any."""
    usual = [sent[day] for day in sorted(sent)[-USUAL_NIGHTS:]]
    return max(math.ceil(SURGE * median(usual)), SMALLEST_LIMIT) if usual else None


def first_week_limit(sent: Mapping[int, int], today: int, due: int) -> int | None:
    """Spread a backlog evenly over the first week of sending. Nights that sent nothing are free."""
    gaps: list[int] = []
    for later, earlier in pairwise([today, *sorted(sent, reverse=True)]):
        if later - earlier > PAUSE_DAYS:
            break
        gaps.append(later - earlier)
    step = min(gaps) if len(gaps) > 1 else 1  # a shop may send only once a week
    nights_left = math.ceil(WEEK / step) - len(gaps)
    return max(math.ceil(due / nights_left), SMALLEST_LIMIT) if nights_left > 0 else None
