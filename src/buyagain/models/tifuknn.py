"""TIFU-KNN: Hu, He, Gao and Zhang, "Modeling Personalized Item Frequency Information for
Next-basket Recommendation" (SIGIR 2020)."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from buyagain.ledger.catalogue import ProductSubset
from buyagain.ledger.histories import Histories
from buyagain.models.base import Model
from buyagain.models.limits import check_range
from buyagain.numeric.arrays import FloatArray, IntArray, owners_of
from buyagain.numeric.kernels import kernel
from buyagain.numeric.top_k import Scored
from buyagain.settings import Mode
from buyagain.similarity.matrices import by_customer, most_frequent
from buyagain.similarity.sparse import PastProducts, SparseRows, add_rows, keep_best, list_totals
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.training_data import TrainingData
from buyagain.stored import stored

# New products that a customer's list may hold. Their own are all scored.
LISTED = 300


class Vectors(NamedTuple):
    """The training customers' histories as vectors."""

    by_customer: SparseRows
    by_product: SparseRows
    squares: FloatArray  # their squared lengths
    products: IntArray  # each column's number in the catalogue


@stored(subset="subset", customers="customers", buyers="buyers", squares="squares")
@dataclass
class TIFUKNN(Model):
    """What the customer buys, blended with what the customers most like them buy.

        score = own_share × v + (1 − own_share) × mean of the `neighbours` nearest customers' v

    v is a history as one vector over products, in which later baskets count more. Distances are
    Euclidean. The defaults are those published for Ta-Feng.
    """

    name = "tifuknn"
    learns = True
    keeps_customers = True
    neighbours: int = 300
    basket_decay: float = 0.9
    group_decay: float = 0.7
    groups: int = 7
    own_share: float = 0.7
    subset: ProductSubset = field(init=False, repr=False)
    customers: SparseRows = field(init=False, repr=False)
    buyers: SparseRows = field(init=False, repr=False)  # the same vectors, a row a product
    squares: FloatArray = field(init=False, repr=False)  # their squared lengths

    def __post_init__(self) -> None:
        check_range(
            self, neighbours=(1, 100_000), basket_decay=(0.01, 1), group_decay=(0.01, 1),
            groups=(1, 1000), own_share=(0, 1),
        )  # fmt: skip

    def vectors(self, histories: Histories) -> FloatArray:
        """Return v's entry for each of the histories' pairs."""
        baskets = histories.baskets
        owners = owners_of(baskets.starts)
        place, count = (
            np.arange(len(owners)) - baskets.starts[owners],
            np.diff(baskets.starts)[owners],
        )
        groups = np.minimum(count, self.groups)
        # The last count mod groups groups are one basket longer.
        short = count // groups
        short_groups = groups - count % groups
        in_long = place >= short_groups * short
        group = np.where(in_long, (place + short_groups) // (short + 1), place // short)
        decay = self.basket_decay ** (count - 1 - place) * self.group_decay ** (
            self.groups - 1 - group
        )
        weights = decay / ((short + in_long) * groups)
        totals = np.bincount(owners_of(histories.pairs.rows), weights[baskets.of_row])
        return totals.astype(np.float64, copy=False)

    def fit(self, data: TrainingData, mode: Mode) -> None:
        sample, size = data.sample, len(data.catalogue)
        self.subset = most_frequent(sample.pairs.products, size, size, 1)
        matrix = by_customer(sample, self.vectors(sample), self.subset, size)
        matrix.data[matrix.data < 1e-15] = 0  # Too old to matter, or to multiply in float32.
        matrix.eliminate_zeros()
        self.customers, self.buyers = SparseRows.of(matrix), SparseRows.of(matrix.T.tocsr())
        self.squares = np.asarray(matrix.multiply(matrix).sum(axis=1)).ravel()

    def score(
        self, histories: Histories, statistics: ProductStatistics, day: int, mode: Mode
    ) -> Scored:
        known = Vectors(self.customers, self.buyers, self.squares, self.subset.products)
        past = PastProducts.of(histories.pairs, self.subset, self.vectors(histories))
        listed = 0 if mode == "again" else LISTED
        return Scored(*_score(known, past, self.neighbours, float(self.own_share), listed))


@kernel
def _score(
    known: Vectors, past: PastProducts, neighbours: int, own_share: float, listed: int
) -> tuple[IntArray, IntArray, FloatArray]:
    customers, buyers, squares, subset = known
    pair_starts, pair_products, pair_rows, vectors = past
    starts, taken = np.zeros(len(pair_starts), np.int64), 0
    capacity = len(pair_products) + listed * len(pair_starts) + len(subset)
    products, scores = np.empty(capacity, np.int32), np.empty(capacity)
    totals, touched = np.zeros(len(subset)), np.empty(max(len(subset), len(squares)) + 1, np.uint32)
    nearest = np.empty(len(squares), np.int32)
    for customer in range(len(pair_starts) - 1):
        first, end = pair_starts[customer], pair_starts[customer + 1]
        if end > first:  # A customer without a history has no neighbours, and gets what sells now.
            # |x − y|² = |x|² − (2 x · y − |y|²), and only buyers of x's products have x · y > 0.
            closeness = np.zeros(len(squares))
            add_rows(buyers, pair_rows[first:end], vectors[first:end], closeness, touched)
            for other in range(len(squares)):
                closeness[other], nearest[other] = 2 * closeness[other] - squares[other], other
            found = keep_best(closeness, nearest, neighbours)
            weights = np.full(found, (1 - own_share) / max(found, 1))
            size = add_rows(customers, nearest[:found], weights, totals, touched)
            own = pair_products[first:end], pair_rows[first:end], own_share * vectors[first:end]
            owned, size = list_totals(
                totals, touched[:size], subset, own, products[taken:], scores[taken:]
            )
            new = slice(taken + owned, taken + size)
            taken += owned + keep_best(scores[new], products[new], listed)
        starts[customer + 1] = taken
    return starts, products[:taken], scores[:taken]
