"""The lists of the shop's present system, matched to its customers and products for a backtest."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.days import WEEK, DateLike, to_date, to_day
from buyagain.errors import DataError, UsageError
from buyagain.ingest.lists import CUSTOMER_ROLES, PRODUCT_ROLES, read_lists
from buyagain.ingest.parsing.cells import integer_ids, name_keys, regex_replace
from buyagain.ledger.histories import LONG_AGO, Histories
from buyagain.ledger.ids import codes_in, group_codes, value_codes
from buyagain.numeric.arrays import BoolArray, IntArray, owners_of, starts_of
from buyagain.output.frames import FrameKind, as_array, as_frame, kind_of
from buyagain.ranking.metrics import DEPTH
from buyagain.ranking.selection import Ranking
from buyagain.settings import Mode
from buyagain.statistics.training_data import TrainingData


@dataclass
class Against:
    """What a reader must know about the present system's figures."""

    may_know_future: bool = False
    notes: list[str] = field(default_factory=list)


class Lists(NamedTuple):
    """A row for each product listed, best first within each customer and day."""

    customers: pa.DictionaryArray | None  # None if one list serves everyone
    products: IntArray  # an unknown one has a number beyond the catalogue's
    days: IntArray  # the first that the list cannot have known

    def of(self, ids: pa.Array) -> "Lists":
        """Return the rows of one shard's customers."""
        if self.customers is None:
            return self
        rows = codes_in(self.customers, ids) >= 0
        return Lists(self.customers.filter(rows), self.products[rows], self.days[rows])

    def ranking(
        self, ids: pa.Array, past: Histories, day: int, mode: Mode, catalogue_size: int
    ) -> tuple[Ranking, BoolArray]:
        """Return the latest list on `day` of each of these customers, and who has one."""
        rows: IntArray = np.flatnonzero(self.days <= day)
        owners: IntArray
        if self.customers is None:
            rows = rows[self.days[rows] == self.days[rows].max(initial=LONG_AGO)]
            owners, rows = np.arange(len(ids)).repeat(len(rows)), np.tile(rows, len(ids))
        else:
            owners = codes_in(self.customers, ids)[rows]
            rows, owners = rows[owners >= 0], owners[owners >= 0]
        latest = np.full(len(ids), LONG_AGO - 1)
        np.maximum.at(latest, owners, self.days[rows])
        products, pairs = self.products[rows], past.pairs
        bought = pa.array(owners_of(pairs.starts).astype(np.int64) << 32 | pairs.products)
        listed = pa.array(owners.astype(np.int64) << 32 | products)
        places = pc.index_in(listed, bought).fill_null(-1).to_numpy()
        counts = self.days[rows] == latest[owners]
        if mode == "again":  # a first purchase earns nothing here, so its place is given back
            counts &= (places >= 0) | (products >= catalogue_size)
        kept = np.flatnonzero(counts)[np.argsort(owners[counts], kind="stable")]
        kept = kept[np.arange(len(kept)) - owners[kept].searchsorted(owners[kept]) < DEPTH[mode]]
        starts = starts_of(np.bincount(owners[kept], minlength=len(ids)))
        ranking = Ranking(starts, products[kept], np.zeros(len(kept)), places[kept])
        return ranking, latest >= LONG_AGO


class PresentSystem:
    """Gives each test week's lists, from a table or from a function of the earlier purchases."""

    def __init__(
        self, source: Any, made_on: DateLike | None, reading: Mapping[str, Any] | None
    ) -> None:
        self._function: Callable[..., Any] | None = source if callable(source) else None
        self.findings, self._table, self._weeks_asked = Against(), None, 0
        if self._function:
            if made_on is not None:
                raise UsageError("A function is asked anew each week. Leave out against_date.")
            return
        table = read_lists(source, reading or {}, dated=made_on is None)
        if not len(table):
            raise DataError("The lists name no product. Check the export.")
        self.findings.may_know_future = made_on is None and table["day"].null_count > 0
        day = LONG_AGO if made_on is None else to_day(made_on)
        self._table = table.drop_columns("day").append_column("day", table["day"].fill_null(day))

    def match(self, data: TrainingData, renamed: Mapping[str, str], kind: FrameKind | None) -> None:
        """Take the shop that the lists are for, with all its days."""
        self._data, self._renamed, self._frame_kind = data, renamed, kind
        self._lists = None if self._table is None else self._matched(self._table)

    def testable_weeks(self, folds: int) -> int:
        """Return how many of the last weeks begin on or after the day of the first list."""
        first = LONG_AGO if self._lists is None else int(self._lists.days.min())
        weeks = (self._data.day - first) // WEEK
        if weeks < 1:
            raise DataError(
                f"The first of the lists counts from {to_date(first)}, after the last test week "
                f"began on {to_date(self._data.day - WEEK)}, so it may know that week's orders. "
                f"Give older lists, or orders through {to_date(first + WEEK - 1)}."
            )
        if weeks < folds:
            self._note(
                f"Only the last {weeks} of {folds} weeks are tested, as the first of the lists "
                f"counts from {to_date(first)}."
            )
        if self.findings.may_know_future:
            self.findings.notes.insert(0, self._on_missing_dates(self._data.day - WEEK * folds))
        return min(weeks, folds)

    def lists_for(self, day: int) -> Lists:
        if self._function is None:
            assert self._lists
            return self._lists
        self._weeks_asked += 1
        purchases = as_frame(pa.concat_tables(self._purchases_before(day)), self._frame_kind)
        given = self._function(purchases, to_date(day))
        if not (kind_of(given) or isinstance(given, Mapping)):
            raise UsageError(
                f"The function returned a {type(given).__name__}. Return a frame of customer and "
                "product, or a dict of each customer's products, the best first."
            )
        table = read_lists(given, {}, dated=False)
        days = table["day"].fill_null(day)
        return self._matched(table.drop_columns("day").append_column("day", days))

    def _purchases_before(self, day: int) -> Iterator[pa.Table]:
        for shard in self._data.ledger.shards():
            known = shard.histories.before(day)
            yield pa.table(
                {
                    "customer": shard.customers.take(owners_of(known.starts)),
                    "product": self._data.catalogue.ids.take(known.products),
                    "date": pa.array(known.days, pa.date32()),
                    "quantity": known.quantities.astype(np.float64),
                    "amount": pa.array(known.amounts.astype(np.float64), from_pandas=True),
                }
            )

    def _matched(self, table: pa.Table) -> Lists:
        days = table["day"].to_numpy()
        if not len(table):
            return Lists(None, np.zeros(0, np.int32), days)
        products, customers = self._products(table), self._customers(table)
        owners = np.ones(len(table), int) if customers is None else value_codes(customers)
        first = np.sort(np.unique(group_codes([owners, days, products]), return_index=True)[1])
        if customers is None and len(first) < len(table):
            raise DataError(
                "The lists have no column of customers, yet repeat a product. Call it 'customer' "
                "or 'email'."
            )
        return Lists(customers and customers.take(first), products[first], days[first])

    def _products(self, table: pa.Table) -> IntArray:
        catalogue = self._data.catalogue
        old, new = (pa.array(list(s), pa.string()) for s in (self._renamed, self._renamed.values()))
        names = [(catalogue.table[role], catalogue.ids) for role in PRODUCT_ROLES]
        written = [table[role] for role in PRODUCT_ROLES]
        found = self._found("product", written, [(old, new), *names], "count as misses")
        unknown = len(catalogue) + value_codes(pc.coalesce(*written))
        numbers = pc.index_in(found, catalogue.ids).fill_null(-1).to_numpy()
        return np.where(numbers < 0, unknown, numbers).astype(np.int32)

    def _customers(self, table: pa.Table) -> pa.DictionaryArray | None:
        written = [table[role] for role in CUSTOMER_ROLES]
        if all(column.null_count == len(table) for column in written):
            self._note("The lists name no customer, so everyone is given the same list.")
            return None
        people = self._data.ledger.addresses()
        names = [(people[role], people["customer"]) for role in ("customer", "email")]
        return self._found("customer", written, names, "are left out").dictionary_encode()

    def _found(
        self, kind: str, written: Sequence[Any], names: Sequence[tuple[Any, Any]], fate: str
    ) -> pa.Array:
        """Return each row's id in the shop. `names` pairs what one may be called with the ids."""
        given = [as_array(column) for column in written if column.null_count < len(column)]
        found = pc.coalesce(*(_ids_of(column, names) for column in given))
        unknown = pc.coalesce(*given).filter(found.is_null()).drop_null().unique()
        if found.null_count == len(found):
            raise DataError(
                f"No {kind} of the lists, such as {unknown[0].as_py()[:60]!r}, is in the orders, "
                f"which have ids like {names[1 if kind == 'product' else 0][1][0].as_py()!r}. "
                "Export both with the same ids."
            )
        if len(unknown):
            example = f", such as {unknown[0].as_py()[:60]!r}," if kind == "product" else ""
            self._note(
                f"{len(unknown):,} listed {kind}(s){example} are not in the orders, and {fate}."
            )
        return found

    def _note(self, text: str) -> None:
        if self._weeks_asked <= 1:  # a function's notes on the latest week stand for all
            self.findings.notes.append(text)

    def _on_missing_dates(self, first_tested: int) -> str:
        """Lists that name a customer were probably made after that customer's first order."""
        assert self._lists
        newest, listed = LONG_AGO, self._lists.customers
        for shard in self._data.ledger.shards() if listed else ():
            baskets = shard.histories.baskets
            named = np.asarray(pc.is_in(shard.customers, listed.dictionary))  # type: ignore[union-attr]
            firsts = baskets.starts[:-1][named & (np.diff(baskets.starts) > 0)]
            newest = max(newest, int(baskets.days[firsts].max(initial=LONG_AGO)))
        sign = ""
        if newest >= first_tested:
            sign = f" That is likely: they name a customer who first ordered on {to_date(newest)}."
        return (
            "The lists have no dates. If they were made after a test week began, they may know "
            f"its orders, and score too well.{sign} Add a column made_on, or --against-date DATE."
        )


def _ids_of(written: pa.Array, names: Sequence[tuple[Any, Any]]) -> pa.Array:
    """Look each value up as it is written, and else loosely, where only one id fits."""
    distinct = written.dictionary_encode()
    found = pa.nulls(len(distinct.dictionary), pa.string())
    for key in (as_array, _loosely):
        for called, ids in names:
            if found.null_count and called.null_count < len(called):
                owners = pa.table({"key": key(called), "id": ids}).drop_null().group_by("key")
                owners = owners.aggregate([("id", "min"), ("id", "max")])
                owners = owners.filter(pc.field("id_min") == pc.field("id_max"))
                places = pc.index_in(key(distinct.dictionary), as_array(owners["key"]))
                found = pc.coalesce(found, as_array(owners["id_min"]).take(places))
    return found.take(distinct.indices)


def _loosely(ids: pa.Array) -> pa.Array:
    """Drop letter case, a phone's punctuation, and what a spreadsheet does to a number."""
    keys = name_keys(integer_ids(ids))
    is_phone = pc.match_substring_regex(keys, r"^[+(\d][\d ().-]{8,}$")
    keys = pc.if_else(is_phone, pc.replace_substring_regex(keys, r"\D", ""), keys)
    return regex_replace(keys, r"^0+(\d+)$", r"\1")
