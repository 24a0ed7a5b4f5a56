"""The intervals between the customer's purchases of the product."""

import math

import numpy as np

from buyagain.features.family import Candidates, Family, FeatureInputs, row_numbers
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.numeric.kernels import kernel

FEATURES = {
    "mean_interval": "their usual interval",
    "last_interval": "their last interval",
    "interval_spread": "how regular they are",
    "overdue": "days since, against their usual interval",
    "overdue_for_product": "days since, against other buyers' interval",
}
ROW = row_numbers(FEATURES)


def _fill(inputs: FeatureInputs, out: FloatArray) -> None:
    histories, usual = inputs.histories, inputs.statistics.repeats.interval
    _rhythm(out, inputs.day, inputs.candidates, histories.pairs.rows, histories.days, usual)


RHYTHM = Family(FEATURES, _fill)


@kernel
def _rhythm(
    out: FloatArray,
    day: int,
    candidates: Candidates,
    pair_rows: IntArray,
    days: IntArray,
    usual: FloatArray,
) -> None:
    out[:] = np.nan
    for column, pair in enumerate(candidates.pairs):
        if pair < 0:
            continue
        first, last = pair_rows[pair], pair_rows[pair + 1] - 1
        waited = day - days[last]
        out[ROW.overdue_for_product, column] = waited / usual[candidates.products[column]]
        if last > first:
            mean, squares = (days[last] - days[first]) / (last - first), 0.0
            for row in range(first, last):
                squares += (days[row + 1] - days[row] - mean) ** 2
            out[ROW.mean_interval, column] = mean
            out[ROW.last_interval, column] = days[last] - days[last - 1]
            out[ROW.overdue, column] = waited / mean
            if last > first + 1:
                out[ROW.interval_spread, column] = math.sqrt(squares / (last - first - 1)) / mean
