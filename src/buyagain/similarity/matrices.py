"""Histories as bounded sparse matrices to learn from. Only fitting needs SciPy."""

from typing import Any, TypeAlias

import numpy as np

from buyagain.ledger.catalogue import ProductSubset
from buyagain.ledger.histories import Histories, Pairs
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray, order_by, owners_of
from buyagain.statistics.products import best_first

Matrix: TypeAlias = Any  # scipy.sparse.csr_matrix

# Pairing a row's products takes the square of their number, so rows and columns are capped.
MAX_PRODUCTS = 30_000
MAX_PER_CUSTOMER = 500
MAX_BASKET_SIZE = 200


def shares(pairs: Pairs) -> FloatArray:
    """Return w: each pair's part of its customer's purchases."""
    owners = owners_of(pairs.starts)
    return pairs.counts / np.bincount(owners, pairs.counts)[owners]


def most_frequent(
    products: IntArray, catalogue_size: int, limit: int, min_count: int
) -> ProductSubset:
    """Return the `limit` products that occur most often, and at least `min_count` times."""
    counts = np.bincount(products, minlength=catalogue_size)
    chosen = best_first(np.where(counts >= min_count, counts, 0.0), limit)
    return ProductSubset.of(np.sort(chosen), catalogue_size)


def by_customer(
    histories: Histories, values: FloatArray, subset: ProductSubset, limit: int = MAX_PER_CUSTOMER
) -> Matrix:
    """Return customers × subset, given a value for each pair.

    A customer with more than `limit` products keeps those bought most often, then most lately.
    """
    pairs = histories.pairs
    owners, columns = owners_of(pairs.starts), subset.rows[pairs.products]
    kept = columns >= 0
    if np.diff(pairs.starts).max(initial=0) > limit:
        rarity, age = pairs.counts.max() - pairs.counts, pairs.last.max() - pairs.last
        order = order_by(owners, ~kept, rarity, age)  # type: ignore[arg-type]
        kept[order] &= np.arange(len(order)) - pairs.starts[owners] < limit
    return _matrix(values, owners, columns, kept, (len(histories), len(subset.products)))


def by_basket(histories: Histories, subset: ProductSubset) -> Matrix:
    """Return baskets × subset. A basket above MAX_BASKET_SIZE says little and is left empty."""
    baskets, columns = histories.baskets, subset.rows[histories.products]
    kept = (columns >= 0) & (baskets.sizes[baskets.of_row] <= MAX_BASKET_SIZE)
    shape = len(baskets.days), len(subset.products)
    return _matrix(np.ones(len(columns), np.float32), baskets.of_row, columns, kept, shape)


def _matrix(
    values: FloatArray, rows: IntArray, columns: IntArray, kept: BoolArray, shape: tuple[int, int]
) -> Matrix:
    from scipy.sparse import csr_matrix

    return csr_matrix((values[kept], (rows[kept], columns[kept])), shape)
