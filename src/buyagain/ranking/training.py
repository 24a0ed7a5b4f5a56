"""Training rows drawn from past days."""

from collections.abc import Callable, Sequence

import numpy as np

from buyagain.features.family import Candidates, Family, FeatureInputs, featurize
from buyagain.learners.examples import Examples
from buyagain.ledger.histories import Histories
from buyagain.numeric.arrays import FloatArray, owners_of, starts_of
from buyagain.ranking.targets import Split, bought

PURCHASES_PER_BATCH = 20_000
CUSTOMERS_PER_BATCH = 512
# A hit is this much likelier to be kept than a miss of equal sampling weight.
HIT_PREFERENCE = 10


def examples_of(
    splits: Sequence[Split],
    prepare: Callable[[Histories, int], tuple[list[Family], FeatureInputs]],
    sampling_weight: Callable[[FeatureInputs], FloatArray],
    misses: int,
) -> list[Examples]:
    """Label the rows that answering would see, keeping about `misses` unbought ones a list.

    Those kept are drawn in proportion to their `sampling_weight`, since the near misses teach most.
    """

    def label(piece: tuple[Split, int, int]) -> Examples:
        split, first, end = piece
        families, inputs = prepare(split.past.part(first, end), split.day)
        (starts, products, pairs), future = inputs.candidates, split.future.part(first, end)
        hits, owners = bought(future, starts, products), owners_of(starts)
        odds = sampling_weight(inputs)
        share = misses * odds / np.bincount(owners, odds)[owners]
        if_missed, if_hit = np.minimum(share, 1.0), np.minimum(HIT_PREFERENCE * share, 1.0)
        chances = np.where(hits, if_hit, if_missed)
        lucky = np.random.default_rng([abs(split.day), first]).random(len(hits)) < chances
        teaches = np.bincount(owners[hits], minlength=len(future)) > 0  # else any order is as good
        drawn = np.flatnonzero(lucky & teaches[owners])
        sizes = np.bincount(owners[drawn], minlength=len(future))
        kept = Candidates(starts_of(sizes), products[drawn], pairs[drawn])
        return Examples(
            featurize(families, inputs._replace(candidates=kept)).features,
            hits[drawn],
            np.log(if_hit[drawn] / if_missed[drawn]),
            sizes[sizes > 0],
            np.full(np.count_nonzero(sizes), split.day),
            np.diff(future.pairs.starts)[sizes > 0],
        )

    runs = [
        (q, *run) for q in splits for run in q.past.runs(PURCHASES_PER_BATCH, CUSTOMERS_PER_BATCH)
    ]
    return list(map(label, runs))
