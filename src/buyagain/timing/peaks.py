"""The ages at which reorders bunch, such as 14 and 30 days, in the whole shop and by product."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from buyagain.days import WEEK
from buyagain.ledger.catalogue import ProductSubset
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray
from buyagain.stored import stored
from buyagain.timing.series import NONE, STAGES, Series

AGES, GAPS = 400, 128  # in days; longer ones are left to the smooth prior
# Schedules change, so a day counts half once it lies so many days, and so many reorders, back.
HALF_LIFE_DAYS, HALF_LIFE_REORDERS = 20, 1000
MAX_PRODUCTS, MIN_REORDERS = 200, 100
# The reorders that a smooth hazard is worth against one age's own.
SHRINKAGE, WEEKDAY_SHRINKAGE, GAP_SHRINKAGE = 2.0, 10.0, 10.0


@stored("peaks", shop="shop", after_gap="after_gap", products="products", by_product="by_product")
@dataclass
class Peaks:
    shop: FloatArray  # the hazard, by stage, weekday of the purchase, and age
    after_gap: FloatArray  # a factor on it, by the gap before the purchase (0 for none) and age
    products: ProductSubset
    # Each one's hazard above its smooth one, by age.
    by_product: FloatArray

    @classmethod
    def fit(
        cls, series: Series, catalogue_size: int, day: int, chosen: BoolArray, weekdays: FloatArray
    ) -> Self:
        """Learn from the purchases of the `chosen` customers."""
        half_life = _half_life(series, day)
        groups = np.where(chosen, series.stages * WEEK + series.days % WEEK, -1)
        counts = life_table(series, day, groups, STAGES * WEEK, half_life)
        reorders, at_risk = (own.reshape(STAGES, WEEK, AGES) for own in counts)
        # The day's factor is applied apart, so it must not be in the hazard too.
        at_risk = at_risk * weekdays[(np.arange(WEEK)[:, None] + np.arange(AGES)) % WEEK]
        pooled = hazards(reorders.sum(axis=1), at_risk.sum(axis=1))[:, None]
        shop = pooled * (reorders + WEEKDAY_SHRINKAGE) / (pooled * at_risk + WEEKDAY_SHRINKAGE)
        repeats = np.bincount(series.products[chosen & (series.times > 1)], None, catalogue_size)
        top = np.argsort(-repeats, kind="stable")[:MAX_PRODUCTS]
        products = ProductSubset.of(np.sort(top[repeats[top] >= MIN_REORDERS]), catalogue_size)
        rows = np.where(chosen, products.rows[series.products], -1)
        reorders, at_risk = life_table(series, day, rows, len(products.products))
        usual = _smoothed(reorders) / _smoothed(np.ones((1, AGES)))
        excess = np.maximum(reorders - usual - 2 * np.sqrt(usual + 1), 0)
        by_product = (excess / (at_risk + 1)).astype(np.float32)
        return cls(shop.astype(np.float32), _after_gap(series, day, chosen), products, by_product)


def _after_gap(series: Series, day: int, chosen: BoolArray) -> FloatArray:
    """Deliveries keep to a schedule, so that a gap of 32 days may call for one of 30."""
    gaps = series.days - series.days[series.previous]
    groups = np.where(chosen & (series.previous != NONE) & (gaps < GAPS), gaps, -1)
    reorders, at_risk = life_table(series, day, groups, GAPS)
    expected = at_risk * hazards(*(own.sum(axis=0, keepdims=True) for own in (reorders, at_risk)))
    level = (_smoothed(reorders) + GAP_SHRINKAGE) / (_smoothed(expected) + GAP_SHRINKAGE)
    factors = (reorders + GAP_SHRINKAGE) / (expected * level + GAP_SHRINKAGE) * level
    return np.asarray(factors, np.float32)


def life_table(
    series: Series, day: int, groups: IntArray, size: int, half_life: float = np.inf
) -> tuple[FloatArray, FloatArray]:
    """Return the reorders, and the waits still open, by group and age. Group -1 is left out.

    A day that lies `half_life` days before `day` counts half.
    """
    rows = np.flatnonzero(groups >= 0)
    ends = series.reorder_days[rows]
    ages = np.minimum(np.minimum(ends, day - 1) - series.days[rows], AGES)
    cells = groups[rows] * (AGES + 1) + ages

    weights = 2 ** ((series.days[rows] - day) / half_life)

    def count(kept: BoolArray | slice) -> FloatArray:
        counts = np.bincount(cells[kept], weights[kept], size * (AGES + 1))
        return counts.reshape(size, AGES + 1).astype(float)

    at_risk = count(slice(None))[:, ::-1].cumsum(axis=1)[:, :0:-1]
    at_risk[:, 0] = 0
    by_age = 2 ** (np.arange(AGES) / half_life)
    return count(ends < day)[:, :AGES] * by_age, at_risk * by_age


def _half_life(series: Series, day: int) -> float:
    ago = np.bincount(day - series.days[series.times > 1]).cumsum()
    if not (ago >= HALF_LIFE_REORDERS).any():
        return np.inf
    return max(int(np.searchsorted(ago, HALF_LIFE_REORDERS)), HALF_LIFE_DAYS)


def hazards(reorders: FloatArray, at_risk: FloatArray) -> FloatArray:
    """Return each age's hazard, shrunk towards that of the ages around it."""
    smooth = _smoothed(reorders) / (_smoothed(at_risk) + 1)
    return np.asarray(smooth * (reorders + SHRINKAGE) / (smooth * at_risk + SHRINKAGE))


def _smoothed(by_age: FloatArray) -> FloatArray:
    """Sum over a window that widens with age."""
    ages, totals = np.arange(AGES), np.pad(by_age.cumsum(axis=1), [(0, 0), (1, 0)])
    first, end = (ages - 3 - ages // 4).clip(0), (ages + 4 + ages // 4).clip(None, AGES)
    return np.asarray(totals[:, end] - totals[:, first])
