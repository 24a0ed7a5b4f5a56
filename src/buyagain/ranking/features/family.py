"""A family of features, and the rows that several of them make."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from buyagain.arrays import FloatArray, IntArray, kernel
from buyagain.orders.histories import Histories
from buyagain.ranking.candidates import Candidates
from buyagain.statistics.products import ProductStatistics


class Batch(NamedTuple):
    """All that a feature may depend on. Purchases are on or before `day`."""

    histories: Histories
    statistics: ProductStatistics
    day: int
    candidates: Candidates


@dataclass(frozen=True)
class Family:
    """Stored trees find features by their place, so a released family never changes."""

    # Each feature's name, and what it means to a shopkeeper.
    features: Mapping[str, str]
    # Writes a float32 row for each feature, with a column for each candidate. NaN is unknown.
    # A column must not depend on which others there are, as training fills only a sample.
    fill: Callable[[Batch, FloatArray], None]


class Rows(NamedTuple):
    candidates: Candidates
    features: FloatArray  # float32: a row for each feature, a column for each candidate


def featurize(families: Sequence[Family], batch: Batch) -> Rows:
    count = sum(len(family.features) for family in families)
    features, first = np.empty((count, len(batch.candidates.products)), np.float32), 0
    for family in families:
        family.fill(batch, features[first : first + len(family.features)])
        first += len(family.features)
    return Rows(batch.candidates, features)


def of_products(
    features: Mapping[str, str], make: Callable[[ProductStatistics], Sequence[FloatArray]]
) -> Family:
    """Return a family that depends on the product alone, and so is worked out once a day."""

    def table(statistics: ProductStatistics) -> FloatArray:
        with np.errstate(all="ignore"):
            return np.array(make(statistics), np.float32).T.copy()

    def fill(batch: Batch, out: FloatArray) -> None:
        _look_up(batch.statistics.derived(table), batch.candidates.products, out)

    return Family(features, fill)


@kernel
def _look_up(table: FloatArray, products: IntArray, out: FloatArray) -> None:
    for column, product in enumerate(products):
        for feature in range(len(out)):
            out[feature, column] = table[product, feature]
