"""Product factors from alternating least squares (Hu, Koren and Volinsky, 2008)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from buyagain.ledger.catalogue import ProductSubset
from buyagain.ledger.histories import Histories, Pairs
from buyagain.numeric.arrays import FloatArray, IntArray, owners_of
from buyagain.numeric.kernels import kernel
from buyagain.numeric.parallel import one_blas_thread, thread_count
from buyagain.numeric.top_k import Scored
from buyagain.similarity.matrices import MAX_PRODUCTS, by_customer, most_frequent
from buyagain.similarity.sparse import keep_best
from buyagain.stored import stored


@stored("als_factors", subset="subset", vectors="vectors", gram="gram", alpha="alpha")
@dataclass
class AlsFactors:
    """score(p) = x · y_p, where the customer's x is solved from their history when asked

    x minimises Σ over all products of c_i (bought_i − x · y_i)² + λ |x|², with confidence
    c_i = 1 + α × the customer's purchase days of i.
    """

    subset: ProductSubset
    vectors: FloatArray  # float32, factors × products
    gram: FloatArray  # YᵀY + λI
    alpha: float

    @classmethod
    def fit(
        cls,
        histories: Histories,
        catalogue_size: int,
        factors: int = 16,
        *,
        alpha: float = 1.0,
        regularization: float = 10.0,
        iterations: int = 10,
    ) -> Self:
        from implicit.cpu.als import AlternatingLeastSquares

        pairs = histories.pairs
        subset = most_frequent(pairs.products, catalogue_size, MAX_PRODUCTS, 1)
        # The cost is linear in a customer's products, so all of them count.
        confidence = by_customer(histories, 1.0 + alpha * pairs.counts, subset, MAX_PRODUCTS)
        vectors = np.zeros((0, factors))
        with one_blas_thread():
            if confidence.nnz:
                solver = AlternatingLeastSquares(
                    factors, regularization, iterations=iterations,
                    num_threads=thread_count(), random_state=0,
                )  # fmt: skip
                solver.fit(confidence, show_progress=False)
                vectors = solver.item_factors.astype(np.float64)
            gram = vectors.T @ vectors + regularization * np.eye(factors)
        return cls(subset, np.ascontiguousarray(vectors.T, np.float32), gram, float(alpha))

    def solve(self, pairs: Pairs) -> FloatArray:
        """Return each customer's x."""
        rows, confidence = self.subset.rows[pairs.products], 1.0 + self.alpha * pairs.counts
        left, right = _equations(self.vectors, self.gram, pairs.starts, rows, confidence)
        return np.linalg.solve(left, right)[:, :, 0].astype(np.float32)

    def suggest(self, customers: FloatArray, limit: int) -> Scored:
        """Return the `limit` best products of solved customers, in order, if they score above 0."""
        return Scored(*_suggest(self.vectors, self.subset.products, customers, limit))

    def score(self, customers: FloatArray, starts: IntArray, products: IntArray) -> FloatArray:
        """Score solved customer c's products[starts[c]:starts[c + 1]]; 0 without factors."""
        return _score(self.vectors, customers, owners_of(starts), self.subset.rows[products])


@kernel
def _equations(
    vectors: FloatArray, gram: FloatArray, starts: IntArray, rows: IntArray, confidence: FloatArray
) -> tuple[FloatArray, FloatArray]:
    customers, factors = len(starts) - 1, len(gram)
    left, right = np.empty((customers, factors, factors)), np.zeros((customers, factors, 1))
    vector = np.empty(factors)
    for customer in range(customers):
        for one in range(factors):
            for other in range(factors):
                left[customer, one, other] = gram[one, other]
        for pair in range(starts[customer], starts[customer + 1]):
            if rows[pair] < 0:
                continue
            for one in range(factors):
                vector[one] = vectors[one, rows[pair]]
            for one in range(factors):
                right[customer, one, 0] += confidence[pair] * vector[one]
                scale = (confidence[pair] - 1) * vector[one]
                for other in range(factors):
                    left[customer, one, other] += scale * vector[other]
    return left, right


@kernel
def _suggest(
    vectors: FloatArray, subset: IntArray, customers: FloatArray, limit: int
) -> tuple[IntArray, IntArray, FloatArray]:
    # A matrix product would be quicker, but its rounding depends on who else is in the batch.
    capacity = len(customers) * min(limit, len(subset)) + len(subset)
    starts, taken = np.zeros(len(customers) + 1, np.int64), 0
    products, scores = np.empty(capacity, np.int32), np.empty(capacity)
    for customer in range(len(customers)):
        totals, start = np.zeros(len(subset), np.float32), taken
        for factor in range(len(vectors)):
            scale = customers[customer, factor]
            for row in range(len(subset)):
                totals[row] += scale * vectors[factor, row]
        for row in range(len(subset)):
            products[np.uintp(taken)], scores[np.uintp(taken)] = subset[row], totals[row]
            taken += totals[row] > 0
        taken = start + keep_best(scores[start:taken], products[start:taken], limit)
        starts[customer + 1] = taken
    return starts, products[:taken], scores[:taken]


@kernel
def _score(
    vectors: FloatArray, customers: FloatArray, owners: IntArray, rows: IntArray
) -> FloatArray:
    scores = np.zeros(len(rows), np.float32)
    for place in range(len(rows)):
        for factor in range(len(vectors) if rows[place] >= 0 else 0):
            scores[place] += customers[owners[place], factor] * vectors[factor, rows[place]]
    return scores
