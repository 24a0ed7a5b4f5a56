"""Fit the timing of reorders, by replaying past mornings."""

from typing import Any, NamedTuple

import numpy as np

from buyagain.arrays import IntArray
from buyagain.days import WEEK
from buyagain.learners.boosting import Boosting
from buyagain.learners.examples import Examples
from buyagain.ledger.histories import Histories
from buyagain.parallel import thread_map
from buyagain.progress import track
from buyagain.statistics.training_data import TrainingData
from buyagain.timing.correction import Correction
from buyagain.timing.examples import choose, days_to_next, openness
from buyagain.timing.model import Timing
from buyagain.timing.needs import needs_of
from buyagain.timing.signals import (
    BY_PAIR,
    BY_SPAN,
    FAMILIES,
    ShopRhythms,
    Signals,
    ranker_features,
)


class Effort(NamedTuple):
    weeks_back: tuple[int, ...]  # the mornings to replay; the early ones show the long waits
    rhythm_purchases: int  # the most to fit a morning's rhythms to
    pairs: int  # the most to draw a morning's examples from
    examples: int


FULL = Effort((1, 2, 4, 5, 6, 8, 10, 13, 17, 26, 39, 53), 1_500_000, 120_000, 200_000)
LIGHT = Effort((2, 4, 6, 8, 13, 26, 53), 60_000, 40_000, 40_000)
LIGHT_PURCHASES = 400_000
# Below this many purchases, trees add nothing to the regression.
TREES_FROM = 100_000
# A morning is replayed only if this share of the history lies before it.
MIN_PAST = 0.2
TREES = 70
BOOSTING: dict[str, Any] = {
    "objective": "binary", "learning_rate": 0.1, "num_leaves": 24, "max_bin": 63,
    "min_data_in_leaf": 200, "lambda_l2": 100, "feature_fraction": 0.3,
    "bin_construct_sample_cnt": 30_000, "num_threads": 1,
}  # fmt: skip


def fit_timing(data: TrainingData, light: bool = False) -> Timing:
    """Learn when customers reorder. The `light` form reads fewer customers and grows no trees."""
    sample, needs = data.sample, data.statistics().derived(needs_of)
    history_days = data.day - int(sample.days.min(initial=data.day))
    with_trees = not light and len(sample.days) >= TREES_FROM
    if light:
        sample = _first(sample, LIGHT_PURCHASES)
    timing = Timing(history_days, ShopRhythms.fit(sample, needs, data.day))
    examples = _replay(data, sample, needs, history_days, with_trees)
    if examples is None or not len(examples.bought):
        return timing
    signals = examples.features[: len(BY_SPAN) + len(BY_PAIR)]
    timing.correction = Correction.fit(signals, examples.bought, examples.offsets)
    if with_trees:
        start = examples.offsets + timing.correction.shifts(signals)
        names = [*BY_SPAN, *BY_PAIR, *(name for family in FAMILIES for name in family.features)]
        timing.forest = Boosting(examples, names, **BOOSTING).grow(TREES, start)
    return timing


def _first(sample: Histories, purchases: int) -> Histories:
    """Return as many customers as bring so many purchases. The sample is in random order."""
    customers = int(np.searchsorted(sample.starts, purchases))
    return sample if customers >= len(sample) else sample.take(np.arange(customers))


def _replay(
    data: TrainingData, sample: Histories, needs: IntArray, history_days: int, with_trees: bool
) -> Examples | None:
    effort = FULL if with_trees else LIGHT
    days_back = [WEEK * n for n in effort.weeks_back if WEEK * n <= (1 - MIN_PAST) * history_days]
    if not days_back:
        return None
    opened = openness(sample, data.day, days_back[-1])
    sample = _first(sample, effort.rhythm_purchases)

    def replay(turn: int) -> Examples:
        seen_days = days_back[turn]
        day, later = data.day - seen_days, sample
        past = sample.before(day)
        rhythms = ShopRhythms.fit(past, needs, day)
        step = len(past.pairs.products) // effort.pairs + 1
        if step > 1:  # each morning takes other customers
            customers = np.arange(turn % step, len(past), step)
            past, later = past.take(customers), sample.take(customers)
        signals = Signals(past, rhythms, needs, day, seen_days)
        waited, most = days_to_next(past, later, day), effort.examples // len(days_back)
        spans, pairs, bought, offsets = choose(signals, waited, opened[-seen_days:], most)
        rows = [signals.by_span(spans, pairs), signals.by_pair(pairs)]
        if with_trees:
            rows.append(ranker_features(past, data.statistics(day), day)[:, pairs])
        no_lists = np.zeros(0, np.int64)
        return Examples(np.vstack(rows), bought, offsets, no_lists, no_lists, no_lists)

    mornings = thread_map(replay, range(len(days_back)))
    return Examples.joined(list(track(mornings, "Learning when people reorder", len(days_back))))
