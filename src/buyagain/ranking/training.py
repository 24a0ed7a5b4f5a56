"""Training rows drawn from past days."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from buyagain.arrays import BoolArray, FloatArray, IntArray, owners_of, starts_of
from buyagain.orders.histories import Histories
from buyagain.ranking.candidates import Candidates
from buyagain.ranking.features.family import Batch, Family, featurize
from buyagain.ranking.targets import Question, bought

PURCHASES_AT_ONCE = 20_000
CUSTOMERS_AT_ONCE = 512
# A hit is this much likelier to be kept than a miss of equal promise.
HIT_PREFERENCE = 10


@dataclass
class Examples:
    """Candidates with what became of them. A list is one customer's candidates on one day."""

    features: FloatArray  # float32: a row for each feature, a column for each candidate
    bought: BoolArray
    # By how much sampling raised the log-odds of each row's being a hit.
    offsets: FloatArray
    # One entry a list.
    sizes: IntArray
    days: IntArray
    wanted: IntArray  # products bought, whether among the candidates or not

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(column, axis=-1) for column in columns))

    @property
    def usual_odds(self) -> float:
        """Roughly the log-odds of a hit, before sampling."""
        hits = int(self.bought.sum())
        return float(np.log((hits + 1) / (len(self.bought) - hits + 1)) - self.offsets.mean())

    def between(self, first: int, end: int) -> "Examples":
        """Return a run of lists, without copying them."""
        lists, rows = slice(first, end), slice(*starts_of(self.sizes)[[first, end]])
        own = self.features[:, rows], self.bought[rows], self.offsets[rows]
        return Examples(*own, self.sizes[lists], self.days[lists], self.wanted[lists])


def examples_of(
    asked: Sequence[Question],
    prepare: Callable[[Histories, int], tuple[list[Family], Batch]],
    promise: Callable[[Batch], FloatArray],
    misses: int,
) -> list[Examples]:
    """Label the rows that answering would see, keeping about `misses` unbought ones a list.

    Those kept are drawn in proportion to their `promise`, since the near misses teach most.
    """

    def label(piece: tuple[Question, int, int]) -> Examples:
        question, first, end = piece
        families, batch = prepare(question.past.part(first, end), question.day)
        (starts, products, pairs), future = batch.candidates, question.future.part(first, end)
        hits, owners = bought(future, starts, products), owners_of(starts)
        odds = promise(batch)
        share = misses * odds / np.bincount(owners, odds)[owners]
        if_missed, if_hit = np.minimum(share, 1.0), np.minimum(HIT_PREFERENCE * share, 1.0)
        chances = np.where(hits, if_hit, if_missed)
        lucky = np.random.default_rng([abs(question.day), first]).random(len(hits)) < chances
        teaches = np.bincount(owners[hits], minlength=len(future)) > 0  # else any order is as good
        drawn = np.flatnonzero(lucky & teaches[owners])
        sizes = np.bincount(owners[drawn], minlength=len(future))
        kept = Candidates(starts_of(sizes), products[drawn], pairs[drawn])
        return Examples(
            featurize(families, batch._replace(candidates=kept)).features,
            hits[drawn],
            np.log(if_hit[drawn] / if_missed[drawn]),
            sizes[sizes > 0],
            np.full(np.count_nonzero(sizes), question.day),
            np.diff(future.pairs.starts)[sizes > 0],
        )

    runs = [(q, *run) for q in asked for run in q.past.runs(PURCHASES_AT_ONCE, CUSTOMERS_AT_ONCE)]
    return list(map(label, runs))
