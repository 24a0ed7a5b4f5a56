"""What may be listed. Python, the command line and HTTP all go through these rules."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import UsageError
from buyagain.ledger.catalogue import Catalogue
from buyagain.numeric.arrays import BoolArray
from buyagain.statistics.availability import on_sale
from buyagain.statistics.products import ProductStatistics

ID_SETS = ("unavailable", "available", "exclude", "categories", "exclude_categories")


@dataclass(frozen=True)
class Rules:
    """Rules apply before the cut to k, so the next best products move up.

    Equal rules share their working, so a service pays for a long stock list once.
    """

    unavailable: Collection[str] = frozenset()
    # Back in stock, although the catalogue or its sales say otherwise.
    available: Collection[str] = frozenset()
    exclude: Collection[str] = frozenset()
    # If given, only these categories.
    categories: Collection[str] = frozenset()
    exclude_categories: Collection[str] = frozenset()
    per_category: int | None = None
    # Each customer's "don't show this again".
    hidden: Mapping[str, Collection[str]] = field(default_factory=dict, compare=False)
    # Lets mode `again` show what the customer bought on the day itself.
    include_today: bool = False

    def __post_init__(self) -> None:
        for name in ID_SETS:
            value: Any = getattr(self, name)
            if not isinstance(value, frozenset):
                values = [value] if isinstance(value, str) else value
                object.__setattr__(self, name, frozenset(map(str, values)))
        if self.per_category is not None and self.per_category < 1:
            raise UsageError(f"The cap per category is {self.per_category}. Give 1 or more.")

    def allowed(self, statistics: ProductStatistics) -> BoolArray:
        """Mark the products that anyone may be shown."""
        catalogue, allowed = statistics.catalogue, statistics.derived(on_sale).copy()
        allowed[catalogue.known(self.available)] = True
        allowed[catalogue.known(self.unavailable)] = False
        allowed[catalogue.known(self.exclude)] = False
        if self.categories:
            allowed &= _in_categories(catalogue, self.categories)
        if self.exclude_categories:
            allowed &= ~_in_categories(catalogue, self.exclude_categories)
        return allowed


def _in_categories(catalogue: Catalogue, names: Collection[str]) -> BoolArray:
    wanted = pc.utf8_lower(pa.array(names, pa.string()))
    return np.asarray(pc.is_in(pc.utf8_lower(catalogue.table["category"]), wanted))


NO_RULES = Rules()
