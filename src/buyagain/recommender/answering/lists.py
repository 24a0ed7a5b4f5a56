"""Rankings as users see them: with ids, names, and a reason that can be checked."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from buyagain.errors import UsageError
from buyagain.ledger.histories import Histories
from buyagain.numeric.arrays import owners_of
from buyagain.ranking.reasons import facts, reason, reasons
from buyagain.ranking.selection import Ranking, Selector
from buyagain.similarity.cooccurrence import BoughtTogether
from buyagain.statistics.products import ProductStatistics

RECOMMENDATIONS = pa.schema(
    [
        ("customer", pa.string()),
        ("rank", pa.int32()),
        ("product", pa.string()),
        ("score", pa.float64()),
        ("name", pa.string()),
        ("reason", pa.string()),
    ]
)


class Recommendation(NamedTuple):
    product: str
    score: float
    name: str | None
    reason: str
    times_bought: int
    days_since: int | None  # since the customer last bought it
    number: int  # its row in the catalogue


def as_recommendations(
    ranking: Ranking, histories: Histories, statistics: ProductStatistics, day: int
) -> list[Recommendation]:
    ids, names = statistics.catalogue.values("product"), statistics.catalogue.values("name")
    known = facts(ranking.products, ranking.pairs, histories, statistics, day).tolist()
    return [
        Recommendation(ids[n], score, names[n], reason(*own), own[0], own[2] if own[0] else None, n)
        for n, score, own in zip(
            ranking.products.tolist(), ranking.scores.tolist(), known, strict=True
        )
    ]


def as_batch(
    customers: pa.StringArray,
    ranking: Ranking,
    histories: Histories,
    statistics: ProductStatistics,
    day: int,
) -> pa.RecordBatch:
    if len(customers) == 1 and len(ranking.products):  # Arrow's set-up would outweigh the work
        products, scores, names, why, *_ = zip(
            *as_recommendations(ranking, histories, statistics, day), strict=True
        )
        cells = (
            customers.to_pylist() * len(why),
            range(1, len(why) + 1),
            products,
            scores,
            names,
            why,
        )
        return pa.record_batch(
            list(map(pa.array, cells, RECOMMENDATIONS.types)), schema=RECOMMENDATIONS
        )
    owners, catalogue = owners_of(ranking.starts), statistics.catalogue
    columns = [
        customers.take(owners),
        np.arange(1, len(owners) + 1) - ranking.starts[owners],
        catalogue.ids.take(ranking.products),
        ranking.scores,
        catalogue.table["name"].take(ranking.products).combine_chunks(),
        reasons(facts(ranking.products, ranking.pairs, histories, statistics, day)),
    ]
    return pa.record_batch(columns, schema=RECOMMENDATIONS)


def partner_table(
    together: BoughtTogether, selector: Selector, products: str | int | Iterable[str] | None, k: int
) -> pa.Table:
    """Return product, rank, partner, score and the partner's name, under the selector's rules."""
    if k < 1:
        raise UsageError(f"k is {k}. Ask for 1 or more products.")
    catalogue, numbers = selector.statistics.catalogue, together.subset.products
    if products is not None:
        ids = [products] if isinstance(products, str | int) else products
        numbers = np.array([catalogue.number(p) for p in dict.fromkeys(map(str, ids))], np.int32)
    ranking = selector.select(together.of(numbers), Histories.blank(len(numbers)), 0, k, fill=False)
    owners = owners_of(ranking.starts)
    return pa.table(
        {
            "product": catalogue.ids.take(numbers[owners]),
            "rank": (np.arange(1, len(owners) + 1) - ranking.starts[owners]).astype(np.int32),
            "partner": catalogue.ids.take(ranking.products),
            "score": ranking.scores,
            "name": catalogue.table["name"].take(ranking.products),
        }
    )
