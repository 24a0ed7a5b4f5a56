"""Products as points, placed by who buys them: a truncated SVD (Halko et al., 2011)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from buyagain.ledger.catalogue import ProductSubset
from buyagain.ledger.histories import Histories, Pairs
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.numeric.kernels import kernel
from buyagain.numeric.parallel import one_blas_thread
from buyagain.similarity.matrices import by_customer, most_frequent
from buyagain.similarity.sparse import PastProducts
from buyagain.stored import stored

AXES = 32
BROAD_AXES = 8
MAX_PRODUCTS = 10_000
ROUNDS = 3

FEATURES = {
    "svd_score_broad": "how much customers broadly like them buy it",
    "svd_score_fine": "how much customers very like them buy it",
    "svd_cosine_broad": "how near it lies to their products, coarsely",
    "svd_cosine_fine": "how near it lies to their products",
}
# The first row of each kind of feature: the broad one, which the fine one follows.
SCORES, COSINES = 0, 2


@stored(
    "svd_embedding", subset="subset", points="points", damping="damping", broad_axes="broad_axes"
)
@dataclass
class SvdEmbedding:
    """A customer is the sum of their products' points, which costs less to find than ALS's."""

    subset: ProductSubset
    points: FloatArray  # float32, a row a product
    damping: FloatArray  # keeps the bestsellers from taking every axis
    broad_axes: int = BROAD_AXES

    @classmethod
    def fit(cls, histories: Histories, catalogue_size: int) -> Self:

        pairs = histories.pairs
        subset = most_frequent(pairs.products, catalogue_size, MAX_PRODUCTS, 2)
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
        past = PastProducts.of(pairs, self.subset, pairs.counts)
        _fill(
            out,
            past,
            starts,
            self.subset.rows[products],
            self.points,
            self.damping,
            self.broad_axes,
        )


@kernel
def _fill(
    out: FloatArray,
    past: PastProducts,
    starts: IntArray,
    rows: IntArray,
    points: FloatArray,
    damping: FloatArray,
    broad_axes: int,
) -> None:
    """The first axis is mere popularity, so the cosines leave it out."""
    axes = points.shape[1]
    own = np.empty(axes, np.float32)
    for customer in range(len(starts) - 1):
        own[:] = 0
        for pair in range(past.starts[customer], past.starts[customer + 1]):
            row = past.rows[pair]
            if row >= 0:
                weight = np.sqrt(np.float32(past.weights[pair])) / damping[row]
                for axis in range(axes):
                    own[axis] += weight * points[np.uintp(row), axis]
        broad, fine = np.float32(1e-12), np.float32(1e-12)
        for axis in range(1, axes):
            fine += own[axis] * own[axis]
            broad = fine if axis < broad_axes else broad
        scale = 1 / np.float64(np.sqrt(fine + own[0] * own[0]))
        for column in range(starts[customer], starts[customer + 1]):
            if rows[column] < 0:
                for feature in range(len(out)):
                    out[feature, column] = 0
                continue
            row, dot, length = np.uintp(rows[column]), np.float32(0), np.float32(1e-12)
            for part, (first, end) in enumerate(((1, broad_axes), (broad_axes, axes))):
                for axis in range(np.uintp(first), np.uintp(end)):
                    dot += own[axis] * points[row, axis]
                    length += points[row, axis] * points[row, axis]
                out[SCORES + part, column] = (dot + own[0] * points[row, 0]) * scale * damping[row]
                out[COSINES + part, column] = dot / np.sqrt(length * (fine if part else broad))
