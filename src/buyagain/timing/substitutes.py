"""Which products replace each other, learned from the orders.

After buying a replacement for a product, people do not buy that product soon, although it is due.
After buying an extra, they do.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow.compute as pc

from buyagain.ledger.catalogue import Catalogue, ProductSubset
from buyagain.ledger.histories import Histories
from buyagain.ledger.ids import sorted_codes
from buyagain.numeric.arrays import FloatArray, IntArray, order_by, owners_of
from buyagain.stored import stored
from buyagain.timing.cycles import Cycles, student_cdf
from buyagain.timing.habits import Habit, habits_of
from buyagain.timing.series import NONE, product_series

_UNITS = "mg|g|gr|kg|ml|cl|l|oz|fl oz|lbs?|ct|count|pk|pack|pcs|pods|capsules|tablets|rolls|bags"
_SIZE = (
    rf"\b(?:(?:\d+ ?x ?)?\d+(?:[.,]\d+)?[ -]?(?:{_UNITS})|pack of \d+|small|medium|large|regular)\b"
)
# "Soon" is this share of the shorter of the two products' cycles.
SOON = 0.4
# After a replacement, this share of the expected reorders still comes.
LEFT_AFTER_REPLACEMENT = 0.15
# Log odds of replacing each other before any evidence: for sizes of one thing, and for others.
SIZES_PRIOR, OTHERS_PRIOR = 3.0, -4.0
# A purchase is compared with this many that follow it.
NEIGHBOURS = 3


@stored("substitutes", products="products", groups="groups")
@dataclass
class Substitutes:
    products: ProductSubset
    groups: IntArray  # one number for those that replace each other; last NONE, for other products

    def of(self, products: IntArray) -> IntArray:
        return self.groups[self.products.rows[products]]

    @classmethod
    def fit(cls, histories: Histories, catalogue: Catalogue, day: int) -> Self:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        stems, size = name_stems(catalogue), len(catalogue)
        first, second, evidence = _switches(histories, catalogue, stems, day)
        # Sizes of one thing are judged together, and other products two at a time.
        alike = (stems[first] == stems[second]) & (stems[first] != NONE)
        joined = np.bincount(stems[first[alike]], evidence[alike], size + 1) + SIZES_PRIOR > 0
        sizes = np.flatnonzero((stems != NONE) & joined[stems])
        keys = np.minimum(first, second).astype(np.int64) * size + np.maximum(first, second)
        keys, places = np.unique(keys[~alike], return_inverse=True)
        one, other = np.divmod(keys[np.bincount(places, evidence[~alike]) + OTHERS_PRIOR > 0], size)
        # A stem is a node of its own, after the products.
        edges = np.append(one, sizes), np.append(other, size + stems[sizes])
        graph = coo_array((np.ones(len(edges[0])), edges), (2 * size, 2 * size))
        groups = connected_components(graph, directed=False)[1][:size]
        grouped = np.flatnonzero(np.bincount(groups)[groups] > 1)
        numbers = np.unique(groups[grouped], return_inverse=True)[1]
        return cls(ProductSubset.of(grouped, size), np.append(numbers, NONE).astype(np.int32))


def name_stems(catalogue: Catalogue) -> IntArray:
    """Number the names without their sizes, NONE where nothing is left."""
    names = pc.utf8_lower(catalogue.table["name"].fill_null(""))
    stems = pc.replace_substring_regex(names, rf"{_SIZE}|[^\pL\pN]", "")
    return np.where(pc.equal(stems, "").to_numpy(), NONE, sorted_codes(stems)[0])


class _Switches(NamedTuple):
    """Each time that a customer who had one product bought another."""

    held: IntArray
    bought: IntArray
    evidence: FloatArray  # ln of the likelihood ratio, of a replacement to an extra


def _switches(histories: Histories, catalogue: Catalogue, stems: IntArray, day: int) -> _Switches:
    series, customers = product_series(histories), owners_of(histories.starts)
    habits = habits_of(series, Cycles.fit(series, catalogue, day, np.ones(len(series.days), bool)))
    products, days, reorders = series.products, series.days, series.reorder_days
    found = []
    # In large baskets, only a shared name or category brings likely substitutes side by side.
    for groups in stems[products], catalogue.categories[products], 0 * products:
        rows = np.flatnonzero(groups != NONE)
        rows = rows[order_by(customers[rows], groups[rows], days[rows])]
        for step in range(1, NEIGHBOURS + 1):
            held, bought = rows[:-step], rows[step:]
            alike = (customers[held] == customers[bought]) & (groups[held] == groups[bought])
            alike &= (days[held] < days[bought]) & (days[bought] <= reorders[held])
            found.append((held << 32 | bought)[alike & (products[held] != products[bought])])
    held, bought = np.divmod(np.unique(np.concatenate(found)), 1 << 32)

    gap, spread, returns = (habits[held, n] for n in (Habit.usual_gap, Habit.spread, Habit.returns))
    soon = (SOON * np.minimum(gap, habits[bought, Habit.usual_gap])).astype(np.int64)
    until = np.minimum(days[bought] + soon, day - 1)
    before, after = (
        returns * student_cdf(np.log((end - days[held]) / gap) / spread)
        for end in (days[bought] - 0.5, until + 0.5)
    )
    expected, came = (after - before) / (1 - before), reorders[held] <= until
    evidence = (1 - LEFT_AFTER_REPLACEMENT) * expected + math.log(LEFT_AFTER_REPLACEMENT) * came
    return _Switches(products[held], products[bought], evidence)
