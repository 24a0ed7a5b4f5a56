"""What the report draws of products: their cycles, and which of them share buyers."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from buyagain.errors import MissingExtraError
from buyagain.ledger.catalogue import Catalogue
from buyagain.numeric.arrays import FloatArray
from buyagain.report.charts import PALETTE, Axis, Bar, Chart, Dot, Line
from buyagain.similarity.product_map import ProductMap
from buyagain.statistics.products import MIN_SIGMA, best_first
from buyagain.statistics.sums import BUYERS, REPEATERS
from buyagain.statistics.training_data import TrainingData

LISTED = 12
MIN_TO_DRAW = 10
MAX_BARS = 24
MAX_QUANTILES = 60
MAPPED = 600
MAX_NAME_LENGTH = 90
OTHER = "Other"
GAP = "Days between purchases"


def shortened(name: str) -> str:
    """Cut out the middle, since variants differ at the end."""
    half = MAX_NAME_LENGTH // 2
    return name if len(name) <= MAX_NAME_LENGTH else f"{name[:half]}…{name[-half:]}"


def label(catalogue: Catalogue, product: int) -> str:
    """Return a product's name, with its id unless the name alone tells it from all others."""
    names, sku = catalogue.values("name"), catalogue.values("product")[product]
    if not names[product]:
        return shortened(sku)
    name = shortened(names[product])
    is_clear = name == names[product] and names.count(name) == 1
    return name if is_clear or names[product] == sku else f"{name} ({shortened(sku)})"


@dataclass(frozen=True)
class Cycle:
    """A product, and the mean days between purchases of each of its repeat buyers in the sample."""

    name: str
    intervals: FloatArray

    @property
    def fit(self) -> tuple[float, float]:
        """The log-normal of greatest likelihood, as μ and σ."""
        logs = np.log(self.intervals)
        return float(logs.mean()), max(float(logs.std()), MIN_SIGMA)

    def histogram(self) -> Chart:
        """Bars of whole days. The longest 2% are left off, or they would squeeze all the rest."""
        end = float(np.quantile(self.intervals, 0.98))
        step = math.ceil(end / MAX_BARS)
        edges = np.arange(0, end + step + 0.5, step)
        return self._bars(Axis.from_zero(GAP, edges[-1]), edges, (edges[:-1] + edges[1:]) / 2)

    def log_histogram(self) -> Chart:
        count = min(MAX_BARS, math.ceil(math.sqrt(len(self.intervals))) + 2)
        edges = np.geomspace(self.intervals.min() / 1.1, self.intervals.max() * 1.1, count)
        axis = Axis.doubling(GAP, edges[0], edges[-1])
        return self._bars(axis, edges, np.sqrt(edges[:-1] * edges[1:]))

    def _bars(self, axis: Axis, edges: FloatArray, middles: FloatArray) -> Chart:
        mu, sigma = self.fit
        with np.errstate(divide="ignore"):
            expected = len(self.intervals) * np.diff(ndtr((np.log(edges) - mu) / sigma))
        counts = np.histogram(self.intervals, edges)[0]
        bars = [
            Bar(start, end, count, f"{start:.0f} to {end:.0f} days: {count:,}")
            for start, end, count in zip(edges[:-1], edges[1:], counts, strict=True)
        ]
        heights = Axis.from_zero("Repeat buyers", max(counts.max(), expected.max()))
        curve = Line(list(zip(middles, expected, strict=True)), "warning")
        return Chart(axis, heights, bars, [curve])

    def quantiles(self) -> Chart:
        (mu, sigma), count = self.fit, min(len(self.intervals), MAX_QUANTILES)
        shares = (np.arange(count) + 0.5) / count
        expected = np.exp(mu + sigma * ndtri(shares))
        observed = np.quantile(self.intervals, shares, method="hazen")
        low, high = min(expected[0], observed[0]), max(expected[-1], observed[-1])
        return Chart(
            Axis.doubling("Days by the curve", low, high),
            Axis.doubling("Actual days", low, high),
            lines=[Line([(low, low), (high, high)], "warning")],
            dots=[Dot(x, y, "ours") for x, y in zip(expected, observed, strict=True)],
        )


def cycles(data: TrainingData) -> list[Cycle]:
    """Return the products with most repeat buyers, if they have enough to draw."""
    pairs, found = data.sample.pairs, []
    means = pairs.intervals
    for product in best_first(data.statistics().column(REPEATERS), LISTED).tolist():
        own = means[(pairs.products == product) & (pairs.counts > 1)]
        if len(own) >= MIN_TO_DRAW:
            found.append(Cycle(label(data.catalogue, product), own))
    return found


def product_map(data: TrainingData) -> tuple[Chart, dict[str, str]] | None:
    """Return the most bought products' places and their main categories' colours."""
    try:
        fitted = ProductMap.fit(data.sample, len(data.catalogue), MAPPED)
    except MissingExtraError:
        return None
    products, categories = fitted.subset.products.tolist(), data.catalogue.values("category")
    if not products:
        return None
    common = Counter(categories[p] for p in products if categories[p] not in (None, OTHER))
    colours = dict(zip(dict(common.most_common()), PALETTE, strict=False))
    buyers, rest = data.statistics().column(BUYERS)[products], "faint" if colours else "ours"
    radii = np.round(3 + 7 * np.sqrt(buyers / buyers.max()), 1)
    dots = [
        Dot(x, y, colours.get(categories[product], rest), label(data.catalogue, product), radius)
        for product, (x, y), radius in zip(products, fitted.points.tolist(), radii, strict=True)
    ]
    dots.sort(key=lambda dot: (dot.colour != rest, -dot.radius))  # the last is drawn on top
    x, y = (Axis("", float(own.min()), float(own.max())) for own in fitted.points.T)
    return Chart(x, y, dots=dots), colours | ({OTHER: rest} if colours else {})
