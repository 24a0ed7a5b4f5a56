"""Estimates for each product that follow from the sums."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from buyagain.ledger.catalogue import Catalogue
from buyagain.ledger.histories import Pairs
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray
from buyagain.settings import Settings
from buyagain.statistics import sums as s

Derived = TypeVar("Derived")

MIN_SIGMA = 0.1
MIN_RATE_SPREAD = 0.001
# A share takes more customers to pin down than a mean interval does.
BUYERS_PER_REPEATER = 5.0
# The share of its buyers who bought a one-off again: as seen, and at the most.
ONE_OFF_BELOW, ONE_OFF_SURELY_BELOW = 0.03, 0.1
SELLING_NOW = s.SALES + s.SALES_DAYS.index(7.0)


class Repeats(NamedTuple):
    """The paper's parameters for each product. Times are in days."""

    rcp: FloatArray  # repeat customer probability
    interval: FloatArray  # mean of the repeat buyers' mean intervals
    mu: FloatArray  # log-normal fit to those intervals
    sigma: FloatArray
    alpha: FloatArray  # gamma fit to the repeat buyers' rates
    beta: FloatArray
    repeatable: BoolArray  # passes the threshold and has enough repeat buyers


@dataclass
class ProductStatistics:
    """What was known of each product before `day`."""

    day: int
    sums: FloatArray
    catalogue: Catalogue
    settings: Settings = field(default_factory=Settings)
    _derived: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.catalogue)

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave out all that has been derived, some of it by functions that pickle cannot name."""
        return type(self), tuple(getattr(self, f.name) for f in fields(self) if f.init)

    def column(self, number: int) -> FloatArray:
        """Return one of the sums for every product."""
        if number not in self._derived:
            self._derived[number] = self.sums[:-1, number].copy()
        column: FloatArray = self._derived[number]
        return column

    def shop_total(self, number: int) -> float:
        """Return one of the sums for whole baskets: BUYERS are customers, PURCHASES baskets."""
        return float(self.sums[-1, number])

    def derived(self, make: Callable[["ProductStatistics"], Derived]) -> Derived:
        """Return make(self), worked out once."""
        if make not in self._derived:
            self._derived[make] = make(self)
        result: Derived = self._derived[make]
        return result

    def pooled(self, totals: FloatArray, counts: FloatArray, weight: float) -> FloatArray:
        """Return totals / counts, drawn by `weight` counts towards the category, then the shop."""
        groups = self.catalogue.categories + 1
        # Exact sums, so that products which never sold cannot move the last digit.
        group_totals, group_counts = np.bincount(groups, totals, 1), np.bincount(groups, counts, 1)
        shop = math.fsum(group_totals) / (math.fsum(group_counts) or 1.0)
        weight = weight or 1e-12
        category = (group_totals + weight * shop) / (group_counts + weight)
        return np.asarray((totals + weight * category[groups]) / (counts + weight))

    @cached_property
    def repeats(self) -> Repeats:
        repeaters, pooling = self.column(s.REPEATERS), self.settings.pooling

        def mean(column: int, otherwise: float) -> FloatArray:
            if not repeaters.any():
                return np.full(len(self), otherwise)
            return self.pooled(self.column(column), repeaters, pooling)

        rcp = self.pooled(repeaters, self.column(s.BUYERS), pooling * BUYERS_PER_REPEATER)
        if not pooling:
            rcp = repeaters / np.maximum(self.column(s.BUYERS), 1)
        mu, rate = mean(s.LOG_INTERVAL, 0.0), mean(s.RATE, 1.0)
        sigma = np.sqrt(np.maximum(mean(s.LOG_INTERVAL_SQUARED, 0.0) - mu**2, MIN_SIGMA**2))
        alpha = gamma_shape(np.log(rate) - mean(s.LOG_RATE, 0.0))
        threshold = self.settings.threshold or 0
        repeatable = (rcp > threshold) & (repeaters >= self.settings.min_repeaters)
        return Repeats(rcp, mean(s.INTERVAL, 1.0), mu, sigma, alpha, alpha / rate, repeatable)

    @cached_property
    def one_offs(self) -> BoolArray:
        """Mark the products that many have bought, long enough ago, and hardly anyone again."""
        if self.settings.threshold is not None:
            return np.zeros(len(self), bool)
        repeaters = self.column(s.REPEATERS)
        # A buyer counts as far as they have had time to come back.
        buyers = self.column(s.BUYERS) - self.column(s.SALES + len(s.SALES_DAYS) - 1)
        upper_bound = repeaters + 2 * np.sqrt(repeaters) + 3  # Poisson's, at about 95%
        is_sure = upper_bound < ONE_OFF_SURELY_BELOW * buyers
        return np.asarray(is_sure & (repeaters < ONE_OFF_BELOW * buyers))

    def usual_intervals(self, pairs: Pairs) -> FloatArray:
        """Return each pair's own mean interval, or its product's if it was bought once."""
        return np.where(pairs.counts > 1, pairs.intervals, self.repeats.interval[pairs.products])

    @cached_property
    def popularity(self) -> FloatArray:
        """What sells now: the share of recent baskets that held each product, below 1."""
        # A trace of all-time sales orders the products that have not sold for months.
        sales = self.column(SELLING_NOW) + s.GRID * self.column(s.PURCHASES)
        return sales / (self.shop_total(SELLING_NOW) + s.GRID * self.shop_total(s.PURCHASES) + 1)

    @cached_property
    def bestsellers(self) -> IntArray:
        """Every product that has sold, the most popular first."""
        return best_first(self.popularity)


def best_first(values: FloatArray, limit: int | None = None) -> IntArray:
    """Return the products with a value above 0 in falling order, ties by number."""
    chosen = values > 0
    if limit is not None and limit < len(values):
        chosen &= values >= np.partition(values, -limit)[-limit]
    products = np.flatnonzero(chosen).astype(np.int32)
    return products[np.argsort(-values[products], kind="stable")[:limit]]


def gamma_shape(spread: FloatArray) -> FloatArray:
    """Return the likeliest gamma shape α, which solves ln α − ψ(α) = ln(mean) − mean(ln)."""
    log_spread = np.log(np.maximum(spread, MIN_RATE_SPREAD))
    return np.asarray(np.exp(np.interp(log_spread, *_shape_table())))


@cache
def _shape_table() -> tuple[FloatArray, FloatArray]:
    """Tabulate the equation: nothing can fail to converge, and answering need not load SciPy."""
    shapes = np.geomspace(600, 0.01, 2000)
    digamma = [(math.lgamma(a * 1.0001) - math.lgamma(a * 0.9999)) / (a * 0.0002) for a in shapes]
    return np.log(np.log(shapes) - digamma), np.log(shapes)
