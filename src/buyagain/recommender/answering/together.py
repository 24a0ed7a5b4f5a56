"""Lists of the products that are bought in one basket with a product."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from buyagain.errors import UsageError
from buyagain.ledger.histories import Histories
from buyagain.numeric.arrays import owners_of
from buyagain.ranking.selection import Selector
from buyagain.similarity.cooccurrence import BoughtTogether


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
