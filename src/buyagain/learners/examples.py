"""Labelled rows to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray, starts_of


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
    def base_log_odds(self) -> float:
        """Roughly the log-odds of a hit, before sampling."""
        hits = int(self.bought.sum())
        return float(np.log((hits + 1) / (len(self.bought) - hits + 1)) - self.offsets.mean())

    def between(self, first: int, end: int) -> "Examples":
        """Return a run of lists, without copying them."""
        lists, rows = slice(first, end), slice(*starts_of(self.sizes)[[first, end]])
        own = self.features[:, rows], self.bought[rows], self.offsets[rows]
        return Examples(*own, self.sizes[lists], self.days[lists], self.wanted[lists])
