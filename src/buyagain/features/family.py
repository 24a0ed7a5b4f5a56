"""A family of features, and the rows that several of them make."""

from collections import namedtuple
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from buyagain.ledger.histories import Histories
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.numeric.kernels import kernel
from buyagain.statistics.products import ProductStatistics

ProductFeatures = Callable[[ProductStatistics], Sequence[FloatArray]]


class Candidates(NamedTuple):
    """Customer c has products[starts[c]:starts[c + 1]], each once."""

    starts: IntArray
    products: IntArray
    pairs: IntArray  # the entry in the histories' pairs, or -1 for a product new to the customer


def past_products(histories: Histories) -> Candidates:
    """Every product that the customer has bought."""
    pairs = histories.pairs
    return Candidates(pairs.starts, pairs.products, np.arange(len(pairs.products)))


class FeatureInputs(NamedTuple):
    """All that a feature may depend on. Purchases are on or before `day`."""

    histories: Histories
    statistics: ProductStatistics
    day: int
    candidates: Candidates


@dataclass(frozen=True)
class Family:
    """Related features. A stored model names its families, so a released one never changes."""

    # Each feature's name, and what it means to a shopkeeper.
    features: Mapping[str, str]
    # Writes a float32 row for each feature, with a column for each candidate. NaN is unknown.
    # A column must not depend on which others there are, as training fills only a sample.
    fill: Callable[[FeatureInputs, FloatArray], None]


def row_numbers(features: Collection[str]) -> Any:
    """Return each feature's row under its name, in a form that kernels can read."""
    return namedtuple("RowNumbers", features)(*range(len(features)))


class FeatureMatrix(NamedTuple):
    candidates: Candidates
    features: FloatArray  # float32: a row for each feature, a column for each candidate


def featurize(families: Sequence[Family], inputs: FeatureInputs) -> FeatureMatrix:
    count = sum(len(family.features) for family in families)
    features, first = np.empty((count, len(inputs.candidates.products)), np.float32), 0
    for family in families:
        family.fill(inputs, features[first : first + len(family.features)])
        first += len(family.features)
    return FeatureMatrix(inputs.candidates, features)


def product_table(statistics: ProductStatistics, *makers: ProductFeatures) -> FloatArray:
    """Return a float32 row of features for each product."""
    with np.errstate(all="ignore"):
        return np.array([row for make in makers for row in make(statistics)], np.float32).T.copy()


def of_products(features: Mapping[str, str], make: ProductFeatures) -> Family:
    """Return a family that depends on the product alone, and so is worked out once a day."""

    def table(statistics: ProductStatistics) -> FloatArray:
        return product_table(statistics, make)

    def fill(inputs: FeatureInputs, out: FloatArray) -> None:
        _look_up(inputs.statistics.derived(table), inputs.candidates.products, out)

    return Family(features, fill)


@kernel
def _look_up(table: FloatArray, products: IntArray, out: FloatArray) -> None:
    for column, product in enumerate(products):
        for feature in range(len(out)):
            out[feature, column] = table[product, feature]
