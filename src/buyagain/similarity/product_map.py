"""Products as points in a plane, near those with the same buyers: UMAP (McInnes et al., 2018)."""

import warnings
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Self

import numpy as np

from buyagain.errors import MissingExtraError
from buyagain.ledger.catalogue import ProductSubset
from buyagain.ledger.histories import Histories, Pairs
from buyagain.numeric.arrays import FloatArray, IntArray, owners_of
from buyagain.progress import report
from buyagain.similarity.matrices import Matrix, by_customer, most_frequent, shares
from buyagain.similarity.neighbours import nearest_columns
from buyagain.stored import stored

FEATURES = {
    "map_product_x": "its place across the product map",
    "map_product_y": "its place up the product map",
    "map_customer_x": "their place across the product map",
    "map_customer_y": "their place up the product map",
    "map_offset_x": "how far across the product map it lies from them",
    "map_offset_y": "how far up the product map it lies from them",
    "map_distance": "its distance from them on the product map",
    "map_dot": "whether it lies on their side of the product map",
}

MAX_PRODUCTS = 10_000
NEIGHBOURS = 15
MAPPING = "Mapping products (a minute, the first time)"  # UMAP compiles when first imported


@stored("product_map", subset="subset", points="points")
@dataclass
class ProductMap:
    """Coordinates mean something only within one fit: the axes turn from one to the next."""

    subset: ProductSubset
    points: FloatArray  # float32, products × 2, centred

    @classmethod
    def fit(cls, histories: Histories, catalogue_size: int, limit: int = MAX_PRODUCTS) -> Self:
        """Map the `limit` products with most buyers. The map is empty if there are too few."""
        if find_spec("umap") is None:
            raise MissingExtraError("The product map", "umap")
        subset = most_frequent(histories.pairs.products, catalogue_size, limit, 2)
        if len(subset.products) <= NEIGHBOURS:
            nothing = ProductSubset.of(subset.products[:0], catalogue_size)
            return cls(nothing, np.zeros((0, 2), np.float32))
        matrix = by_customer(histories, shares(histories.pairs), subset)
        report(MAPPING, 0, 1)
        points = _lay_out(nearest_columns(matrix, NEIGHBOURS))
        report(MAPPING, 1, 1)
        return cls(subset, points - points.mean(axis=0))

    def locate(self, products: IntArray) -> FloatArray:
        """Return the products' points, NaN for those not on the map."""
        rows = self.subset.rows[products]
        points = np.full((len(rows), 2), np.nan)
        points[rows >= 0] = self.points[rows[rows >= 0]]
        return points

    def features(
        self, pairs: Pairs, weights: FloatArray, starts: IntArray, products: IntArray
    ) -> FloatArray:
        """Return FEATURES × candidates. A customer stands at their products' weighted mean."""
        owned, owners = self.locate(pairs.products), owners_of(pairs.starts)
        weights = np.where(np.isnan(owned[:, 0]), 0, weights)
        x, y, total = (
            np.bincount(owners, weights * values, len(starts) - 1)
            for values in (*np.nan_to_num(owned).T, 1)
        )
        with np.errstate(invalid="ignore"):
            customer = (np.array([x, y]) / total)[:, owners_of(starts)]
        product = self.locate(products).T
        offset = product - customer
        relations = np.hypot(*offset), (product * customer).sum(axis=0)
        return np.array([*product, *customer, *offset, *relations], np.float32)


def _lay_out(cosines: Matrix) -> FloatArray:
    """Hand UMAP exact neighbours, which spares it compiling and running its own search."""
    from threadpoolctl import threadpool_limits

    size, owners = cosines.shape[0], owners_of(cosines.indptr)
    order = np.lexsort((-cosines.data, owners))
    places = np.arange(len(order)) - cosines.indptr[owners] + 1
    # Each product is its own nearest, and -1 marks a place left empty.
    nearest, distances = np.full((size, NEIGHBOURS + 1), -1), np.ones((size, NEIGHBOURS + 1))
    nearest[:, 0], distances[:, 0] = np.arange(size), 0
    nearest[owners, places] = cosines.indices[order]
    distances[owners, places] = np.maximum(1 - cosines.data[order], 0)
    known = nearest[:, :NEIGHBOURS].astype(np.int32), distances[:, :NEIGHBOURS].astype(np.float32)
    # UMAP warns that a seed costs it its threads, and that it could not place further products.
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        from umap import UMAP

        layout = UMAP(
            NEIGHBOURS, metric="cosine", precomputed_knn=known,
            n_epochs=200, init="random", random_state=0,
        )  # fmt: skip
        return np.asarray(layout.fit_transform(cosines), np.float32)
