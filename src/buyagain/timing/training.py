"""Fit the curves of products and of orders, by replaying earlier cutoffs."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from buyagain.ledger.histories import Histories
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray, owners_of
from buyagain.numeric.parallel import run_in_parallel, thread_map
from buyagain.progress import log, track
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.sums import add_sums, empty_sums
from buyagain.statistics.training_data import TrainingData
from buyagain.timing.curve import CurveModel, product_features, tables_of
from buyagain.timing.cycles import Cycles
from buyagain.timing.examples import Sampled, SamplingPlan, sample_examples
from buyagain.timing.model import Timing
from buyagain.timing.network import Examples, ShapeNetwork
from buyagain.timing.peaks import Peaks
from buyagain.timing.seasons import NO_PROMOTIONS, Seasons
from buyagain.timing.series import Series, order_series, product_series
from buyagain.timing.shapes import UNTRAINED
from buyagain.timing.substitutes import Substitutes
from buyagain.timing.waits import Customers

# An example's cycles and peaks come from the other folds, so its own outcome cannot shape them.
FOLDS = 3
# The curve of products gets an example for each purchase, within these bounds.
MIN_EXAMPLES, MAX_EXAMPLES, PRODUCT_HALF_WEIGHT_DAYS = 100_000, 300_000, 10
# The curve of orders is simpler, and its lapse risk looks further ahead.
ORDER_EXAMPLES, ORDER_HALF_WEIGHT_DAYS = 30_000, 112
# With fewer orders after a customer's first, the smooth prior answers alone.
MIN_REORDERS = 20
SUBSTITUTE_PURCHASES = 200_000
# Only in a shop of this size do its products' recent sales add to what their cycles say.
LARGE_PRODUCTS, LARGE_PURCHASES = 200, 20_000
# Each cutoff adds up the purchases again, so a larger shop gets fewer.
MIN_CUTOFFS, MAX_CUTOFFS, REPLAYED_PURCHASES = 10, 28, 6_000_000
NEAREST_CUTOFF, FURTHEST_CUTOFF = 4, 760
# A cutoff is replayed only if this share of the history lies before it.
MIN_PAST = 0.15


@dataclass
class _CurveData:
    """One curve's purchases or orders, and what is counted from them before any training."""

    data: TrainingData
    series: Series
    folds: IntArray  # each entry's
    seasons: Seasons

    def tables(self, without_fold: int = -1) -> tuple[Cycles, Peaks]:
        catalogue, day = self.data.catalogue, self.data.day
        chosen: BoolArray = self.folds != without_fold
        cycles = Cycles.fit(self.series, catalogue, day, chosen)
        return cycles, Peaks.fit(self.series, len(catalogue), day, chosen, self.seasons.weekdays)


def fit_timing(data: TrainingData, promotions: IntArray = NO_PROMOTIONS) -> Timing:
    """Learn when customers reorder. `promotions` are days of sales, past and planned."""
    sample, day, catalogue = data.sample, data.day, data.catalogue
    first_day, folds = int(sample.days.min(initial=day - 1)), (sample.keys % FOLDS).astype(np.int8)
    if len(promotions) and not ((first_day <= promotions) & (promotions < day)).any():
        log.warning("No promotion falls within the orders, so none has an effect. Add past ones.")
    sold = np.count_nonzero(np.bincount(sample.products))
    is_large = bool(sold >= LARGE_PRODUCTS and len(sample.days) >= LARGE_PURCHASES)
    cutoffs = _cutoffs(day, day - first_day, len(sample.days) + len(catalogue))
    substitutes = Substitutes.fit(_first(sample, SUBSTITUTE_PURCHASES), catalogue, day)

    series = product_series(sample, substitutes.of(sample.products))
    seasons = Seasons.fit(series, day, promotions)
    series = seasons.marked(series)
    products = _CurveData(data, series, folds[owners_of(sample.starts)], seasons)
    cycles, peaks = products.tables()
    series = order_series(sample, series, cycles.first_returns(sample.products))
    seasons = Seasons.fit(series, day, promotions)
    orders = _CurveData(data, series, folds[owners_of(sample.baskets.starts)], seasons)

    def examples(fold: int) -> list[Sampled]:
        own = sample.take(np.flatnonzero(folds == fold))
        (cycles, peaks), (order_cycles, order_peaks) = products.tables(fold), orders.tables(fold)
        series = products.seasons.marked(product_series(own, substitutes.of(own.products)))
        customers = Customers.of(own, catalogue, series, cycles, order_cycles)
        size = min(max(len(sample.days), MIN_EXAMPLES), MAX_EXAMPLES) // FOLDS
        plan = SamplingPlan(cutoffs, first_day, day, size, PRODUCT_HALF_WEIGHT_DAYS, seed=fold)
        fewer = replace(plan, size=ORDER_EXAMPLES // FOLDS, half_weight_days=ORDER_HALF_WEIGHT_DAYS)
        return [
            sample_examples(customers, tables_of(peaks, *products.seasons.past), plan),
            sample_examples(
                customers.by_order(), tables_of(order_peaks, *orders.seasons.past), fewer
            ),
        ]

    networks: list[ShapeNetwork | None] = [None, None]
    if np.count_nonzero(series.times > 1) >= MIN_REORDERS:
        by_fold = list(thread_map(examples, range(FOLDS)))
        sampled = [Sampled.joined(parts) for parts in zip(*by_fold, strict=True)]
        if is_large:
            sampled[0] = _with_product_features(sampled[0], data, cutoffs)
        networks = run_in_parallel(*(partial(_trained, own.examples) for own in sampled))
    return Timing(
        day - first_day,
        substitutes,
        CurveModel(cycles, peaks, products.seasons, networks[0], is_large),
        CurveModel(*orders.tables(), orders.seasons, networks[1], False),
    )


def _first(sample: Histories, purchases: int) -> Histories:
    """Return as many customers as bring so many purchases. The sample is in random order."""
    customers = int(np.searchsorted(sample.starts, purchases))
    return sample if customers >= len(sample) else sample.take(np.arange(customers))


def _cutoffs(day: int, history_days: int, size: int) -> IntArray:
    """Return days that lie closer together the more recent they are."""
    count = min(max(REPLAYED_PURCHASES // size, MIN_CUTOFFS), MAX_CUTOFFS)
    furthest = min((1 - MIN_PAST) * history_days, FURTHEST_CUTOFF)
    back = np.linspace(min(NEAREST_CUTOFF, furthest) ** 0.5, furthest**0.5, count) ** 2
    return np.unique(day - np.rint(back).astype(np.int64))


def _with_product_features(sampled: Sampled, data: TrainingData, cutoffs: IntArray) -> Sampled:
    """Add the features of each example's product, as they stood at its cutoff."""

    def at_cutoff(place: int) -> FloatArray:
        cutoff, sums = int(cutoffs[place]), empty_sums(len(data.catalogue))
        add_sums(sums, data.sample.before(cutoff), cutoff)
        table = product_features(ProductStatistics(cutoff, sums, data.catalogue, data.settings))
        return np.asarray(table[sampled.products[sampled.cutoffs == place]])

    parts = thread_map(at_cutoff, range(len(cutoffs)))
    by_cutoff = np.concatenate(list(track(parts, "Learning when people reorder", len(cutoffs))))
    added = np.empty_like(by_cutoff)
    added[np.argsort(sampled.cutoffs, kind="stable")] = by_cutoff
    features = np.concatenate([sampled.examples.features, added.T])
    return sampled._replace(examples=sampled.examples._replace(features=features))


def _trained(examples: Examples) -> ShapeNetwork | None:
    return ShapeNetwork.fit(examples, UNTRAINED) if len(examples.sample_weights) else None
