"""Products as points, placed by who buys them: a truncated SVD (Halko et al., 2011)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from buyagain.arrays import FloatArray, IntArray, kernel
from buyagain.orders.catalogue import ProductSubset
from buyagain.orders.histories import Histories, Pairs
from buyagain.parallel import one_blas_thread
from buyagain.ranking.company.matrices import by_customer, commonest

AXES = 32
BROAD_AXES = 8
MOST_PRODUCTS = 10_000
ROUNDS = 3

FEATURES = {
    "taste_broad": "how much customers broadly like them buy it",
    "taste_fine": "how much customers very like them buy it",
    "match_broad": "how well it suits their broad taste",
    "match_fine": "how well it suits their taste",
}


@dataclass
class Taste:
    """A customer is the sum of their products' points, which costs less to find than ALS's."""

    subset: ProductSubset
    points: FloatArray  # float32, a row a product
    damping: FloatArray  # keeps the bestsellers from taking every axis

    @classmethod
    def fit(cls, histories: Histories, catalogue_size: int) -> Self:

        pairs = histories.pairs
        subset = commonest(pairs.products, catalogue_size, MOST_PRODUCTS, 2)
        matrix = by_customer(histories, np.sqrt(pairs.counts), subset, catalogue_size)
        matrix.data /= np.sqrt(np.asarray(matrix.sum(axis=1)).ravel()).repeat(
            np.diff(matrix.indptr)
        )
        damping = np.bincount(matrix.indices, matrix.data, matrix.shape[1]) ** 0.25
        matrix.data /= damping[matrix.indices]
        matrix = matrix.astype(np.float32)
        points = np.zeros((matrix.shape[1], AXES), np.float32)
        basis = np.random.default_rng(0).standard_normal((len(points), AXES + 8), np.float32)
        with one_blas_thread():
            for _ in range(ROUNDS):
                basis = np.linalg.qr(matrix.T @ (matrix @ basis))[0]
            projected = matrix @ basis
            axes = np.linalg.eigh(projected.T @ projected)[1][:, ::-1][:, :AXES]
            points[:, : axes.shape[1]] = basis @ axes
        return cls(subset, points, damping.astype(np.float32))

    def fill(self, pairs: Pairs, starts: IntArray, products: IntArray, out: FloatArray) -> None:
        """Write FEATURES for each customer's products[starts[c]:starts[c + 1]]."""
        known = self.subset.rows, self.points, self.damping
        _fill(out, starts, products, pairs.starts, pairs.products, pairs.counts, *known)


@kernel
def _fill(
    out: FloatArray,
    starts: IntArray,
    products: IntArray,
    pair_starts: IntArray,
    pair_products: IntArray,
    counts: IntArray,
    rows: IntArray,
    points: FloatArray,
    damping: FloatArray,
) -> None:
    """The first axis is mere popularity, so the matches, which are cosines, leave it out."""
    own = np.empty(AXES, np.float32)
    for customer in range(len(starts) - 1):
        own[:] = 0
        for pair in range(pair_starts[customer], pair_starts[customer + 1]):
            row = rows[pair_products[pair]]
            if row >= 0:
                weight = np.sqrt(np.float32(counts[pair])) / damping[row]
                for axis in range(AXES):
                    own[axis] += weight * points[row, axis]
        broad, fine = np.float32(1e-12), np.float32(1e-12)
        for axis in range(1, AXES):
            fine += own[axis] ** 2
            broad = fine if axis < BROAD_AXES else broad
        scale = 1 / np.sqrt(fine + own[0] ** 2)
        for column in range(starts[customer], starts[customer + 1]):
            row = rows[products[column]]
            if row < 0:
                for feature in range(len(out)):
                    out[feature, column] = 0
                continue
            dot, length = np.float32(0), np.float32(1e-12)
            for part, (first, end) in enumerate(((1, BROAD_AXES), (BROAD_AXES, AXES))):
                for axis in range(first, end):
                    dot += own[axis] * points[row, axis]
                    length += points[row, axis] * points[row, axis]
                out[part, column] = (dot + own[0] * points[row, 0]) * scale * damping[row]
                out[2 + part, column] = dot / np.sqrt(length * (fine if part else broad))
