"""The paper's scores as features. Its fourth, RCP, is among the product's."""

import numpy as np

from buyagain.arrays import FloatArray, IntArray, kernel
from buyagain.ranking.features.family import Batch, Family
from buyagain.statistics.equations import log_normal_density, mpg_rate, pg_rate


def _fill(batch: Batch, out: FloatArray) -> None:
    pairs = batch.histories.pairs
    own = pairs.products, pairs.counts, pairs.first, pairs.last
    _scores(out, batch.day, batch.candidates.pairs, *own, *batch.statistics.repeats[:6])


PAPER = Family(
    {
        "atd": "the paper's time distribution score",
        "pg": "the paper's Poisson-Gamma rate",
        "mpg": "the paper's modified Poisson-Gamma score",
    },
    _fill,
)


@kernel
def _scores(
    out: FloatArray,
    day: int,
    pairs: IntArray,
    products: IntArray,
    counts: IntArray,
    first: IntArray,
    last: IntArray,
    rcp: FloatArray,
    interval: FloatArray,
    mu: FloatArray,
    sigma: FloatArray,
    alpha: FloatArray,
    beta: FloatArray,
) -> None:
    out[:] = np.nan
    for column, pair in enumerate(pairs):
        if pair >= 0:
            p, k = products[pair], float(counts[pair])
            span, t = float(last[pair] - first[pair]), float(day - last[pair])
            out[0, column] = log_normal_density(t, mu[p], sigma[p])
            out[1, column] = pg_rate(k, span, t, alpha[p], beta[p])
            out[2, column] = rcp[p] * mpg_rate(k, span, t, alpha[p], beta[p], interval[p])
