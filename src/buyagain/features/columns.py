"""Features from the columns that the user names, of the customer list and of the catalogue."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pyarrow.compute as pc

from buyagain.features.family import Family, FeatureInputs
from buyagain.ledger.catalogue import ProductSubset
from buyagain.ledger.histories import LONG_AGO, Histories
from buyagain.numeric.arrays import FloatArray, IntArray, owners_of, starts_of
from buyagain.numeric.top_k import Scored
from buyagain.statistics.products import ProductStatistics, best_first
from buyagain.statistics.sums import PURCHASES
from buyagain.stored import stored

# A rarer value teaches nothing, and could name someone in a model that outlives their erasure.
MIN_CUSTOMERS = 10
MAX_GROUPS = 100
MAX_PRODUCTS = 10_000
# A column of numbers with more distinct values than this is cut into so many equal ranges.
RANGES = 8
# Shrinkage: a group is taken to be like the whole shop, with the weight of this many buyers.
PRIOR_BUYERS = 5.0
PROPOSED = 20
_NUMBER = re.compile(r"[-+]?\d{1,15}([.,]\d+)?")


def _key(text: str | None) -> str:
    return " ".join((text or "").casefold().split())


def _numbers(texts: Iterable[str | None]) -> FloatArray:
    keys = map(_key, texts)
    return np.array(
        [key.replace(",", ".") if _NUMBER.fullmatch(key) else "nan" for key in keys], float
    )


@stored("column_groups", values="values", edges="edges")
@dataclass
class Groups:
    """A column's values as groups: each text one, or else each range of numbers."""

    values: dict[str, int]
    edges: FloatArray

    @classmethod
    def fit(cls, texts: Iterable[str | None], at_least: int = 1, most: int | None = None) -> Self:
        counts = Counter(filter(None, map(_key, texts)))
        numbers, weights = _numbers(counts), np.array(list(counts.values()), int)
        known = ~np.isnan(numbers)
        if known.sum() > RANGES and weights[known].sum() >= 0.9 * weights.sum():
            shares = np.arange(1, RANGES) / RANGES
            return cls({}, np.unique(np.quantile(numbers[known].repeat(weights[known]), shares)))
        common = sorted((-count, key) for key, count in counts.items() if count >= at_least)
        return cls({key: number for number, (_, key) in enumerate(common[:most])}, np.zeros(0))

    def __len__(self) -> int:
        return len(self.edges) + 1 if len(self.edges) else len(self.values)

    def of(self, texts: Iterable[str | None]) -> IntArray:
        """Return each value's group, or -1."""
        if not len(self.edges):
            return np.array([self.values.get(_key(text), -1) for text in texts], np.int64)
        numbers = _numbers(texts)
        return np.where(np.isnan(numbers), -1, self.edges.searchsorted(numbers))


@stored(
    "customer_column",
    name="name",
    groups="groups",
    products="products",
    lifts="lifts",
    favourites="favourites",
)
@dataclass
class CustomerColumn:
    """How each group of customers differs from the whole shop, product by product.

    lift = ln((observed + 5) / (expected + 5)), of its buyers and of its repeat buyers
    """

    name: str
    groups: Groups
    products: ProductSubset
    # By feature, group and product. The last group and product stand for unknown ones, and are 0.
    lifts: FloatArray
    favourites: IntArray  # by group, the rows of `products` that most of it bought, and then -1

    @classmethod
    def fit(cls, name: str, past: Histories, catalogue_size: int) -> Self:
        texts, pairs = past.attributes[name], past.pairs
        groups = Groups.fit(texts[np.diff(past.starts) > 0], MIN_CUSTOMERS, MAX_GROUPS)
        reach = np.bincount(pairs.products, minlength=catalogue_size).astype(float)
        products = ProductSubset.of(best_first(reach, MAX_PRODUCTS), catalogue_size)
        shape = len(groups) + 1, len(products.products) + 1
        places = groups.of(texts)[owners_of(pairs.starts)], products.rows[pairs.products]
        cells = np.ravel_multi_index(places, shape, mode="wrap")

        def total(weights: FloatArray | None = None) -> FloatArray:
            return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape).astype(float)

        def as_the_shop(values: FloatArray, counts: FloatArray) -> FloatArray:
            return np.asarray(counts * values.sum(0) / np.maximum(counts.sum(0), 1))

        def lift(observed: FloatArray, expected: FloatArray) -> FloatArray:
            return np.asarray(np.log((observed + PRIOR_BUYERS) / (expected + PRIOR_BUYERS)))

        buyers, repeaters = total(), total((pairs.counts > 1).astype(float))
        gaps = total(np.log(np.nan_to_num(pairs.intervals, nan=1.0)))
        lifts = np.array(
            [
                lift(buyers, as_the_shop(buyers, buyers.sum(1, keepdims=True))),
                lift(repeaters, as_the_shop(repeaters, buyers)),
                (gaps - as_the_shop(gaps, repeaters)) / (repeaters + PRIOR_BUYERS),
            ],
            np.float32,
        )
        lifts[:, -1], lifts[:, :, -1] = 0, 0
        favourites = np.full((shape[0], PROPOSED), -1, np.int32)
        for group, own in enumerate(buyers[:-1, :-1]):
            best = best_first(own, PROPOSED)
            favourites[group, : len(best)] = best
        return cls(name, groups, products, lifts, favourites)

    def _groups_of(self, histories: Histories) -> IntArray:
        return self.groups.of(histories.attributes.get(self.name, [None] * len(histories)))

    def family(self, number: int) -> Family:
        def fill(inputs: FeatureInputs, out: FloatArray) -> None:
            starts, products, _ = inputs.candidates
            groups = self._groups_of(inputs.histories).repeat(np.diff(starts))
            out[:] = self.lifts[:, groups, self.products.rows[products]]

        alike = f"customers of their {self.name}"
        features = {
            f"customer_column_{number}_buyers": f"how many {alike} buy it",
            f"customer_column_{number}_repeats": f"how many {alike} buy it again",
            f"customer_column_{number}_interval": f"how long it lasts {alike}",
        }
        return Family(features, fill)

    def proposals(self, histories: Histories) -> Scored:
        """A source of candidates: what most of the customer's group bought."""
        rows = self.favourites[self._groups_of(histories)]
        listed = (rows >= 0) & (np.diff(histories.starts) > 0)[:, None]
        return Scored(starts_of(listed.sum(1)), self.products.products[rows[listed]], np.zeros(0))


class _ProductColumn(NamedTuple):
    groups: IntArray  # of each product, from 1, with 0 for none
    shares: FloatArray  # each group's, of the shop's purchases
    numbers: FloatArray  # each product's value, if that is a number


def _product_columns(statistics: ProductStatistics) -> dict[str, _ProductColumn]:
    table, sold, found = statistics.catalogue.table, statistics.column(PURCHASES), {}
    for name in set(statistics.settings.features) & set(table.column_names):
        column = pc.cast(table[name], "string").combine_chunks().dictionary_encode()
        texts = [*column.dictionary.to_pylist(), None]
        codes = column.indices.fill_null(-1).to_numpy()
        groups = Groups.fit(texts).of(texts)[codes] + 1
        shares = np.bincount(groups, sold) / (sold.sum() or 1)
        found[name] = _ProductColumn(groups, shares, _numbers(texts)[codes])
    return found


def _fill_product_column(name: str, inputs: FeatureInputs, out: FloatArray) -> None:
    groups, shares, numbers = inputs.statistics.derived(_product_columns)[name]
    pairs, (starts, products, own) = inputs.histories.pairs, inputs.candidates
    buyers, owners = owners_of(pairs.starts).astype(np.int64), owners_of(starts).astype(np.int64)
    # A key for each customer and group that they bought from, and a last that matches nothing.
    keys, places = np.unique(buyers << 32 | groups[pairs.products], return_inverse=True)
    wanted = owners << 32 | groups[products]
    at = keys.searchsorted(wanted)
    at[np.append(keys, -1)[at] != wanted] = len(keys)
    latest = np.full(len(keys) + 1, LONG_AGO)
    np.maximum.at(latest, places, pairs.last)
    # Without the candidate itself, of which the other families tell.
    itself = np.append(pairs.counts, 0)[own]
    alike = np.bincount(places, pairs.counts, len(keys) + 1)[at] - itself
    others = np.bincount(buyers, pairs.counts, len(starts))[owners] - itself
    out[:] = [
        alike / (others + 1),
        np.log((alike + 1) / (others * shares[groups[products]] + 1)),
        np.where(at < len(keys), inputs.day - latest[at], np.nan),
        numbers[products],
    ]
    out[:, groups[products] == 0] = np.nan


def product_families(names: Sequence[str]) -> list[Family]:
    return [
        Family(
            {
                f"product_column_{number}_share": f"how much else they buy of its {name}",
                f"product_column_{number}_lift": f"how much more than others they like its {name}",
                f"product_column_{number}_days": f"days since they bought anything of its {name}",
                f"product_column_{number}_value": f"its {name}",
            },
            partial(_fill_product_column, name),
        )
        for number, name in enumerate(names)
    ]
