"""Each product's nearest products, and the scores that they give a history."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from buyagain.ledger.catalogue import ProductSubset
from buyagain.ledger.histories import Histories, Pairs
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.numeric.kernels import kernel
from buyagain.numeric.parallel import thread_count
from buyagain.numeric.top_k import Scored
from buyagain.similarity.matrices import (
    MAX_PER_CUSTOMER,
    MAX_PRODUCTS,
    Matrix,
    by_customer,
    most_frequent,
    shares,
)
from buyagain.similarity.sparse import PastProducts, SparseRows, add_rows, keep_best, list_totals
from buyagain.stored import stored


@stored("item_neighbours", subset="subset", similar="similarities")
@dataclass
class Neighbours:
    """score(p) = own × w_p + Σ w_i × S_ip over the history's products i

    S holds each product's cosine with its nearest others. `own` stands for the diagonal, so a
    product too rare to have neighbours still counts for itself.
    """

    subset: ProductSubset
    similar: SparseRows

    @classmethod
    def fit(
        cls,
        histories: Histories,
        catalogue_size: int,
        neighbours: int = 50,
        *,
        tfidf: bool = False,
        weights: FloatArray | None = None,
        max_products: int = MAX_PRODUCTS,
        max_per_customer: int = MAX_PER_CUSTOMER,
        min_buyers: int = 2,
    ) -> Self:
        """Compare products by their buyers. `neighbours` counts the product itself.

        `weights` has a value above 0 for each pair, by default its share of the customer's
        purchases. `tfidf` takes their roots and discounts customers who buy many products.
        """
        pairs = histories.pairs
        subset = most_frequent(pairs.products, catalogue_size, max_products, min_buyers)
        weights = shares(pairs) if weights is None else weights
        matrix = by_customer(histories, weights, subset, max_per_customer)
        if tfidf:
            breadth = np.diff(matrix.indptr)
            # Smoothed, so that a customer who bought every product of a small shop still counts.
            rarity = np.log((2 + matrix.shape[1]) / (1 + breadth))
            matrix.data = np.sqrt(matrix.data) * np.repeat(rarity, breadth)
        return cls(subset, SparseRows.of(nearest_columns(matrix, neighbours)))

    def suggest(
        self, pairs: Pairs, weights: FloatArray, limit: int | None = None, own: float = 1.0
    ) -> Scored:
        """Return each customer's `limit` best products in order, or else all that score, in none.

        With `own` = -inf, only products new to the customer are listed.
        """
        past = PastProducts.of(pairs, self.subset, weights)
        own_scores = own * past.weights if own > -np.inf else np.full(len(weights), own)
        limit = -1 if limit is None else limit
        return Scored(*_suggest(self.similar, self.subset.products, past, own_scores, limit))

    def score(
        self, pairs: Pairs, weights: FloatArray, starts: IntArray, products: IntArray
    ) -> FloatArray:
        """Score customer c's products[starts[c]:starts[c + 1]] by the history's other products."""
        past = PastProducts.of(pairs, self.subset, weights)
        return _score(self.similar, past, starts, self.subset.rows[products])


def nearest_columns(matrix: Matrix, neighbours: int) -> Matrix:
    """Return each column's cosine with its `neighbours` - 1 nearest others, a row a column."""
    from implicit.nearest_neighbours import all_pairs_knn
    from scipy.sparse import csr_matrix

    size = matrix.shape[1]
    if not matrix.nnz or neighbours < 2:
        return csr_matrix((size, size))
    unit = matrix.astype(np.float64)
    unit.data /= np.sqrt(np.bincount(unit.indices, unit.data**2))[unit.indices]
    found = all_pairs_knn(unit, min(neighbours, size), thread_count(), show_progress=False)
    kept = (found.row != found.col) & (found.data > 1e-9)
    return csr_matrix((found.data[kept], (found.row[kept], found.col[kept])), (size, size))


@kernel
def _suggest(
    similar: SparseRows, subset: IntArray, past: PastProducts, own_scores: FloatArray, limit: int
) -> tuple[IntArray, IntArray, FloatArray]:
    pair_starts, pair_products, pair_rows, weights = past
    # A customer's candidates are gathered at the end of the output, and cut down in place.
    capacity, longest = 0, 0
    for customer in range(len(pair_starts) - 1):
        reach = 0
        for pair in range(pair_starts[customer], pair_starts[customer + 1]):
            row = pair_rows[pair]
            reach += similar.starts[row + 1] - similar.starts[row] if row >= 0 else 0
        reach = min(reach, len(subset)) + pair_starts[customer + 1] - pair_starts[customer]
        capacity, longest = (
            capacity + (reach if limit < 0 else min(reach, limit)),
            max(longest, reach),
        )
    starts, taken = np.zeros(len(pair_starts), np.int64), 0
    products, scores = np.empty(capacity + longest, np.int32), np.empty(capacity + longest)
    totals, touched = np.zeros(len(subset)), np.empty(len(subset) + 1, np.uint32)
    for customer in range(len(pair_starts) - 1):
        first, end = pair_starts[customer], pair_starts[customer + 1]
        size = add_rows(similar, pair_rows[first:end], weights[first:end], totals, touched)
        owned = pair_products[first:end], pair_rows[first:end], own_scores[first:end]
        _, size = list_totals(
            totals, touched[:size], subset, owned, products[taken:], scores[taken:]
        )
        end = taken + size
        taken += size if limit < 0 else keep_best(scores[taken:end], products[taken:end], limit)
        starts[customer + 1] = taken
    return starts, products[:taken], scores[:taken]


@kernel
def _score(similar: SparseRows, past: PastProducts, starts: IntArray, rows: IntArray) -> FloatArray:
    pair_starts, _, pair_rows, weights = past
    scores = np.zeros(len(rows))
    totals, touched = np.zeros(len(similar.starts) - 1), np.empty(len(similar.starts), np.uint32)
    for customer in range(len(starts) - 1):
        first, end = pair_starts[customer], pair_starts[customer + 1]
        size = add_rows(similar, pair_rows[first:end], weights[first:end], totals, touched)
        for place in range(starts[customer], starts[customer + 1]):
            if rows[place] >= 0:
                scores[place] = totals[rows[place]]
        for column in touched[:size]:
            totals[column] = 0.0
    return scores
