"""Which products can stand in for one another."""

import numpy as np
import pyarrow.compute as pc

from buyagain.arrays import IntArray
from buyagain.ledger.ids import sorted_codes
from buyagain.statistics.products import ProductStatistics

_UNITS = "mg|g|gr|kg|ml|cl|l|oz|fl oz|lbs?|ct|count|pk|pack|pcs|pods|capsules|tablets|rolls|bags"
_SIZE = (
    rf"\b(?:(?:\d+ ?x ?)?\d+(?:[.,]\d+)?[ -]?(?:{_UNITS})|pack of \d+|small|medium|large|regular)\b"
)


def needs_of(statistics: ProductStatistics) -> IntArray:
    """Number each product's need, or -1: its category, or else its name without the size."""
    catalogue = statistics.catalogue
    needs = catalogue.categories.astype(np.int32)
    unplaced = np.flatnonzero((needs < 0) & catalogue.table["name"].is_valid().to_numpy())
    if len(unplaced):
        names = pc.utf8_lower(catalogue.table["name"].take(unplaced))
        stems = pc.replace_substring_regex(names, rf"{_SIZE}|[^\pL\pN]", "")
        named = pc.not_equal(stems, "").to_numpy()
        needs[unplaced[named]] = needs.max() + 1 + sorted_codes(stems)[0][named]
    return needs
