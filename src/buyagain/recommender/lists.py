"""Rankings as users see them: with ids, names, and a reason that can be checked."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from buyagain.arrays import FloatArray, IntArray, kernel, owners_of
from buyagain.orders.histories import Histories
from buyagain.ranking.selection import Ranking
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.sums import COUNTED, COUNTED_DAYS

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
FACT_BITS = 21


class Recommendation(NamedTuple):
    product: str
    score: float
    name: str | None
    reason: str
    times_bought: int
    days_since: int | None  # since the customer last bought it
    number: int  # its row in the catalogue


def _days(count: int) -> str:
    return "day" if count == 1 else f"{count} days"


@lru_cache(1 << 16)
def reason(times: int, every: int, since: int) -> str:
    """Word the facts from `facts`."""
    if not times:
        sold = "once" if every == 1 else f"{every:,} times"
        return f"new to this customer, bought {sold} in the shop's last {COUNTED_DAYS} days"
    ago = {0: "today", 1: "1 day ago"}.get(since, f"{since} days ago")
    if times == 1:
        return f"bought once, {ago}"
    return f"bought {times} times, about every {_days(every)}, last {ago}"


def facts(
    ranking: Ranking, histories: Histories, statistics: ProductStatistics, day: int
) -> IntArray:
    """Return times bought, mean interval and days since, a row for each product listed.

    For a product new to the customer, the middle one is its recent sales.
    """
    pairs, sold = histories.pairs, statistics.column(COUNTED)
    return _facts(ranking.products, ranking.pairs, pairs.counts, pairs.first, pairs.last, sold, day)


@kernel
def _facts(
    products: IntArray,
    pairs: IntArray,
    counts: IntArray,
    first: IntArray,
    last: IntArray,
    sold: FloatArray,
    day: int,
) -> IntArray:
    found = np.zeros((len(pairs), 3), np.int64)
    for row, pair in enumerate(pairs):
        if pair < 0:
            found[row, 1] = sold[products[row]]
        else:
            found[row, 0], found[row, 2] = counts[pair], day - last[pair]
            found[row, 1] = (last[pair] - first[pair]) / max(counts[pair] - 1, 1) + 0.5
    return found


def as_recommendations(
    ranking: Ranking, histories: Histories, statistics: ProductStatistics, day: int
) -> list[Recommendation]:
    ids, names = statistics.catalogue.values("product"), statistics.catalogue.values("name")
    known = facts(ranking, histories, statistics, day).tolist()
    return [
        Recommendation(ids[n], score, names[n], reason(*own), own[0], own[2] if own[0] else None, n)
        for n, score, own in zip(
            ranking.products.tolist(), ranking.scores.tolist(), known, strict=True
        )
    ]


def reasons(known: IntArray) -> pa.StringArray:
    """Word many rows of facts, each distinct row once."""
    packed = pa.array((known[:, 1] << 2 * FACT_BITS) | (known[:, 0] << FACT_BITS) | known[:, 2])
    distinct, low = packed.dictionary_encode(), (1 << FACT_BITS) - 1
    keys = distinct.dictionary.to_numpy().view(np.uint64)
    parts = (
        ((keys >> FACT_BITS) & low).tolist(),
        (keys >> 2 * FACT_BITS).tolist(),
        (keys & low).tolist(),
    )
    return pa.array(list(map(reason, *parts)), pa.string()).take(distinct.indices)


def as_batch(
    customers: pa.StringArray,
    ranking: Ranking,
    histories: Histories,
    statistics: ProductStatistics,
    day: int,
) -> pa.RecordBatch:
    owners, catalogue = owners_of(ranking.starts), statistics.catalogue
    columns = [
        customers.take(owners),
        np.arange(1, len(owners) + 1) - ranking.starts[owners],
        catalogue.ids.take(ranking.products),
        ranking.scores,
        catalogue.table["name"].take(ranking.products).combine_chunks(),
        reasons(facts(ranking, histories, statistics, day)),
    ]
    return pa.record_batch(columns, schema=RECOMMENDATIONS)
