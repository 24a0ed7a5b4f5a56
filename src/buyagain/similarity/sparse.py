"""Sparse rows that can be saved and added up without SciPy, and the best of a list of scores."""

from typing import NamedTuple

import numpy as np

from buyagain.ledger.catalogue import ProductSubset
from buyagain.ledger.histories import Pairs
from buyagain.numeric.arrays import AnyArray, FloatArray, IntArray, owners_of, starts_of
from buyagain.numeric.kernels import kernel
from buyagain.numeric.top_k import Scored, enter, new_tournament, play, take_winner
from buyagain.similarity.matrices import Matrix
from buyagain.stored import stored


@stored("sparse_rows", starts="starts", columns="columns", values="values")
class SparseRows(NamedTuple):
    """Row r holds values[starts[r]:starts[r + 1]], all above 0, in those `columns`."""

    starts: IntArray  # int64
    columns: IntArray  # uint32, which spares kernels the check for a negative index
    values: FloatArray  # float32

    @classmethod
    def of(cls, matrix: Matrix) -> "SparseRows":
        starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32)
        return cls(starts, columns, matrix.data.astype(np.float32))


class PastProducts(NamedTuple):
    """Customer c owns entries starts[c]:starts[c + 1], one for each product that they bought."""

    starts: IntArray
    products: IntArray
    rows: IntArray  # each product's row in a `ProductSubset`, or -1
    weights: FloatArray

    @classmethod
    def of(cls, pairs: Pairs, subset: ProductSubset, weights: AnyArray) -> "PastProducts":
        rows = subset.rows[pairs.products]
        return cls(pairs.starts, pairs.products, rows, np.asarray(weights, np.float64))


@kernel
def add_rows(
    matrix: SparseRows,
    rows: IntArray,
    weights: FloatArray,
    totals: FloatArray,
    touched: IntArray,
) -> int:
    """Add weighted rows to `totals`, which must be zero, and list the columns that they reach.

    A row of -1 is skipped. `touched` has one place more than `totals`. Returns how many it holds.
    """
    starts, columns, values = matrix
    size = 0
    for place in range(len(rows)):
        row, weight = rows[place], weights[place]
        if row < 0 or not weight > 1e-30:  # A vanishing sum would list its column twice.
            continue
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            column = columns[entry]
            touched[np.uintp(size)] = column
            size += totals[column] == 0
            totals[column] += weight * values[entry]
    return size


@kernel
def list_totals(
    totals: FloatArray,
    touched: IntArray,
    subset: IntArray,
    own: tuple[IntArray, IntArray, FloatArray],
    products: IntArray,
    scores: FloatArray,
) -> tuple[int, int]:
    """Empty the totals of `add_rows` into `products` and `scores`, a customer's own first.

    `own` has their products, those products' rows, and what to add to their totals; -inf leaves
    one out. Returns where the own products end, and where the others do.
    """
    (own_products, own_rows, own_scores), owned = own, 0
    for pair in range(len(own_products)):
        row, score = own_rows[pair], own_scores[pair]
        if row >= 0:
            score, totals[row] = score + totals[row], 0.0
        products[owned], scores[owned] = own_products[pair], score
        owned += score > -np.inf
    end = np.uintp(owned)
    for column in touched:
        if totals[column] > 0:
            products[end], scores[end], totals[column] = subset[column], totals[column], 0.0
            end += np.uintp(1)
    return owned, int(np.intp(end))


def best_of(scored: Scored, limit: int) -> Scored:
    """Return the `limit` best of each list, in order."""
    starts, owners = scored.starts, owners_of(scored.starts)
    products, scores = scored.products.astype(np.int32), scored.scores.astype(np.float64)
    _order_lists(starts, scores, products, limit)
    kept = np.arange(len(owners)) - starts[owners] < limit
    return Scored(starts_of(np.minimum(np.diff(starts), limit)), products[kept], scores[kept])


@kernel
def _order_lists(starts: IntArray, scores: FloatArray, products: IntArray, limit: int) -> None:
    for row in range(len(starts) - 1):
        first, end = starts[row], starts[row + 1]
        keep_best(scores[first:end], products[first:end], limit)


@kernel
def keep_best(scores: FloatArray, products: IntArray, limit: int) -> int:
    """Move the `limit` best to the front, best first, ties by number. Returns their count."""
    size, tree = len(scores), new_tournament(len(scores))
    for place in range(size):
        enter(tree, size, place, scores[place], products[place])
    play(tree, size)
    for place in range(min(limit, size)):
        scores[place], products[place], _ = take_winner(tree, size)
    return min(limit, size)
