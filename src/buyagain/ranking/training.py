"""Training rows drawn from past days, and trees learned from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from buyagain.arrays import BoolArray, FloatArray, IntArray, owners_of, rows_of, starts_of
from buyagain.orders.histories import Histories
from buyagain.parallel import thread_count
from buyagain.progress import report
from buyagain.ranking.features.family import Rows
from buyagain.ranking.forest import Forest
from buyagain.ranking.targets import Question, bought

PURCHASES_AT_ONCE = 20_000
CUSTOMERS_AT_ONCE = 128
# A hit is this much likelier to be kept than a miss of equal promise.
HIT_PREFERENCE = 10
ROWS_A_THREAD = 50_000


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

    def lists(self, chosen: IntArray) -> "Examples":
        rows = rows_of(starts_of(self.sizes), chosen)[1]
        own = self.features.take(rows, 1), self.bought[rows], self.offsets[rows]
        return Examples(*own, self.sizes[chosen], self.days[chosen], self.wanted[chosen])


def examples_of(
    asked: Sequence[Question],
    rows_for: Callable[[Histories, int], Rows],
    promise: Callable[[Rows], FloatArray],
    misses: int,
) -> list[Examples]:
    """Label the rows that answering would see, keeping about `misses` unbought ones a list.

    Those kept are drawn in proportion to their `promise`, since the near misses teach most.
    """

    def label(piece: tuple[Question, int, int]) -> Examples:
        question, first, end = piece
        rows = rows_for(question.past.part(first, end), question.day)
        starts, future = rows.candidates.starts, question.future.part(first, end)
        hits, owners = bought(future, starts, rows.candidates.products), owners_of(starts)
        odds = promise(rows)
        share = misses * odds / np.bincount(owners, odds)[owners]
        if_missed, if_hit = np.minimum(share, 1.0), np.minimum(HIT_PREFERENCE * share, 1.0)
        chances = np.where(hits, if_hit, if_missed)
        drawn = np.random.default_rng([abs(question.day), first]).random(len(hits)) < chances
        drawn &= np.bincount(owners, hits)[owners] > 0  # with no hit, any order is as good
        sizes = np.bincount(owners[drawn], minlength=len(future))
        return Examples(
            rows.features.compress(drawn, 1),
            hits[drawn],
            np.log(if_hit[drawn] / if_missed[drawn]),
            sizes[sizes > 0],
            np.full(np.count_nonzero(sizes), question.day),
            np.diff(future.pairs.starts)[sizes > 0],
        )

    runs = [(q, *run) for q in asked for run in q.past.runs(PURCHASES_AT_ONCE, CUSTOMERS_AT_ONCE)]
    return list(map(label, runs))


def grow_trees(examples: Examples, names: Sequence[str], **parameters: Any) -> Forest:
    """Train LightGBM, with the same result on any number of threads."""
    import lightgbm

    fixed = {"deterministic": True, "force_col_wise": True, "seed": 0, "verbosity": -1}
    threads = min(thread_count(), len(examples.bought) // ROWS_A_THREAD + 1)
    parameters = {**fixed, "num_threads": threads, **parameters}
    trees = parameters.pop("trees")
    data = lightgbm.Dataset(
        examples.features.T,
        examples.bought,
        init_score=examples.offsets,
        group=None if parameters["objective"] == "binary" else examples.sizes,
        feature_name=list(names),
    )

    def grown(state: Any) -> None:
        report("Growing trees", state.iteration + 1, trees)

    booster = lightgbm.train(parameters, data, trees, callbacks=[grown])
    return Forest.from_text(booster.model_to_string())
