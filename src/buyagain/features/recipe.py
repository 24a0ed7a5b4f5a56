"""The handcrafted features of the winning RetailHero solution, and its sources' scores."""

import zlib
from collections.abc import Sequence

import numpy as np

from buyagain.features.family import Candidates, Family, FeatureInputs, of_products
from buyagain.numeric.arrays import FloatArray, owners_of
from buyagain.numeric.kernels import kernel
from buyagain.numeric.top_k import Scored
from buyagain.similarity.matrices import shares
from buyagain.statistics import sums as s
from buyagain.statistics.products import ProductStatistics


def _prices(statistics: ProductStatistics) -> FloatArray:
    with np.errstate(invalid="ignore"):
        return np.exp(statistics.column(s.LOG_PRICE) / statistics.column(s.PRICED))


def _fill_pair(inputs: FeatureInputs, out: FloatArray) -> None:
    histories, pair = inputs.histories, inputs.candidates.pairs
    pairs, baskets = histories.pairs, histories.baskets
    owners, counts = owners_of(pairs.starts), pairs.counts
    visits = np.diff(baskets.starts)[owners]
    quantity = np.bincount(owners_of(pairs.rows), histories.quantities)
    values = [
        counts,
        counts / visits,
        counts / (1 + np.log(visits)),
        shares(pairs),
        quantity,
        # A posted history has no line amounts, so spend is taken at the usual price.
        quantity * inputs.statistics.derived(_prices)[pairs.products],
        inputs.day - pairs.last,
        baskets.starts[owners + 1] - 1 - baskets.of_row[pairs.rows[1:] - 1],
        pairs.intervals,
    ]
    out[:] = np.nan
    out[:, pair >= 0] = np.array(values)[:, pair[pair >= 0]]


PAIR = Family(
    {
        "times_bought": "times they bought it",
        "share_of_baskets": "share of their baskets that held it",
        "times_per_log_baskets": "times they bought it, against the logarithm of their visits",
        "share_of_purchases": "its share of their purchases",
        "quantity": "units they bought",
        "spend": "what they spent on it",
        "days_since": "days since they bought it",
        "visits_since": "visits since they bought it",
        "mean_interval": "their usual interval",
    },
    _fill_pair,
)


def _fill_shopper(inputs: FeatureInputs, out: FloatArray) -> None:
    baskets = inputs.histories.baskets
    visits = np.diff(baskets.starts)
    known = visits > 0
    first, last, visits = baskets.starts[:-1][known], baskets.starts[1:][known] - 1, visits[known]
    gaps = np.diff(baskets.days, prepend=0).astype(float)
    gaps[first] = np.nan
    spend = np.add.reduceat(baskets.totals, first)
    values = np.full((len(out), len(known)), np.nan)
    with np.errstate(invalid="ignore"):
        values[:, known] = [
            visits,
            np.diff(inputs.histories.pairs.starts)[known],
            np.add.reduceat(baskets.sizes, first) / visits,
            np.maximum.reduceat(baskets.sizes, first),
            (baskets.days[last] - baskets.days[first]) / (visits - 1),
            np.fmax.reduceat(gaps, first),
            spend,
            spend / visits,
            inputs.day - baskets.days[last],
        ]
    out[:] = values.repeat(np.diff(inputs.candidates.starts), axis=1)


SHOPPER = Family(
    {
        "visits": "how many visits they have made",
        "products": "how many different products they have bought",
        "basket_size": "their usual basket size",
        "largest_basket": "their largest basket",
        "visit_interval": "how often they visit",
        "longest_absence": "their longest time between visits",
        "total_spend": "what they have spent",
        "basket_spend": "what they spend on a visit",
        "days_since_visit": "days since their last visit",
    },
    _fill_shopper,
)


def _product(statistics: ProductStatistics) -> list[FloatArray]:
    catalogue = statistics.catalogue
    baskets = statistics.column(s.PURCHASES) / statistics.shop_total(s.PURCHASES)
    reach = statistics.column(s.BUYERS) / statistics.shop_total(s.BUYERS)
    values = [baskets, statistics.popularity, reach, _prices(statistics)]
    for column in ("category", "brand"):
        if column not in catalogue.table.column_names:
            values += [np.full(len(catalogue), np.nan)] * 2
            continue
        groups = catalogue.codes(column) + 1
        member = np.zeros(groups.max() + 1, int)
        member[groups] = np.arange(len(groups))
        # A label is the hash of the name, which new products cannot shift as they would a count.
        names = catalogue.table[column].take(member).to_pylist()
        labels = [zlib.crc32(str(name).encode()) for name in names]
        known = np.array([labels, np.bincount(groups, baskets)])[:, groups]
        values += list(np.where(groups, known, np.nan))
    return values


PRODUCT = of_products(
    {
        "popularity": "share of the shop's baskets that held it",
        "popularity_now": "share of the shop's recent baskets that held it",
        "reach": "share of customers who bought it",
        "price": "its price",
        "category": "its category",
        "category_popularity": "how well its category sells",
        "brand": "its brand",
        "brand_popularity": "how well its brand sells",
    },
    _product,
)


def source_scores(sources: Sequence[Scored], candidates: Candidates, out: FloatArray) -> None:
    """Write two rows for each ordered source: a candidate's score and its rank, NaN if unlisted."""
    out[:] = np.nan
    size = max(listed[1].max(initial=0) for listed in (*sources, candidates)) + 1
    for place, source in enumerate(sources):
        _source_scores(source, candidates, int(size), out[2 * place], out[2 * place + 1])


@kernel
def _source_scores(
    source: Scored, candidates: Candidates, size: int, scores: FloatArray, ranks: FloatArray
) -> None:
    listed_at = np.zeros(size, np.int64)  # counted from 1, so earlier customers' entries are stale
    for customer in range(len(candidates.starts) - 1):
        first = source.starts[customer]
        for entry in range(first, source.starts[customer + 1]):
            listed_at[source.products[entry]] = entry + 1
        for column in range(candidates.starts[customer], candidates.starts[customer + 1]):
            entry = listed_at[candidates.products[column]] - 1
            if entry >= first:
                scores[column], ranks[column] = source.scores[entry], entry - first + 1
