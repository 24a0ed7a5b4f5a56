"""Taking records into a ledger: what `fit`, `update`, `forget` and `evaluate` all begin with."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.days import WEEK, to_date, to_day
from buyagain.errors import DataError
from buyagain.ledger.attributes import only_attributes
from buyagain.ledger.building import Built, ShardBuilder, ShardRecords, renamed_products
from buyagain.ledger.catalogue import Catalogue, ProductSubset
from buyagain.ledger.histories import LONG_AGO
from buyagain.ledger.ids import shard_count
from buyagain.ledger.ledger import Ledger, NewRecords, build_shards
from buyagain.ledger.scratch import TableLoader
from buyagain.ledger.shard import Shard
from buyagain.models.base import Model
from buyagain.progress import log
from buyagain.recommender.events import Events, read_events
from buyagain.recommender.lifecycle.people import all_contacts, current_erasures
from buyagain.settings import Mode, Settings
from buyagain.statistics.training_data import TrainingData
from buyagain.storage.parts import parts_within
from buyagain.storage.version import Contents

if TYPE_CHECKING:
    from buyagain.ingest import Orders
    from buyagain.state.store import State


def read(sources: Any, options: Mapping[str, Any]) -> "Orders":
    from buyagain.ingest import read_orders

    return read_orders(*(sources if isinstance(sources, list | tuple) else [sources]), **options)


def reading_options(old: Contents | None, options: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the options with which to read more orders as a model's first were read."""
    if old is None:
        return dict(options or {})
    known = {
        "known_products": old.statistics.catalogue.table,
        "known_customers": old.ledger.addresses,
        "features": old.statistics.settings.features,
    }
    return {**known, **old.reading, **(options or {})}


def read_changes(old: Contents, orders: Any, options: Mapping[str, Any] | None) -> "Orders | None":
    """Read the orders for an update: those given, or else what its shops have changed."""
    if orders is None and not old.sources:
        return None
    changes = reading_options(old, options) | {"changes_only": True}
    return read(list(old.sources) if orders is None else orders, changes)


@dataclass
class LedgerBuilder:
    """All that goes into a new ledger. Another engine builds the shards, and calls `finish`."""

    old: Ledger
    events: Events
    new: NewRecords
    catalogue: Catalogue
    contacts: pa.Table
    shards: ShardBuilder
    reading: dict[str, Any]  # the options that later orders must share
    until: int | None
    state: "State | None"

    @classmethod
    def of(
        cls,
        orders: NewRecords | None,
        products: Any = None,
        state: "State | None" = None,
        until: int | None = None,
        old: Contents | None = None,
        without: Collection[str] = (),
        reading: Mapping[str, Any] | None = None,
    ) -> Self:
        """Add the orders before `until`, and the live events, to an old ledger or a new one."""
        new, ledger = orders or NewRecords(), old.ledger if old else Ledger()
        options = _persistent_options(old, new, reading or {})
        renamed = options.get("sku_map", {})
        if isinstance(products, Catalogue):
            products = products.table
        elif products is not None:
            from buyagain.ingest import read_catalogue

            products = read_catalogue(products, **{**(reading or {}), "sku_map": renamed})
        events = read_events(state, old.event_watermark if old else "")
        known = old.statistics.catalogue.table if old else None
        sold = _under_current_skus([new.sold, events.lines.ids("product")], renamed)
        described = [known, new.products, events.products]
        described = [*_as_listed(new.catalogue, sold, known), *described]
        catalogue = Catalogue.of(sold, products, *described, *_successors(known, renamed))

        forgotten = current_erasures(state, new).including(without)
        contacts = all_contacts(ledger, new, forgotten, state)
        if reading and "features" in reading:
            contacts = only_attributes(contacts, reading["features"])
        count = max(
            len(ledger), shard_count(ledger.line_count + new.line_count + len(events.lines))
        )
        cutoff = _cutoff(until, ledger, new)
        if until is not None and "sources" in options:  # the next update asks for everything
            options["sources"] = {url: {} for url in options["sources"]}
        shards = ShardBuilder(
            catalogue.ids, count, renamed, forgotten, cutoff, ledger.last_day, new.deleted
        )
        return cls(ledger, events, new, catalogue, contacts, shards, options, until, state)

    @cached_property
    def ledger(self) -> Ledger:
        old, events, new, count = self.old, self.events, self.new, self.shards.count

        def unmerged(index: int) -> ShardRecords:
            return self.shards.unmerged(*(own.records(index, count) for own in (old, events, new)))

        may_move = len(events.lines) > 0 or (len(old) > 0 and new.lines.has_order_ids)
        return self.finish(*build_shards(self.shards, unmerged, self.contacts, may_move))

    def finish(self, shards: Sequence[Shard | TableLoader], built: Sequence[Built]) -> Ledger:
        forgotten, contacts = self.shards.forgotten, self.contacts
        # An id that turned up with a forgotten address stays out, with the address or without.
        found = {
            id: why for one in built for id, why in one.forgotten.items() if id not in forgotten
        }
        if found and self.state:
            from buyagain.state import erasures

            erasures.extend(self.state, found)
            contacts = contacts.filter(~forgotten.including(found).among(contacts))
        contacts = contacts.drop_columns(
            [name for name in ["has_moved"] if name in contacts.column_names]
        )
        self.ledger = Ledger.of(shards, built, contacts, self.until, self.old.last_day)
        newest = max((day for one in built for day in one.purchases), default=LONG_AGO)
        if self.until is None and newest > self.ledger.last_day + 1:
            log.warning(
                "Orders dated up to %s lie far beyond the rest, so the model's newest order "
                "remains that of %s. If their date is wrong, correct it in the next export.",
                to_date(newest), to_date(self.ledger.last_day),
            )  # fmt: skip
        return self.ledger

    def training_data(self, settings: Settings) -> TrainingData:
        """Return the training data up to the day after the newest purchase."""
        return TrainingData(self.ledger, self.catalogue, self.ledger.last_day + 1, settings)

    def renewed(self, old: Contents) -> Contents:
        """Return the old fitted parts with this ledger and its sums."""
        data = self.training_data(old.statistics.settings)
        if self.ledger.last_day == LONG_AGO:
            data = replace(data, day=old.statistics.day)
        models, timing, together = copy.deepcopy((old.models, old.timing, old.together))
        numbers = pc.index_in(old.statistics.catalogue.ids, self.catalogue.ids).to_numpy()
        parts = {id(part): part for part in parts_within([*models.values(), timing, together])}
        for part in parts.values():
            if isinstance(part, ProductSubset):
                moved = ProductSubset.of(numbers[part.products], len(self.catalogue))
                part.products, part.rows = moved.products, moved.rows
        if len(numbers) < len(self.catalogue):
            _refit_plugins(models, data)
        return replace(
            old,
            ledger=self.ledger,
            statistics=data.statistics(),
            models=models,
            timing=timing,
            together=together,
            reading=self.reading,
            event_watermark=self.events.watermark,
        )


def _refit_plugins(models: dict[Mode, Model], data: TrainingData) -> None:
    """New products shift the numbers, which another package's fitted parts may go by."""
    refitted: dict[int, Model] = {}
    for mode, model in list(models.items()):
        if model.is_plugin and id(model) not in refitted:
            refitted[id(model)] = replace(model)
            refitted[id(model)].fit(data, mode)
        models[mode] = refitted.get(id(model), model)


def _persistent_options(
    old: Contents | None, new: NewRecords, reading: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the stored options with the new ones. SKU maps add up."""
    options = {**(old.reading if old else {}), **new.persistent_options}
    added = new.persistent_options.get("sku_map") or reading.get("sku_map")
    if added is not None:
        from buyagain.ingest.products.renaming import read_sku_map

        latest, earlier = read_sku_map(added), old.renamed if old else {}
        # A new map may take a renaming back.
        kept = {sku: to for sku, to in earlier.items() if sku not in latest.values()}
        options["sku_map"] = read_sku_map(kept | latest)
    return options


def _under_current_skus(sold: list[pa.Array], renamed: Mapping[str, str]) -> pa.Array:
    if not renamed and not len(sold[1]):
        return sold[0]
    ids = pc.unique(pa.concat_arrays([*sold, pa.array(renamed.values(), pa.string())]))
    return ids.filter(pc.invert(pc.is_in(ids, pa.array(renamed.keys(), pa.string()))))


def _as_listed(listed: pa.Table | None, sold: pa.Array, known: pa.Table | None) -> list[pa.Table]:
    """Return a connected shop's catalogue, and a table by which all else is off sale."""
    if listed is None:
        return []
    ids = Catalogue.of(sold, known).ids
    return [listed, pa.table({"product": ids, "available": pa.repeat(False, len(ids))})]


def _successors(known: pa.Table | None, renamed: Mapping[str, str]) -> list[pa.Table]:
    """A renamed product's name and category serve its successor, until that has its own."""
    if known is None or not renamed:
        return []
    return [renamed_products(known.select(["product", "name", "category"]), renamed)]


def _cutoff(until: int | None, ledger: Ledger, new: NewRecords) -> int | None:
    """Return the first day whose new orders are left out."""
    if not new.line_count:
        return until
    (first, last), today = new.span, to_day(date.today())
    if until is not None and until <= first:
        raise DataError(
            f"No orders to learn from before the cutoff {to_date(until)}: the first is on "
            f"{to_date(first)}. Choose a later cutoff or supply older orders."
        )
    # Orders that go on from the ledger's show a slow clock, and not a wrong date.
    if until is None and LONG_AGO < ledger.last_day <= today and first > today + WEEK:
        log.warning(
            "Left out orders dated in the future, up to %s. Correct their date.", to_date(last)
        )
        return today + WEEK + 1
    return until
