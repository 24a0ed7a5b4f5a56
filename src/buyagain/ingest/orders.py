"""Read any number of sources into one set of order lines."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from buyagain.errors import UsageError
from buyagain.ingest.connectors import is_shop
from buyagain.ingest.formats import known_names
from buyagain.ingest.lines.joins import with_joined_orders
from buyagain.ingest.options import Options
from buyagain.ingest.pipeline import ReadPipeline
from buyagain.ingest.report import Report
from buyagain.ingest.sources import flatten_sources, open_tables
from buyagain.ingest.summary import OrderSummary
from buyagain.ledger import netting
from buyagain.ledger.ids import shard_count
from buyagain.ledger.ledger import NewRecords
from buyagain.ledger.records import PURCHASES
from buyagain.numeric.parallel import thread_map
from buyagain.output.frames import FrameKind, as_frame, kind_of
from buyagain.progress import track


@dataclass
class Orders(NewRecords):
    """Cleaned order lines, with each order once. Returns are lines of their own."""

    report: Report = field(default_factory=Report)
    frame_kind: FrameKind | None = None

    def purchases(self, kind: FrameKind | None = None) -> Any:
        """Return what was bought and kept: customer, product, date and quantity, a row a day.

        The result is the kind of frame that was read, and an Arrow table if files were.
        """
        table = pa.concat_tables(shard.cast(PURCHASES) for shard in self.purchases_by_shard())
        order = [(name, "ascending") for name in ("customer", "product", "date")]
        return as_frame(table.sort_by(order), kind or self.frame_kind)

    def purchases_by_shard(self, amounts: bool = False) -> Iterator[pa.Table]:
        """Yield the purchases in bounded memory, each table sorted and with whole customers."""
        count = shard_count(len(self.lines))
        shards = thread_map(
            lambda at: netting.purchases(self.lines.shard(at, count), amounts), range(count)
        )
        return track(shards, "Adding up purchases", count)

    def summary(self) -> OrderSummary:
        """Count purchases, repeats, customers and products, as `inspect` shows them."""
        summary = OrderSummary()
        for purchases in self.purchases_by_shard():
            summary.add(purchases)
        return summary


def read_orders(*sources: Any, **options: Any) -> Orders:
    """Read orders from files, folders, globs, shops' or databases' URLs, or frames.

    The options are the fields of `Options`, such as `customer_column`, `day_first` and `timezone`.
    """
    given = flatten_sources(sources)
    if len(given) == 1 and isinstance(given[0], Orders):
        return given[0]
    if not given:
        raise UsageError("No orders were given. Name a file, a folder, a database or a frame.")
    reading = ReadPipeline(settings := Options.of(options))
    shops, files = list(filter(is_shop, given)), [one for one in given if not is_shop(one)]
    with closing(open_tables(files, known_names(settings), settings)) as tables:
        for table in with_joined_orders(tables, settings):
            reading.profile(table)
    catalogue, deleted = None, list[int]()
    if shops:
        from buyagain.ingest.connectors.pull import pull

        catalogue, deleted = pull(shops, reading, settings)
    reading.clean()
    lines = reading.spool()
    products, people = reading.attributes.products.table(), reading.attributes.people.table()
    contacts, persistent = reading.contacts(), settings.persistent(reading.renamed)
    return Orders(
        lines, products, people, contacts, persistent,
        joined=reading.shared.customers.joined, catalogue=catalogue, deleted=deleted,
        report=reading.report, frame_kind=kind_of(given[0]),
    )  # fmt: skip
