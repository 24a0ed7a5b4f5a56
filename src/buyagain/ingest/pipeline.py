"""The steps of one reading: profile every table, clean its chunks, and spool the lines."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain import progress
from buyagain.errors import DataError
from buyagain.ingest.customers.consent import may_hold_refusals
from buyagain.ingest.customers.contacts import (
    has_facts,
    has_only_a_job_title,
    is_list_of_customers,
    note_on_list,
    read_contacts,
)
from buyagain.ingest.formats import ColumnMapping, describe_columns, recognise
from buyagain.ingest.inference import SharedLookups, TableProfile
from buyagain.ingest.lines.cleaning import clean
from buyagain.ingest.lines.latest_values import LatestValues
from buyagain.ingest.lines.overlaps import Overlaps
from buyagain.ingest.options import Options
from buyagain.ingest.parsing.cells import as_cells, drop_unused_values, to_mask
from buyagain.ingest.products.renaming import read_sku_map
from buyagain.ingest.report import Report
from buyagain.ingest.sources.table import RawTable
from buyagain.ledger.calendar import plausible_span
from buyagain.ledger.people import latest_people, latest_values
from buyagain.ledger.records import (
    LINES,
    PEOPLE,
    PRODUCTS,
    Kind,
    day_numbers,
)
from buyagain.ledger.scratch import Scratch, TableLoader
from buyagain.ledger.spool import LineSpool
from buyagain.numeric.arrays import BoolArray
from buyagain.output.frames import as_array

MOSTLY = 0.9


class _ChunkQueue:
    """Chunks between two passes. Each is let go as soon as it has been taken."""

    def __init__(self) -> None:
        self._scratch = Scratch()
        self._chunks: deque[tuple[TableProfile, TableLoader]] = deque()

    def __len__(self) -> int:
        return len(self._chunks)

    def put(self, profile: TableProfile, chunk: pa.Table) -> None:
        self._chunks.append((profile, self._scratch.keep(chunk)))

    def drain(self, label: str) -> Iterator[tuple[TableProfile, pa.Table]]:
        for _ in progress.track(range(len(self._chunks)), label, len(self._chunks)):
            profile, kept = self._chunks.popleft()
            yield profile, kept()
        self._scratch = Scratch()


class ReadPipeline:
    def __init__(self, options: Options) -> None:
        self.report, self.renamed = Report(), read_sku_map(options.sku_map)
        self.attributes = Attributes()
        self._options, self.shared = options, SharedLookups(options)
        self._profiles: list[TableProfile] = []
        self._raw = _ChunkQueue()
        self._cleaned = _ChunkQueue()
        self._days: dict[TableProfile, Counter[int]] = {}
        self._lists: list[pa.Table] = []
        self._skipped: list[tuple[int, DataError]] = []

    @property
    def has_rows(self) -> bool:
        return bool(self._raw)

    def add_contacts(self, contacts: pa.Table) -> None:
        self._lists.append(contacts)

    def profile(self, table: RawTable, mapping: ColumnMapping | None = None) -> None:
        mapping = mapping or recognise(table.names, self._options)
        if mapping.missing or mapping.not_found or has_only_a_job_title(table, mapping):
            self._skip(table, mapping)
            return
        profile, lines = TableProfile(table, mapping, self._options, self.shared), 0
        self._profiles.append(profile)
        if table.encoding == "cp1252" and not self._options.encoding:
            self.report.notes.append(
                f"Read {table.label} as Windows-1252. If names look wrong, add --encoding."
            )
        self.report.sources.append(profile.report)
        for cells in profile.chunks(table):
            self._raw.put(profile, pa.table(cells))
            lines += len(cells["row"])
            if not table.fetched_on:  # a connector knows better how far it has come
                progress.report(f"Reading {table.label}", lines, max(table.rows, lines + 1))
        progress.report(f"Reading {table.label}", lines, lines)

    def _skip(self, table: RawTable, mapping: ColumnMapping) -> None:
        """Deal with a table that does not hold orders, unless it was plainly meant to."""
        roles, error = mapping.positions.keys(), mapping.error(table)
        nearly_orders = len(mapping.missing) <= 1 and "quantity" in roles
        is_list = is_list_of_customers(table, mapping)
        if is_list and (contacts := self._as_list(table, mapping)) is not None:
            self.report.notes.append(note_on_list(table, mapping, self._options, contacts))
        elif not table.optional or nearly_orders:
            raise error
        elif may_hold_refusals(table) and "product" not in roles:
            raise DataError(
                f"{table.label} may say who has unsubscribed, but is no list with one row a person "
                "and a column 'email' or 'customer'. Mend it, or move it. "
                + describe_columns(table)
            )
        elif any(table.names):
            lacking = " or ".join(mapping.missing or mapping.not_found)
            self.report.notes.append(f"Skipped {table.label}: it has no {lacking} column.")
        self._skipped.append((len(roles), error))

    def _as_list(self, table: RawTable, mapping: ColumnMapping) -> pa.Table | None:
        """Take a table as a list of customers, unless it is more likely orders under odd names."""
        contacts, roles = read_contacts(table, mapping, self._options), mapping.positions.keys()
        tells = has_facts(table, mapping, self._options) or len(contacts["subscribed"].drop_null())
        if not tells and (mapping.not_found or roles & {"amount", "price"}):
            return None
        is_doubtful = not tells or "order" in roles or "product" not in mapping.missing
        if is_doubtful and len(contacts["person"].unique()) <= MOSTLY * len(contacts):
            return None
        if tells or len(contacts := contacts.filter(pc.field("person") != pc.field("email"))):
            self._lists.append(contacts)
        return contacts

    def clean(self) -> None:
        if not self._profiles and not self._lists:
            if self._skipped:
                raise max(self._skipped, key=lambda passed: passed[0])[1]
            raise DataError("Found no CSV, Parquet, JSON Lines or workbook files to read.")
        self.shared.decide(self.report.sources)
        for profile, raw in self._raw.drain("Cleaning orders"):
            lines = clean(as_cells(raw), profile, self.renamed)
            if len(lines):
                self._days.setdefault(profile, Counter()).update(lines_per_day(lines))
                self._cleaned.put(profile, lines)
        for profile in self._profiles:
            if not profile.fetched_on:  # a shop cannot be asked for a better export
                profile.report.refuse_if_unreadable()

    def spool(self) -> LineSpool:
        """Drop date outliers, note how far each source reaches, and keep one copy of each order."""
        spans, spool = SourceSpans(self._days), LineSpool()
        for profile, lines in self._cleaned.drain("Sorting orders"):
            if len(lines := self.attributes.take_in(lines, profile, spans)):
                spool.add(lines)
        if self._profiles and not len(spool) and not self._lists:
            raise self.report.no_orders()
        return spans.overlaps.resolved(spool)

    def contacts(self) -> pa.Table:
        return self.shared.customers.under_joined_ids(self._lists)


class Attributes:
    """What the lines say of people and products. Spark keeps one for each partition."""

    def __init__(self) -> None:
        self.products = LatestValues(PRODUCTS, partial(latest_values, keys=["product"]))
        self.people = LatestValues(PEOPLE, latest_people)

    def take_in(self, lines: pa.Table, profile: TableProfile, spans: "SourceSpans") -> pa.Table:
        """Count cleaned lines and note their attributes. Return them as a ledger takes them."""
        if not len(lines := spans.without_outliers(lines, profile)):
            return lines
        _count_kept(lines, profile)
        self.people.add(spans.overlaps.with_recency(lines, profile))
        self.products.add(_sales_among(lines))
        return spans.overlaps.marked(_ledger_columns(lines, profile), profile, _fresh(lines))


class SourceSpans:
    """What only all sources together show: which dates are outliers, and which copy is newer."""

    def __init__(self, lines_by_day: Mapping[TableProfile, Counter[int]]) -> None:
        every_day = sum(lines_by_day.values(), Counter[int]())
        days, counts = np.array(sorted(every_day.items()), np.int64).reshape(-1, 2).T
        self.first, self.last = plausible_span(days, counts)
        spans = {
            profile: (min(inside), max([*inside, *filter(None, [profile.fetched_on])]))
            for profile, own in lines_by_day.items()
            if (inside := [day for day in own if self.first <= day <= self.last])
        }
        self.overlaps = Overlaps(spans)

    def without_outliers(self, lines: pa.Table, profile: TableProfile) -> pa.Table:
        days = day_numbers(lines["date"])
        outlier = (days < self.first) | (days > self.last)
        if not outlier.any():
            return lines
        shown = lines["date"].cast(pa.string())
        profile.report.drop("stray date", outlier & _fresh(lines), lines["row"], shown)
        return lines.filter(~outlier)


def _sales_among(lines: pa.Table) -> pa.Table:
    return (
        lines.filter(pc.field("kind") == Kind.SALE.value) if "kind" in lines.schema.names else lines
    )


def _count_kept(lines: pa.Table, profile: TableProfile) -> None:
    fresh = _fresh(lines)
    returns = 0
    if "kind" in lines.column_names:
        returns = int((fresh & (np.asarray(as_array(lines["kind"])) == Kind.RETURN)).sum())
    profile.report.returns += returns
    profile.report.kept += int(np.count_nonzero(fresh)) - returns


def _fresh(lines: pa.Table) -> BoolArray:
    """Mark the lines that the report has not yet accounted for."""
    if "counted" in lines.column_names:
        return ~to_mask(as_array(lines["counted"]))
    return np.ones(len(lines), bool)


def lines_per_day(lines: pa.Table) -> dict[int, int]:
    """Count whole runs of one day, since an order's lines stand together. There must be some.

    Outliers are not yet dropped, so the days may lie too far apart for np.bincount.
    """
    days = day_numbers(lines["date"])
    ends = np.append(np.flatnonzero(days[:-1] != days[1:]), len(days) - 1)
    runs = pa.table({"day": days[ends], "lines": np.diff(ends, prepend=-1)})
    counts = runs.group_by("day", use_threads=False).aggregate([("lines", "sum")]).to_pydict()
    return dict(zip(counts["day"], counts["lines_sum"], strict=True))


def _ledger_columns(lines: pa.Table, profile: TableProfile) -> pa.Table:
    columns = as_cells(lines.select([name for name in LINES.names if name in lines.column_names]))
    for name in ("customer", "product"):
        # The ids of dropped lines must not reach the model.
        ids = drop_unused_values(columns[name]) if profile.report.dropped else columns[name]
        # The spool keeps the dictionary, and one not copied would keep its whole chunk mapped.
        own = pa.concat_arrays([ids.dictionary])
        columns[name] = pa.DictionaryArray.from_arrays(ids.indices, own, safe=False)
    return pa.table(columns)
