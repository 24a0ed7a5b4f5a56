"""The passes of one reading: survey every table, clean its chunks, and spool the lines."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain import progress
from buyagain.arrays import BoolArray
from buyagain.days import to_date
from buyagain.errors import DataError
from buyagain.frames import whole
from buyagain.orders.lines import LINES, PEOPLE, PRODUCTS, Kind, day_numbers
from buyagain.orders.reading.carrying import as_cells
from buyagain.orders.reading.cells import compacted, mask
from buyagain.orders.reading.cleaning import clean
from buyagain.orders.reading.facts import Facts
from buyagain.orders.reading.formats import Layout, recognise
from buyagain.orders.reading.options import Options
from buyagain.orders.reading.overlaps import Overlaps
from buyagain.orders.reading.parties import customers, personal_facts, whole_ids
from buyagain.orders.reading.renaming import read_sku_map
from buyagain.orders.reading.report import Report
from buyagain.orders.reading.sources.table import RawTable
from buyagain.orders.reading.strays import believable_span
from buyagain.orders.reading.survey import Shared, Survey
from buyagain.orders.scratch import Kept, Scratch
from buyagain.orders.spool import LineSpool


class _Waiting:
    """Chunks between two passes. Each is let go as soon as it has been taken."""

    def __init__(self) -> None:
        self._scratch = Scratch()
        self._chunks: deque[tuple[Survey, Kept]] = deque()

    def put(self, survey: Survey, chunk: pa.Table) -> None:
        self._chunks.append((survey, self._scratch.keep(chunk)))

    def drain(self, label: str) -> Iterator[tuple[Survey, pa.Table]]:
        for _ in progress.track(range(len(self._chunks)), label, len(self._chunks)):
            survey, kept = self._chunks.popleft()
            yield survey, kept()
        self._scratch = Scratch()


class Reading:
    def __init__(self, options: Options) -> None:
        self.report, self.renamed = Report(), read_sku_map(options.sku_map)
        self.products, self.people = Facts(PRODUCTS), Facts(PEOPLE)
        self._options, self._shared = options, Shared.knowing(options.known_products)
        self._surveys: list[Survey] = []
        self._raw = _Waiting()
        self._cleaned = _Waiting()
        self._days: dict[Survey, Counter[int]] = {}
        self._listed_people: list[pa.Table] = []
        self._passed_over: list[tuple[int, DataError]] = []

    def survey(self, table: RawTable) -> None:
        layout = recognise(table.names, self._options)
        if layout.missing or layout.unmet:
            self._pass_over(table, layout)
            return
        survey, lines = Survey(table, layout, self._options, self._shared), 0
        self._surveys.append(survey)
        if table.encoding == "cp1252" and not self._options.encoding:
            self.report.notes.append(
                f"Read {table.label} as Windows-1252. If names look wrong, add --encoding."
            )
        self.report.sources.append(survey.report)
        for cells in survey.chunks(table):
            self._raw.put(survey, pa.table(cells))
            lines += len(cells["row"])
            progress.report(f"Reading {table.label}", lines, max(table.rows, lines + 1))
        progress.report(f"Reading {table.label}", lines, lines)

    def _pass_over(self, table: RawTable, layout: Layout) -> None:
        """Deal with a table that does not hold orders, unless it was plainly meant to."""
        roles, complaint = layout.places.keys(), layout.complaint(table)
        of_people = layout.missing == ["product", "date"] and roles & {"age", "gender", "consent"}
        nearly_orders = len(layout.missing) <= 1 and "quantity" in roles
        if of_people:
            self._listed_people += _people_in(table, Survey(table, layout, self._options, Shared()))
            self.report.notes.append(f"Read {table.label} as a list of customers.")
        elif not table.incidental or nearly_orders:
            raise complaint
        elif any(table.names):
            lacking = " or ".join(layout.missing or layout.unmet)
            self.report.notes.append(f"Skipped {table.label}: it has no {lacking} column.")
        self._passed_over.append((len(roles), complaint))

    def clean(self) -> None:
        if not self._surveys:
            if self._passed_over:
                raise max(self._passed_over, key=lambda passed: passed[0])[1]
            raise DataError("Found no CSV, Parquet, JSON Lines or workbook files to read.")
        for survey, raw in self._raw.drain("Cleaning orders"):
            lines = clean(as_cells(raw), survey, self.renamed)
            if len(lines):
                self._days.setdefault(survey, Counter()).update(lines_per_day(lines))
                self._cleaned.put(survey, lines)
        for survey in self._surveys:
            survey.report.refuse_if_unreadable()

    def spool(self) -> LineSpool:
        """Drop stray dates, note how far each source reaches, and keep one copy of each order."""
        reach, spool = Reach(self._days), LineSpool()
        for survey, lines in self._cleaned.drain("Sorting orders"):
            if len(lines := reach.believed(lines, survey)):
                count_kept(lines, survey)
                self.people.add(lines)
                self.products.add(sales_among(lines))
                spool.add(reach.for_ledger(lines, survey))
        if not len(spool):
            reasons = f": {self.report.reasons()}" if self.report.dropped else ""
            labels = ", ".join(source.label for source in self.report.sources[:3])
            raise DataError(f"No orders were found in {labels}{reasons}. Check the export.")
        for people in self._listed_people:
            # A list of customers is taken to be newer than their orders.
            buyers = people.filter(pc.is_in(people["customer"], spool.ids("customer")))
            as_of = pa.repeat(to_date(reach.last + 1), len(buyers))
            self.people.add(buyers.append_column("date", as_of))
        return reach.overlaps.resolved(spool)


class Reach:
    """What only all sources together show: which dates to believe, and which copy is newer."""

    def __init__(self, lines_by_day: Mapping[Survey, Counter[int]]) -> None:
        every_day = sum(lines_by_day.values(), Counter[int]())
        days, counts = np.array(sorted(every_day.items()), np.int64).reshape(-1, 2).T
        self.first, self.last = believable_span(days, counts)
        spans = {
            survey: (min(inside), max(inside))
            for survey, own in lines_by_day.items()
            if (inside := [day for day in own if self.first <= day <= self.last])
        }
        self.overlaps = Overlaps(spans)

    def believed(self, lines: pa.Table, survey: Survey) -> pa.Table:
        days = day_numbers(lines["date"])
        stray = (days < self.first) | (days > self.last)
        if not stray.any():
            return lines
        shown = lines["date"].cast(pa.string())
        survey.report.drop("stray date", stray & _fresh(lines), lines["row"], shown)
        return lines.filter(~stray)

    def for_ledger(self, lines: pa.Table, survey: Survey) -> pa.Table:
        return self.overlaps.marked(_ledger_columns(lines, survey), survey, _fresh(lines))


def sales_among(lines: pa.Table) -> pa.Table:
    return (
        lines.filter(pc.field("kind") == Kind.SALE.value) if "kind" in lines.schema.names else lines
    )


def count_kept(lines: pa.Table, survey: Survey) -> None:
    fresh = _fresh(lines)
    returns = 0
    if "kind" in lines.column_names:
        returns = int((fresh & (np.asarray(whole(lines["kind"])) == Kind.RETURN)).sum())
    survey.report.returns += returns
    survey.report.kept += int(np.count_nonzero(fresh)) - returns


def _fresh(lines: pa.Table) -> BoolArray:
    """Mark the lines that the report has not yet accounted for."""
    if "counted" in lines.column_names:
        return ~mask(whole(lines["counted"]))
    return np.ones(len(lines), bool)


def lines_per_day(lines: pa.Table) -> dict[int, int]:
    """Count whole runs of one day, since an order's lines stand together. There must be some.

    Strays are not yet dropped, so the days may lie too far apart for np.bincount.
    """
    days = day_numbers(lines["date"])
    ends = np.append(np.flatnonzero(days[:-1] != days[1:]), len(days) - 1)
    runs = pa.table({"day": days[ends], "lines": np.diff(ends, prepend=-1)})
    counts = runs.group_by("day", use_threads=False).aggregate([("lines", "sum")]).to_pydict()
    return dict(zip(counts["day"], counts["lines_sum"], strict=True))


def _ledger_columns(lines: pa.Table, survey: Survey) -> pa.Table:
    columns = as_cells(lines.select([name for name in LINES.names if name in lines.column_names]))
    for name in ("customer", "product"):
        # The ids of dropped lines must not reach the model.
        ids = compacted(columns[name]) if survey.report.dropped else columns[name]
        # The spool keeps the dictionary, and one not copied would keep its whole chunk mapped.
        own = pa.concat_arrays([ids.dictionary])
        columns[name] = pa.DictionaryArray.from_arrays(ids.indices, own, safe=False)
    return pa.table(columns)


def _people_in(table: RawTable, survey: Survey) -> Iterator[pa.Table]:
    """Yield a list of customers, under each id that orders may know them by."""
    for cells in list(survey.chunks(table)):
        if "age" in cells:
            cells["age"] = survey.numbers.read(cells["age"])
        cells |= whole_ids(cells, survey)
        facts = personal_facts(cells)
        for role in cells.keys() & set(survey.format.identity):
            ids = customers({role: cells[role], "row": cells["row"]}, survey)
            yield pa.table({"customer": ids, **facts})
