"""The calendar of promotion days that a fit, an update or a backtest goes by."""

from collections.abc import Mapping
from typing import Any

from buyagain.numeric.arrays import IntArray
from buyagain.storage.version import Contents
from buyagain.timing import Timing
from buyagain.timing.seasons import NO_PROMOTIONS


def promotion_days(
    source: Any, reading: Mapping[str, Any] | None, old: Contents | None = None
) -> IntArray:
    """Return the days in `source`, or without one those that an earlier model was given."""
    if source is not None:
        from buyagain.ingest.promotions import read_promotions

        return read_promotions(source, reading)
    if old and isinstance(old.timing, Timing):
        return old.timing.products.seasons.promotions
    return NO_PROMOTIONS
