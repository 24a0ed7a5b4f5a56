"""The first stage: blend what several sources propose into one list for each customer."""

from collections.abc import Sequence

import numpy as np

from buyagain.features.family import Candidates
from buyagain.ledger.histories import Histories
from buyagain.numeric.arrays import IntArray
from buyagain.numeric.kernels import kernel
from buyagain.numeric.top_k import Scored


def for_everyone(products: IntArray, histories: Histories) -> Scored:
    """A source that proposes the same products to every customer with a history."""
    return Scored(*_repeated(products, histories.starts), np.zeros(0))


@kernel
def _repeated(products: IntArray, row_starts: IntArray) -> tuple[IntArray, IntArray]:
    starts = np.zeros(len(row_starts), np.int64)
    listed, size = np.empty((len(starts) - 1) * len(products), np.int32), 0
    for customer in range(len(starts) - 1):
        if row_starts[customer + 1] > row_starts[customer]:
            for product in products:
                listed[size] = product
                size += 1
        starts[customer + 1] = size
    return starts, listed[:size]


def blend(
    histories: Histories, sources: Sequence[Scored | Candidates], catalogue_size: int
) -> Candidates:
    """Return the union of the sources, in order of first mention."""
    pairs = histories.pairs
    starts = np.array([source.starts for source in sources])
    products = np.concatenate([source.products for source in sources])
    return Candidates(*_union(starts, products, pairs.starts, pairs.products, catalogue_size))


@kernel
def _union(
    source_starts: IntArray,
    source_products: IntArray,
    pair_starts: IntArray,
    pair_products: IntArray,
    catalogue_size: int,
) -> tuple[IntArray, IntArray, IntArray]:
    """source_starts has a row for each source, whose products lie end to end."""
    listed = -1
    marks = np.zeros(catalogue_size, np.int32)  # else 0, or a past product's pair + 1
    starts, size = np.zeros(len(pair_starts), np.int64), 0
    products, pairs = np.empty_like(source_products), np.empty(len(source_products), np.int64)
    for customer in range(len(starts) - 1):
        for pair in range(pair_starts[customer], pair_starts[customer + 1]):
            marks[pair_products[pair]] = pair + 1
        offset = 0
        for source in range(len(source_starts)):
            for row in range(source_starts[source, customer], source_starts[source, customer + 1]):
                product = source_products[offset + row]
                if marks[product] != listed:
                    products[size], pairs[size] = product, marks[product] - 1
                    marks[product] = listed
                    size += 1
            offset += source_starts[source, -1]
        for pair in range(pair_starts[customer], pair_starts[customer + 1]):
            marks[pair_products[pair]] = 0
        for row in range(starts[customer], size):
            marks[products[row]] = 0
        starts[customer + 1] = size
    return starts, products[:size], pairs[:size]
