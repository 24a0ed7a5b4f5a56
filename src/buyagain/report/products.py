"""What the report says about products: their cycles, and which of them share buyers."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.special import ndtr, ndtri

from buyagain.arrays import FloatArray
from buyagain.errors import MissingExtraError
from buyagain.ledger.catalogue import Catalogue
from buyagain.similarity.product_map import ProductMap
from buyagain.statistics.products import MIN_SIGMA, best_first
from buyagain.statistics.sums import BUYERS, REPEATERS
from buyagain.statistics.training_data import TrainingData

Rows: TypeAlias = list[dict[str, Any]]

LISTED = 12
MIN_TO_DRAW = 10
MAX_BARS = 24
MAX_QUANTILES = 60
MAPPED = 600
MAPPED_CATEGORIES = 8
MAX_LABEL_LENGTH = 120
OTHER = "Other"


def label(catalogue: Catalogue, product: int) -> str:
    name = catalogue.values("name")[product] or catalogue.values("product")[product]
    return str(name)[:MAX_LABEL_LENGTH]


@dataclass(frozen=True)
class Cycle:
    """A product, and the mean days between purchases of each of its repeat buyers in the sample."""

    product: str
    name: str
    buyers: int
    repeaters: int
    intervals: FloatArray

    @property
    def quartiles(self) -> list[int]:
        return [round(days) for days in np.quantile(self.intervals, [0.25, 0.5, 0.75])]

    @property
    def fit(self) -> tuple[float, float]:
        """The log-normal of greatest likelihood, as μ and σ."""
        logs = np.log(self.intervals)
        return float(logs.mean()), max(float(logs.std()), MIN_SIGMA)

    def histogram(self) -> Rows:
        """Bars of whole days. The longest 2% are left off, or they would squeeze all the rest."""
        end = float(np.quantile(self.intervals, 0.98))
        step = math.ceil(end / MAX_BARS)
        return self._bars(np.arange(0, end + step + 0.5, step))

    def log_histogram(self) -> Rows:
        count = min(MAX_BARS, math.ceil(math.sqrt(len(self.intervals))) + 2)
        return self._bars(
            np.geomspace(self.intervals.min() / 1.1, self.intervals.max() * 1.1, count)
        )

    def _bars(self, edges: FloatArray) -> Rows:
        mu, sigma = self.fit
        with np.errstate(divide="ignore"):
            expected = len(self.intervals) * np.diff(ndtr((np.log(edges) - mu) / sigma))
        counts = np.histogram(self.intervals, edges)[0]
        return rows_of(start=edges[:-1], end=edges[1:], customers=counts, expected=expected)

    def quantiles(self) -> Rows:
        (mu, sigma), count = self.fit, min(len(self.intervals), MAX_QUANTILES)
        shares = (np.arange(count) + 0.5) / count
        observed = np.quantile(self.intervals, shares, method="hazen")
        return rows_of(expected=np.exp(mu + sigma * ndtri(shares)), observed=observed)


def rows_of(**columns: Any) -> Rows:
    rounded = (np.round(values, 3).tolist() for values in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*rounded, strict=True)]


def cycles(data: TrainingData) -> list[Cycle]:
    """Return the products with most repeat buyers."""
    statistics, pairs, catalogue = data.statistics(), data.sample.pairs, data.catalogue
    buyers, repeaters = statistics.column(BUYERS), statistics.column(REPEATERS)
    found, means = [], pairs.intervals
    for product in best_first(repeaters, LISTED).tolist():
        own = np.flatnonzero((pairs.products == product) & (pairs.counts > 1))
        if len(own):
            names = catalogue.values("product")[product], label(catalogue, product)
            found.append(Cycle(*names, int(buyers[product]), int(repeaters[product]), means[own]))
    return found


def product_map(data: TrainingData) -> tuple[Rows, list[str]] | None:
    """Return the most bought products' places and their main categories; None without UMAP."""
    try:
        fitted = ProductMap.fit(data.sample, len(data.catalogue), MAPPED)
    except MissingExtraError:
        return None
    products, all_categories = fitted.subset.products.tolist(), data.catalogue.values("category")
    categories = [all_categories[product] for product in products]
    common = Counter(category for category in categories if category not in (None, OTHER))
    main = [category for category, _ in common.most_common(MAPPED_CATEGORIES)]
    buyers = data.statistics().column(BUYERS)[products]
    rows = rows_of(
        x=fitted.points[:, 0].astype(float), y=fitted.points[:, 1].astype(float), buyers=buyers
    )
    for row, product, category in zip(rows, products, categories, strict=True):
        row["name"], row["category"] = label(data.catalogue, product), category or ""
        row["group"] = main.index(category) if category in main else -1
    return rows, main
