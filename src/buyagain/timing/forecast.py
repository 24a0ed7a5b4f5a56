"""From each span's chance to a probability for any window, and to dates."""

from typing import NamedTuple

import numpy as np

from buyagain.arrays import FloatArray, IntArray
from buyagain.timing.waits import Waits

# The median, and the ends of the 80% range.
QUANTILES = (0.5, 0.1, 0.9)
# Spreads a span's chance evenly where its rhythm gives no day any.
EVENLY = 1e-9


def whole_days(halves: IntArray) -> tuple[IntArray, IntArray, IntArray]:
    """Turn the half days that hold QUANTILES into days, of which a range still covers about 80%."""
    median = halves[0] // 2
    # A day is in the range if its middle is.
    early, late = (halves[1] + 1) // 2, (halves[2] - 1) // 2
    return median, np.minimum(early, median), np.maximum(late, median)


class Forecast(NamedTuple):
    """The chance of a purchase by each edge, between which it grows as the rhythm says."""

    edges: IntArray
    by_edge: FloatArray  # by edge and pair
    waits: Waits

    @classmethod
    def of(cls, edges: IntArray, chances: FloatArray, waits: Waits) -> "Forecast":
        """`chances` are those of a purchase in each span, given none before."""
        by_edge = np.vstack([np.zeros(chances.shape[1]), 1 - np.cumprod(1 - chances, axis=0)])
        return cls(edges, by_edge, Waits._make(column.astype(float) for column in waits))

    def take(self, pairs: IntArray) -> "Forecast":
        return Forecast(self.edges, self.by_edge[:, pairs], self.waits.take(pairs))

    def within(self, days: int) -> FloatArray:
        """Return the chance of a purchase on one of the next `days` days, today included."""
        span = np.searchsorted(self.edges, days) - 1
        start, end = self.edges[span : span + 2]
        before, after = self.by_edge[span : span + 2]
        if days == end:
            return np.asarray(after)
        passed, now, last = self._progress(np.array([[start], [days], [end]], float))
        return np.asarray(
            np.minimum(before + (after - before) * (now - passed) / (last - passed), after)
        )

    def dates(self, horizon: int) -> tuple[IntArray, IntArray, IntArray]:
        """Return the days to the median, and to each end of the range, given a purchase in time."""
        wanted = np.array(QUANTILES)[:, None] * self.within(horizon)
        spans = (self.by_edge[1:-1, None] < wanted).sum(axis=0)
        before, after = (np.take_along_axis(self.by_edge, spans + n, axis=0) for n in (0, 1))
        low, high = self.edges[spans].astype(float), self.edges[spans + 1].astype(float)
        passed, last = self._progress(low), self._progress(high)
        wanted = passed + (last - passed) * (wanted - before) / (after - before)
        # Halving down to half days tells which day holds a quantile, and in which half.
        low, high = 2 * low, 2 * high
        while (high - low > 1).any():
            middle = (low + high) // 2
            early = self._progress(middle / 2) < wanted
            low, high = np.where(early, middle, low), np.where(early, high, middle)
        return whole_days(np.minimum(low, 2 * horizon - 1).astype(np.int32))

    def _progress(self, days: FloatArray) -> FloatArray:
        return EVENLY * days - self.waits.to_come(days)
