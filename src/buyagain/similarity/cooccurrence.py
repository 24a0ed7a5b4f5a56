"""How often products share a basket."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from buyagain.ledger.catalogue import ProductSubset
from buyagain.ledger.histories import Histories, Pairs
from buyagain.numeric.arrays import FloatArray, IntArray, owners_of, rows_of, starts_of
from buyagain.numeric.kernels import kernel
from buyagain.numeric.parallel import thread_map
from buyagain.numeric.top_k import Scored
from buyagain.similarity.matrices import MAX_PRODUCTS, Matrix, by_basket, most_frequent
from buyagain.similarity.sparse import PastProducts, SparseRows, best_of
from buyagain.stored import stored

FEATURES = {
    f"{weighted}together_per_{base}_{summary}": (
        f"baskets shared with their products, per basket with {text} ({weighing}{summary})"
    )
    for weighted, weighing in (("", ""), ("weighted_", "weighted "))
    for base, text in (("owned", "those"), ("candidate", "it"))
    for summary in ("min", "max", "sum", "mean")
}

_FEATURE_COUNT = len(FEATURES)
_PRODUCTS_PER_BATCH = 512


@stored(
    "cooccurrence",
    subset="subset",
    baskets="baskets",
    together="shared_baskets",
    min_skips_itself="min_skips_itself",
)
@dataclass
class Cooccurrence:
    """n_pi baskets hold both p and i, and n_i hold i."""

    subset: ProductSubset
    baskets: FloatArray  # n_i
    together: SparseRows  # n_pi
    # False where the trees were grown on minima that were 0 for every product already owned.
    min_skips_itself: bool = True

    @classmethod
    def fit(cls, histories: Histories, catalogue_size: int, min_count: int = 5) -> Self:
        """Count pairs, taking n_pi as 0 on the diagonal and below `min_count`."""
        subset = most_frequent(histories.products, catalogue_size, MAX_PRODUCTS, min_count)
        matrix = by_basket(histories, subset)
        holders = matrix.T.tocsr()

        def count(first: int) -> tuple[IntArray, IntArray, FloatArray]:
            return _frequent(
                holders[first : first + _PRODUCTS_PER_BATCH] @ matrix, first, min_count
            )

        parts = thread_map(count, range(0, max(matrix.shape[1], 1), _PRODUCTS_PER_BATCH))
        sizes, columns, counts = map(np.concatenate, zip(*parts, strict=True))
        together = SparseRows(starts_of(sizes), columns, counts)
        return cls(subset, np.diff(holders.indptr).astype(np.float64), together)

    def features(
        self, pairs: Pairs, weights: FloatArray, starts: IntArray, products: IntArray
    ) -> FloatArray:
        """Return FEATURES × candidates for customer c's products[starts[c]:starts[c + 1]].

        They summarise n_pi / n_i and n_pi / n_p for candidate p over all the history's products i,
        plain and times w_i. The minimum leaves out i = p.
        """
        past = PastProducts.of(pairs, self.subset, weights)
        rows = self.subset.rows[products]
        return _features(self.together, self.baskets, past, starts, rows, self.min_skips_itself)


@stored("bought_together", subset="subset", partners="partners")
@dataclass
class BoughtTogether:
    """For each product i, the products p that most often share its basket.

        score = n_pi / √(n_i × n_p)

    Dividing by √n_p keeps the shop's bestsellers from heading every list.
    """

    subset: ProductSubset
    partners: SparseRows  # best first

    @classmethod
    def fit(
        cls, histories: Histories, catalogue_size: int, limit: int = 50, min_count: int = 3
    ) -> Self:
        counts = Cooccurrence.fit(histories, catalogue_size, min_count)
        starts, columns, together = counts.together
        scores = together / np.sqrt(counts.baskets[owners_of(starts)] * counts.baskets[columns])
        best = best_of(Scored(starts, columns, scores), limit)
        partners = best.products.astype(np.uint32), best.scores.astype(np.float32)
        return cls(counts.subset, SparseRows(best.starts, *partners))

    def of(self, products: IntArray) -> Scored:
        """Return each product's partners, best first. A rare product has none."""
        starts, columns, scores = self.partners
        rows = self.subset.rows[products]
        # A product outside the subset gets an empty row past the last.
        rows = np.where(rows < 0, len(self.subset.products), rows)
        starts, entries = rows_of(np.append(starts, starts[-1]), rows)
        return Scored(starts, self.subset.products[columns[entries]], scores[entries])


def _frequent(counts: Matrix, first: int, min_count: int) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the row sizes, columns and values worth keeping; the rows start at product `first`."""
    entries = np.flatnonzero(counts.data >= min_count)
    rows = np.searchsorted(counts.indptr, entries, "right") - 1
    others = counts.indices[entries] != first + rows
    entries, sizes = entries[others], np.bincount(rows[others], minlength=counts.shape[0])
    return sizes, counts.indices[entries].astype(np.uint32), counts.data[entries]


@kernel
def _features(
    together: SparseRows,
    baskets: FloatArray,
    past: PastProducts,
    starts: IntArray,
    rows: IntArray,
    min_skips_itself: bool,
) -> FloatArray:
    pair_starts, _, pair_rows, weights = past
    row_starts, columns, counts = together
    out = np.zeros((_FEATURE_COUNT, len(rows)), np.float32)
    slots = np.full(len(baskets), -1, np.int32)
    for customer in range(len(starts) - 1):
        first, size = starts[customer], starts[customer + 1] - starts[customer]
        for slot in range(size):
            if rows[first + slot] >= 0:
                slots[rows[first + slot]] = slot
        least, most, total = np.full((size, 4), np.inf), np.zeros((size, 4)), np.zeros((size, 4))
        met, is_owned = np.zeros(size, np.int64), np.zeros(size, np.int64)
        for pair in range(pair_starts[customer], pair_starts[customer + 1]):
            row, weight = pair_rows[pair], weights[pair]
            if row < 0:
                continue
            if min_skips_itself and slots[row] >= 0:
                is_owned[slots[row]] = 1
            for entry in range(row_starts[row], row_starts[row + 1]):
                slot = slots[columns[entry]]
                if slot < 0:
                    continue
                met[slot] += 1
                owned, wanted = (
                    counts[entry] / baskets[row],
                    counts[entry] / baskets[columns[entry]],
                )
                for kind, value in enumerate((owned, wanted, weight * owned, weight * wanted)):
                    least[slot, kind] = min(least[slot, kind], value)
                    most[slot, kind] = max(most[slot, kind], value)
                    total[slot, kind] += value
        history = pair_starts[customer + 1] - pair_starts[customer]
        for slot in range(size):
            if rows[first + slot] >= 0:
                slots[rows[first + slot]] = -1
            met_all = met[slot] == history - is_owned[slot]
            for kind in range(4 if met[slot] else 0):
                out[4 * kind, first + slot] = least[slot, kind] if met_all else 0.0
                out[4 * kind + 1, first + slot] = most[slot, kind]
                out[4 * kind + 2, first + slot] = total[slot, kind]
                out[4 * kind + 3, first + slot] = total[slot, kind] / history
    return out
