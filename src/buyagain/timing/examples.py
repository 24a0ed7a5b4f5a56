"""Training examples: the waits that were open at an earlier cutoff, and what became of them.

Every customer counts, whether or not they came back. A wait that is still open counts for the
days that are over, so it is never taken for a refusal.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from buyagain.numeric.arrays import FloatArray, IntArray, owners_of, starts_of
from buyagain.numeric.kernels import compiled_kernel
from buyagain.timing.habits import Habit
from buyagain.timing.network import Examples
from buyagain.timing.shapes import BUFFER_DAYS, LONGEST, SHAPE_COUNT, Shape, Tables, fill_shapes
from buyagain.timing.waits import Customers, waits_of

FOLLOWED_DAYS = 365
# Most waits are those of one-time buyers, so they are first thinned to this many times the
# examples wanted.
OPEN_WAITS_SEEN = 5


@dataclass(frozen=True)
class SamplingPlan:
    cutoffs: IntArray  # sorted
    first_day: int  # of the orders
    day: int  # of the fit
    size: int  # the examples wanted
    # A day this far ahead counts half in the loss, as nearer days matter more to users.
    half_weight_days: int
    seed: int


class Sampled(NamedTuple):
    """Examples that still lack their product's features, which differ by cutoff."""

    examples: Examples
    products: IntArray
    cutoffs: IntArray  # places in the plan's

    @classmethod
    def joined(cls, parts: Sequence["Sampled"]) -> "Sampled":
        examples, products, cutoffs = zip(*parts, strict=True)
        features, *by_wait, evidence = zip(*examples, strict=True)
        columns = [np.concatenate(features, axis=1), *map(np.concatenate, by_wait), sum(evidence)]
        return cls(Examples._make(columns), np.concatenate(products), np.concatenate(cutoffs))


def sample_examples(customers: Customers, tables: Tables, plan: SamplingPlan) -> Sampled:
    """Sample the customers' waits by how much each can teach, and weight them to undo that."""
    series, random = customers.purchases, np.random.default_rng(plan.seed)
    ends, day_weights = series.reorder_days, 1 / (1 + np.arange(LONGEST) / plan.half_weight_days)
    first, end = (np.searchsorted(plan.cutoffs, days, "right") for days in (series.days, ends))
    is_one_time = (ends >= plan.day) & (series.times == 1)
    one_time_share = min(OPEN_WAITS_SEEN * plan.size / ((end - first)[is_one_time].sum() + 1), 1)
    starts = starts_of((end - first) * (~is_one_time | (random.random(len(ends)) < one_time_share)))
    rows = owners_of(starts)
    cutoffs = np.arange(len(rows)) - (starts[:-1] - first)[rows]
    days = plan.cutoffs[cutoffs]
    followed, waited = np.minimum(plan.day - days, FOLLOWED_DAYS), ends[rows] - days
    came, lengths = waited < followed, np.minimum(waited + 1, followed)

    # Half the examples are reorders. The rest are drawn by how likely a reorder looked.
    habits, last_weights = customers.habits, day_weights[lengths - 1]
    repeats = habits[rows, Habit.count_200_days] - 1 + habits[rows, Habit.first_return]
    rate = repeats / (
        days - series.days[rows] + 30 + np.minimum(habits[rows, Habit.days_held], 200)
    )
    likely = np.minimum(25 * rate * np.log1p(followed / plan.half_weight_days), 1) ** 0.75
    likely *= np.where(is_one_time[rows], 1 / one_time_share, 1)
    chances = np.empty(len(rows))
    for kind, importance in (came, last_weights), (~came, likely):
        chances[kind] = _sampling_chances(importance[kind], plan.size // 2)
    kept = np.flatnonzero(random.random(len(rows)) < chances)
    rows, came, last_weights = rows[kept], came[kept], last_weights[kept].astype(np.float32)
    weights = (
        np.where(came, last_weights, 1)
        / chances[kept]
        / np.where(is_one_time[rows], one_time_share, 1)
    )

    waits = waits_of(customers, rows, days[kept])
    before, last = _exposures(waits.parameters, tables, lengths[kept], day_weights)
    scale, ended = last_weights[:, None], came[:, None]
    exposures = np.where(ended, before / scale, before + last * scale)
    by_order = np.bincount(series.baskets[rows[came] + 1], weights[came])
    evidence = (by_order.sum() ** 2 + 1) / ((by_order**2).sum() + 1)
    # Early in an export the level falls fast, as the buyers seen so far are the frequent ones.
    selection = 60 / (np.append(days[kept], plan.day) - plan.first_day + 14)
    staleness = (selection[:-1] - selection[-1]).astype(np.float32)
    examples = Examples(waits.features, exposures, last * ended, weights, staleness, evidence)
    return Sampled(examples, series.products[rows], cutoffs[kept])


def _sampling_chances(importance: FloatArray, wanted: int) -> FloatArray:
    if len(importance) <= wanted:
        return np.ones(len(importance))
    return np.asarray(np.minimum(importance * wanted / importance.sum(), 1))


@compiled_kernel
def _exposures(
    parameters: FloatArray, tables: Tables, lengths: IntArray, day_weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each shape's weighted sum over a wait's days but the last, and its value on that."""
    shapes, sums = np.empty((len(Shape), BUFFER_DAYS), np.float32), np.empty(SHAPE_COUNT)
    before = np.empty((len(lengths), SHAPE_COUNT), np.float32)
    last = np.empty_like(before)
    for wait, days in enumerate(lengths):
        fill_shapes(shapes, parameters[wait], tables, days)
        sums[:] = 0
        for t in range(days - 1):
            weight = shapes[Shape.day_factor, t] * day_weights[t]
            for shape in range(SHAPE_COUNT):
                sums[shape] += shapes[shape, t] * weight
        for shape in range(SHAPE_COUNT):
            before[wait, shape] = sums[shape]
            last[wait, shape] = shapes[shape, days - 1] * shapes[Shape.day_factor, days - 1]
    return before, last
