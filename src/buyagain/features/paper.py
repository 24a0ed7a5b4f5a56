"""The paper's scores as features. Its fourth, RCP, is among the product's."""

import numpy as np

from buyagain.features.equations import log_normal_density, mpg_rate, pg_rate
from buyagain.features.family import Family, FeatureInputs, row_numbers
from buyagain.ledger.histories import Pairs
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.numeric.kernels import kernel
from buyagain.statistics.products import Repeats

FEATURES = {
    "atd": "the paper's time distribution score",
    "pg": "the paper's Poisson-Gamma rate",
    "mpg": "the paper's modified Poisson-Gamma score",
}
ROW = row_numbers(FEATURES)


def _fill(inputs: FeatureInputs, out: FloatArray) -> None:
    pairs, repeats = inputs.histories.pairs, inputs.statistics.repeats
    _scores(out, inputs.day, inputs.candidates.pairs, pairs, repeats)


PAPER = Family(FEATURES, _fill)


@kernel
def _scores(out: FloatArray, day: int, listed: IntArray, pairs: Pairs, repeats: Repeats) -> None:
    out[:] = np.nan
    for column, pair in enumerate(listed):
        if pair >= 0:
            product, k, last = pairs.products[pair], float(pairs.counts[pair]), pairs.last[pair]
            span, t = float(last - pairs.first[pair]), float(day - last)
            alpha, beta = repeats.alpha[product], repeats.beta[product]
            modified = mpg_rate(k, span, t, alpha, beta, repeats.interval[product])
            out[ROW.atd, column] = log_normal_density(
                t, repeats.mu[product], repeats.sigma[product]
            )
            out[ROW.pg, column] = pg_rate(k, span, t, alpha, beta)
            out[ROW.mpg, column] = repeats.rcp[product] * modified
