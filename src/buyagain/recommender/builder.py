"""Taking orders into a ledger: what `fit`, `update`, `forget` and `evaluate` all begin with."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.days import to_date
from buyagain.errors import DataError
from buyagain.ledger.catalogue import Catalogue, ProductSubset
from buyagain.ledger.ledger import Ledger
from buyagain.ledger.netting import merge_people
from buyagain.ledger.spool import LineSpool
from buyagain.recommender.lookup import ForgottenIds, read_events
from buyagain.settings import Settings
from buyagain.statistics.training_data import TrainingData
from buyagain.storage.parts import parts_within
from buyagain.storage.version import Contents

if TYPE_CHECKING:
    from buyagain.ingest import Orders
    from buyagain.state.store import State


def read(sources: Any, options: Mapping[str, Any]) -> "Orders":
    from buyagain.ingest import read_orders

    return read_orders(*(sources if isinstance(sources, list | tuple) else [sources]), **options)


def check_cutoff(until: int | None, first_day: int) -> None:
    if until is not None and until <= first_day:
        raise DataError(
            f"No orders to learn from before the cutoff {to_date(until)}: the first is on "
            f"{to_date(first_day)}. Choose a later cutoff or supply older orders."
        )


def ever_sold(ordered: pa.Array, events: LineSpool, renamed: Mapping[str, str]) -> pa.Array:
    """Return the products that the catalogue must hold."""
    if not len(events) and not renamed:
        return ordered
    more = events.ids("product"), pa.array(renamed.values(), pa.string())
    return pc.unique(pa.concat_arrays([ordered, *more]))


@dataclass
class LedgerBuilder:
    ledger: Ledger
    catalogue: Catalogue
    event_watermark: str

    @classmethod
    def of(
        cls,
        orders: "Orders | None",
        products: Any = None,
        state: "State | None" = None,
        until: int | None = None,
        old: Contents | None = None,
        without: Collection[str] = (),
        reading: Mapping[str, Any] | None = None,
    ) -> "LedgerBuilder":
        """Add orders and live events from before `until` to an old ledger or a new one."""
        lines = LineSpool() if orders is None else orders.lines
        if len(lines):
            check_cutoff(until, lines.first_day)
        if products is not None:
            from buyagain.ingest import read_catalogue

            products = read_catalogue(products, **(reading or {}))
        events, ledger = read_events(state, until), old.ledger if old else Ledger()
        renamed = {} if orders is None else orders.renamed
        catalogue = Catalogue.of(
            ever_sold(lines.ids("product"), events.lines, renamed),
            products,
            old.statistics.catalogue.table if old else None,
            None if orders is None else orders.products,
        )
        people = events.people if orders is None else orders.people
        if orders is not None and len(events.people):
            people = merge_people(people, events.people)
        gone = [*without, *ForgottenIds.of(state).among(lines.ids("customer"), ledger)]
        ledger = ledger.extended(
            lines,
            people,
            catalogue,
            events=events.lines,
            until=until,
            without=gone,
            renamed=renamed,
        )
        return cls(ledger, catalogue, events.watermark or (old.event_watermark if old else ""))

    def training_data(self, settings: Settings, earliest: int | None = None) -> TrainingData:
        """Return the training data up to the day after the newest order."""
        day = self.ledger.last_day + 1
        return TrainingData(self.ledger, self.catalogue, max(day, earliest or day), settings)

    def renewed(self, old: Contents) -> Contents:
        """Return the old fitted parts with this ledger and its sums."""
        data = self.training_data(old.statistics.settings, old.statistics.day)
        models, timing, together = copy.deepcopy((old.models, old.timing, old.together))
        numbers = pc.index_in(old.statistics.catalogue.ids, self.catalogue.ids).to_numpy()
        parts = {id(part): part for part in parts_within([*models.values(), timing, together])}
        for part in parts.values():
            if isinstance(part, ProductSubset):
                moved = ProductSubset.of(numbers[part.products], len(self.catalogue))
                part.products, part.rows = moved.products, moved.rows
        return replace(
            old,
            ledger=self.ledger,
            statistics=data.statistics(),
            models=models,
            timing=timing,
            together=together,
            event_watermark=self.event_watermark,
        )
