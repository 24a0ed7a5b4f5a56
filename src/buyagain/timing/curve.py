"""The curve: the chance that a wait has ended by each coming day.

    hazard(day) = the day's factor × Σ weight × shape(day)
    chance by a day = 1 − (1 + Σ hazard / 16) ** −16, which is near 1 − e ** −Σ hazard

A network gives each wait its weights once, so that a day costs a few multiplications.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from buyagain.features import market
from buyagain.features.family import product_table
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.numeric.kernels import compiled_kernel, kernel
from buyagain.statistics.products import ProductStatistics
from buyagain.stored import stored
from buyagain.timing.cycles import Cycles
from buyagain.timing.network import ShapeNetwork
from buyagain.timing.peaks import Peaks
from buyagain.timing.seasons import Seasons
from buyagain.timing.shapes import (
    BLOCK,
    BUFFER_DAYS,
    LONGEST,
    SHAPE_COUNT,
    UNTRAINED,
    Parameter,
    Shape,
    Tables,
    fill_shapes,
)
from buyagain.timing.waits import Customers, waits_of

# The median, and the ends of the 80% range.
QUANTILES = MEDIAN, EARLY, LATE = 0.5, 0.1, 0.9
# The hazard's level is itself unsure: a gamma factor of this shape, so give or take a quarter.
# That keeps chances off certainty. `_chances` spells the 16th power out, for speed.
FRAILTY_SHAPE = 16
WAITS_AT_ONCE = 4096


class Dates(NamedTuple):
    """Days from the curve's first, given a purchase within the horizon."""

    median: IntArray
    # The 80% range, both days included.
    early: IntArray
    late: IntArray
    chance: FloatArray  # of a purchase within the horizon

    @classmethod
    def of(cls, chances: FloatArray, lengths: IntArray) -> "Dates":
        """Read curves of these lengths, which stand one after another in `chances`."""
        median, early, late = _date_rows(chances, lengths)
        return cls(median, early, late, chances[lengths.cumsum() - 1])


@dataclass
class Curves:
    """One curve a wait. Each begins on a day of its own, which counts as day 0."""

    parameters: FloatArray
    weights: FloatArray  # by wait and shape
    latest: IntArray  # as in `Waits`
    tables: Tables

    def __len__(self) -> int:
        return len(self.latest)

    def take(self, waits: IntArray | slice) -> "Curves":
        return Curves(self.parameters[waits], self.weights[waits], self.latest[waits], self.tables)

    @property
    def ages(self) -> FloatArray:
        """Days from the latest purchase to day 0."""
        return self.parameters[:, Parameter.age]

    @property
    def usual_gaps(self) -> FloatArray:
        """The median of the smooth prior, in days from the latest purchase."""
        return self.parameters[:, Parameter.usual_gap]

    def by_day(self, days: int) -> FloatArray:
        """Return a row for each wait: the chance of a purchase on or before each of the days."""
        return self._chances(self._lengths(days)).reshape(-1, days)

    def within(self, days: IntArray | int) -> FloatArray:
        """Return the chance of a purchase in so many days."""
        found = [part._chances(own)[own.cumsum() - 1] for part, own in self._parts(days)]
        return np.concatenate(found)

    def dates(self, horizons: IntArray | int) -> Dates:
        found = [Dates.of(part._chances(own), own) for part, own in self._parts(horizons)]
        if len(found) == 1:
            return found[0]
        return Dates._make(map(np.concatenate, zip(*found, strict=True)))

    def _lengths(self, days: IntArray | int) -> IntArray:
        return np.full(len(self), days, np.int64)

    def _parts(self, days: IntArray | int) -> list[tuple["Curves", IntArray]]:
        """Cut into parts whose days fit in the processor's cache."""
        lengths = self._lengths(days)
        if len(self) <= WAITS_AT_ONCE:
            return [(self, lengths)]
        parts = [slice(n, n + WAITS_AT_ONCE) for n in range(0, len(self), WAITS_AT_ONCE)]
        return [(self.take(part), lengths[part]) for part in parts]

    def _chances(self, lengths: IntArray) -> FloatArray:
        return _chances(self.parameters, self.weights, self.tables, lengths)


@stored(
    "curve_model",
    cycles="cycles",
    peaks="peaks",
    seasons="seasons",
    network="network",
    reads_statistics="reads_statistics",
)
@dataclass
class CurveModel:
    cycles: Cycles
    peaks: Peaks
    seasons: Seasons
    network: ShapeNetwork | None  # None where reorders were too few to train one
    reads_statistics: bool  # the network also takes `product_features`

    def curves(
        self,
        customers: Customers,
        statistics: ProductStatistics,
        rows: IntArray,
        days: IntArray,
        *,
        today: bool = False,
        seasonal: bool = True,
    ) -> Curves:
        """Return the curves from `days` on, for the waits that `waits_of` describes.

        Unless they are `seasonal`, every day counts as an ordinary one.
        """
        waits = waits_of(customers, rows, days, today)
        if self.network is None:
            weights = np.tile(np.exp(UNTRAINED), (len(rows), 1))
        else:
            features = waits.features
            if self.reads_statistics:
                products = statistics.derived(product_features)[customers.purchases.products[rows]]
                features = np.concatenate([features, products.T])
            weights = self.network.weights(features).T.copy()
        first, last = (int(days.min()), int(days.max())) if len(days) else (0, 0)
        factors = (
            self.seasons.factors(first, last + LONGEST)
            if seasonal
            else np.ones((2, last + LONGEST - first))
        )
        tables = tables_of(self.peaks, first, factors)
        return Curves(waits.parameters, weights, waits.latest, tables)


def product_features(statistics: ProductStatistics) -> FloatArray:
    """Return a row for each product: its repeats and its sales, as the ranker sees them."""
    return product_table(statistics, market.product_features, market.trend_features)


def tables_of(peaks: Peaks, first_day: int, day_factors: FloatArray) -> Tables:
    factors = np.concatenate([day_factors, np.ones((2, BLOCK))], axis=1, dtype=np.float32)
    return Tables(
        peaks.shop, peaks.after_gap, peaks.by_product, peaks.products.rows, first_day, factors
    )


@compiled_kernel
def _chances(
    parameters: FloatArray, weights: FloatArray, tables: Tables, lengths: IntArray
) -> FloatArray:
    """Return the chance of a purchase by each of a wait's days, one wait after another."""
    total = 0
    for days in lengths:
        if not 1 <= days <= LONGEST:
            raise ValueError("A curve reaches from 1 day to LONGEST ahead.")
        total += days
    shapes = np.empty((len(Shape), BUFFER_DAYS), np.float32)
    hazards = np.empty(BUFFER_DAYS, np.float32)
    out, start = np.empty(total), 0
    for wait, days in enumerate(lengths):
        filled = fill_shapes(shapes, parameters[wait], tables, days)
        for t in range(filled):
            hazards[t] = 0
        for shape in range(SHAPE_COUNT):
            weight = weights[wait, shape]
            for t in range(filled):
                hazards[t] += weight * shapes[shape, t]
        own, summed, start = out[start : start + days], 0.0, start + days
        for t in range(days):
            own[t] = summed = summed + np.float64(hazards[t] * shapes[Shape.day_factor, t])
        for t in range(days):
            root = 1 + own[t] / FRAILTY_SHAPE
            fourth_power = (root * root) * (root * root)
            own[t] = 1 - 1 / ((fourth_power * fourth_power) * (fourth_power * fourth_power))
    return out


@kernel
def _date_rows(chances: FloatArray, lengths: IntArray) -> IntArray:
    """Return the days of `Dates` as rows."""
    dates, start = np.empty((3, len(lengths)), np.int32), 0
    for wait, days in enumerate(lengths):
        own, start = chances[start : start + days], start + days
        median = dates[0, wait] = _half_day(own, MEDIAN) // 2
        # A day is in the range if its middle is, so that whole days still cover about 80%.
        dates[1, wait] = min((_half_day(own, EARLY) + 1) // 2, median)
        dates[2, wait] = max((_half_day(own, LATE) - 1) // 2, median)
    return dates


@kernel
def _half_day(chances: FloatArray, quantile: float) -> int:
    """Return the half day in which a curve reaches that share of its last value."""
    wanted, day = quantile * chances[-1], 0
    while chances[day] < wanted:
        day += 1
    middle = (chances[day] + (chances[day - 1] if day else 0.0)) / 2
    return 2 * day + int(middle < wanted)
