"""Answers by customer id, or for everyone: the scorer joined to the customer look-up."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.days import DateLike, to_date, to_day
from buyagain.errors import UsageError
from buyagain.ledger.building import ShardRecords
from buyagain.ledger.histories import Histories
from buyagain.ledger.ids import shard_count
from buyagain.ledger.ledger import Ledger, build_shards
from buyagain.ledger.shard import Shard
from buyagain.messages.policy import DEFAULT_POLICY, Policy
from buyagain.output.frames import FrameKind, as_frame, kind_of
from buyagain.progress import log, track
from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.recommender.answering import batches
from buyagain.recommender.answering.batches import CustomerBatches, Customers, Cutoff, Result
from buyagain.recommender.answering.due import DUE, OUTLOOK, DueSettings, outlook_batch
from buyagain.recommender.answering.lists import RECOMMENDATIONS, partner_table
from buyagain.recommender.answering.lookup import CustomerLookup
from buyagain.recommender.answering.scorer import Scorer
from buyagain.recommender.answering.tables import CustomerQuery, check_products, shard_sums
from buyagain.recommender.lifecycle.builder import read, reading_options
from buyagain.settings import Mode
from buyagain.similarity.cooccurrence import BoughtTogether
from buyagain.state import open_state
from buyagain.statistics.training_data import TrainingData
from buyagain.storage.version import Contents
from buyagain.tables.customers import ranked
from buyagain.tables.products import ProductSums, product_table
from buyagain.timing import USUAL_WINDOW, Timing, fit_timing
from buyagain.timing.model import Unlearned

if TYPE_CHECKING:
    from buyagain.ingest import Orders
    from buyagain.state.store import State

LIGHT_K = 30
_LEARNING = threading.Lock()


class Answers(Scorer):
    """Answers for the customers that it knows, and for any other history."""

    def __init__(
        self,
        contents: Contents,
        *,
        path: Path | None = None,
        version: str | None = None,
        database: str | None = None,
        frame_kind: FrameKind | None = None,
    ) -> None:
        self.path, self.version, self.database = path, version, database
        self.frame_kind = frame_kind
        self._state: State | None = None
        self.hold(contents)

    def hold(self, contents: Contents) -> None:
        super().__init__(contents.statistics, contents.models, contents.timing, contents.renamed)
        self.contents, self.ledger, self.choices = contents, contents.ledger, contents.choices
        self._together = contents.together
        self._lookup: CustomerLookup | None = None

    @property
    def state(self) -> "State | None":
        """The folder's live database, if it has one. It is opened when first needed."""
        if self._state is None and self.path is not None:
            self._state = open_state(self.path, self.database, create=False)
        return self._state

    @property
    def timing(self) -> Timing | None:
        """The curves. Those of an older release are learned again when first needed."""
        if isinstance(self._timing, Unlearned):
            with _LEARNING:
                if isinstance(self._timing, Unlearned):
                    log.info("Learning due dates anew. `buyagain update` stores them.")
                    self._timing = self.contents.timing = fit_timing(self._training_data())
        return super().timing

    def _training_data(self) -> TrainingData:
        return TrainingData(self.ledger, self.catalogue, self.day, self.statistics.settings)

    @property
    def lookup(self) -> CustomerLookup:
        return self.lookup_in(self.state)

    def lookup_in(self, state: "State | None") -> CustomerLookup:
        """Return the look-up with a database that the caller has opened, as the service does."""
        kept = self._lookup
        if kept is None or kept.state is not state:
            kept = self._lookup = CustomerLookup(self.contents, state)
        return kept

    def read(self, orders: Any, options: Mapping[str, Any] | None = None) -> "Orders":
        """Read more orders as the first were read, in the same time zone for one."""
        return read(orders, reading_options(self.contents, options))

    def history(self, customer: str) -> Histories:
        """Return a stored customer's purchases, live events included."""
        return self.lookup.known_history(customer)[1]

    def answer_day(self, at: DateLike | None, newest: int | None = None) -> int:
        """Return the day asked about, by default the one after the newest order anywhere."""
        if at is None:
            day, lookup = self.day if newest is None else max(self.day, newest + 1), self.lookup
            day = max(day, lookup.newest_order() + 1)
            log.info("Answering for %s, the day after the newest order.", to_date(day))
            return day
        day = to_day(at)
        if day < self.day - 1:
            raise UsageError(
                f"The model has seen orders up to {to_date(self.day - 1)}, so it cannot answer "
                f"for {to_date(day)}. Ask about a later day, or fit with --until {to_date(day)}."
            )
        return day

    def customer_batches(
        self, customers: Customers, history: Any, at: DateLike | None
    ) -> CustomerBatches:
        """Find the named customers or everyone, in the model or else in the `history` orders.

        To answer, another engine replaces this and `gathered`.
        """
        lookup = self.lookup
        ledger = self.ledger if history is None else self._ledger_of(history)
        day = self.answer_day(at, ledger.last_day)
        cutoff = Cutoff(
            day, self.statistics.settings, undo_returns=history is not None and bool(at)
        )
        if customers is None:
            read_shard = lookup.shard_reader() if history is None else ledger.shard
            return batches.everyone(read_shard, len(ledger), cutoff)
        ids = list(map(str, [customers] if isinstance(customers, str | int) else customers))
        if history is None:
            return batches.named(dict(map(lookup.known_history, ids)), cutoff)
        found = (shard.histories.take(np.array([row])) for shard, row in map(ledger.locate, ids))
        return batches.named(dict(zip(ids, found, strict=True)), cutoff)

    def _ledger_of(self, history: Any) -> Ledger:
        orders = self.read(history, {"known_customers": None})  # it stands alone
        self.note_unknown(orders.lines.ids("product"))
        builder = replace(self.lookup.shard_builder(), count=shard_count(orders.line_count))

        def unmerged(index: int) -> ShardRecords:
            return builder.unmerged(
                ShardRecords(), ShardRecords(), orders.records(index, builder.count)
            )

        return Ledger.of(*build_shards(builder, unmerged, orders.contacts), orders.contacts)

    def note_unknown(self, products: pa.Array) -> None:
        if unknown := pc.is_in(products, self.catalogue.ids).false_count:
            log.info(
                "Left out %d of the history's products, which the model does not know.", unknown
            )

    def gathered(
        self,
        rows: Iterator[pa.RecordBatch],
        schema: pa.Schema,
        frame: FrameKind | None,
        history: Any,
    ) -> Any:
        """Return answers as one frame: of the kind asked for, or else of the kind given."""
        table = pa.Table.from_batches(rows, schema)
        return as_frame(table, frame or kind_of(history) or self.frame_kind)

    def recommend(
        self,
        customers: Customers = None,
        *,
        history: Any = None,
        mode: Mode = "again",
        at: DateLike | None = None,
        k: int = 10,
        rules: Rules = NO_RULES,
        model: str | None = None,
        frame: FrameKind | None = None,
    ) -> Any:
        """Return a frame of customer, rank, product, score, name and reason.

        It covers `customers`, or else everyone; with `history`, those in these orders alone.
        `at` is the day to answer for. `model` names a simple model to use instead.
        """
        rows = self.recommendations(
            customers, history=history, mode=mode, at=at, k=k, rules=rules, model=model
        )
        return self.gathered(rows, RECOMMENDATIONS, frame, history)

    def recommendations(
        self,
        customers: Customers = None,
        *,
        history: Any = None,
        mode: Mode = "again",
        at: DateLike | None = None,
        k: int = 10,
        rules: Rules = NO_RULES,
        model: str | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """As `recommend`, a batch at a time, for more rows than memory holds."""
        light = not self.model_for(mode, k, model).learns and k <= LIGHT_K
        asked = self.customer_batches(customers, history, at)
        rules = self.lookup.rules(rules, asked.ids)
        return asked.map(
            lambda ids, histories: self.recommendation_batch(
                ids, histories, asked.day, mode, k, rules, model
            ),
            "Recommending",
            light,
        )

    def due(
        self,
        customers: Customers = None,
        *,
        history: Any = None,
        at: DateLike | None = None,
        within: int = USUAL_WINDOW,
        horizon: int | None = None,
        min_probability: float = 0.0,
        rules: Rules = NO_RULES,
        frame: FrameKind | None = None,
    ) -> Any:
        """Return a frame with a row for each customer and past product, the likeliest first.

        `probability` is that of a reorder `within` so many days, `at` being the first. `due_date`
        is the median day, and `due_from` to `due_to` the 80% range, given a reorder within
        `horizon` days: by default twice the usual gap, and at least the window and 28 days.
        """
        settings = DueSettings(within, horizon, min_probability)
        rows = self.due_batches(customers, history, at, settings, rules)
        return self.gathered(rows, DUE, frame, history)

    def due_batches(
        self,
        customers: Customers,
        history: Any,
        at: DateLike | None,
        settings: DueSettings,
        rules: Rules = NO_RULES,
    ) -> Iterator[pa.RecordBatch]:
        """As `due`, a batch at a time, for more rows than memory holds."""
        timing = self.fitted_timing()
        timing.check(*settings)
        asked = self.customer_batches(customers, history, at)
        rules = self.lookup.rules(rules, asked.ids)
        log.info(
            "Probabilities are for a reorder within %d days. Dates suppose one within %s.",
            settings.within, settings.horizon or "twice the usual gap",
        )  # fmt: skip
        if timing.extrapolates(settings.within, settings.horizon):
            log.warning(
                "That is over half of the orders' %d day(s), so rows are marked extrapolated.",
                timing.history_days,
            )
        return asked.map(
            lambda ids, known: self.due_for(ids, known, asked.day, settings, rules),
            "Working out due dates",
        )

    def outlook(
        self,
        customers: Customers = None,
        *,
        history: Any = None,
        at: DateLike | None = None,
        frame: FrameKind | None = None,
    ) -> Any:
        """Return a frame of each customer's risk of having lapsed, and their next order if not."""
        rows = self.outlook_batches(customers, history, at)
        return self.gathered(rows, OUTLOOK, frame, history)

    def outlook_batches(
        self, customers: Customers, history: Any, at: DateLike | None
    ) -> Iterator[pa.RecordBatch]:
        timing = self.fitted_timing()
        asked = self.customer_batches(customers, history, at)
        return asked.map(
            lambda ids, known: outlook_batch(
                ids, timing.of(known, self.statistics).outlook(asked.day)
            ),
            "Working out outlooks",
        )

    def each_shard(
        self, work: Callable[[Shard, int], Iterator[Result]], at: DateLike | None, label: str
    ) -> Iterator[Result]:
        """Yield from work(shard, day), live events included. Another engine replaces this."""
        day = self.answer_day(at)
        shards = track(self.lookup.shards(), label, len(self.ledger))
        return (result for shard in shards for result in work(shard, day))

    def products(
        self,
        *,
        within: int = USUAL_WINDOW,
        lead_days: int | None = None,
        at: DateLike | None = None,
        rules: Rules = NO_RULES,
        frame: FrameKind | None = None,
    ) -> Any:
        """Return a frame of each product's cycle, repeat rates, and reorders `within` days.

        `remind_after_days` is the day of a reminder that comes `lead_days` before it runs out.
        """
        check_products(self.fitted_timing(), within, lead_days)
        parts = self.each_shard(partial(shard_sums, self, within), at, "Adding up products")
        on_sale = self.lookup.rules(rules, ()).allowed(self.statistics)
        table = product_table(ProductSums.total(parts), self.statistics, on_sale, lead_days)
        return self.gathered(iter(table.to_batches()), table.schema, frame, None)

    def customers(
        self,
        *,
        product: str | int | None = None,
        within: int | None = None,
        at: DateLike | None = None,
        rules: Rules = NO_RULES,
        policy: Policy = DEFAULT_POLICY,
        frame: FrameKind | None = None,
    ) -> Any:
        """Return a frame of each customer's stage and spend, the slipping first.

        Expected spend is `within` so many days: a year, or as far as the history can show. With
        `product`, it lists its buyers by their chance of a reorder `within` days, by default 28.
        Whoever `policy` finds a reminder for is due, unless they are subscribed or slipping.
        """
        return self.gathered(*self.customer_rows(product, within, at, rules, policy), frame, None)

    def customer_rows(
        self,
        product: str | int | None,
        within: int | None,
        at: DateLike | None,
        rules: Rules,
        policy: Policy,
    ) -> tuple[Iterator[pa.RecordBatch], pa.Schema]:
        """As `customers`, as batches and their schema."""
        query = CustomerQuery.of(self, policy, self.lookup.rules(rules), product, within)
        rows = self.each_shard(query.rows, at, "Working out customers")
        return iter(ranked(rows, query.schema).to_batches()), query.schema

    def bought_together(
        self,
        products: str | int | Iterable[str] | None = None,
        k: int = 10,
        *,
        rules: Rules = NO_RULES,
        frame: FrameKind | None = None,
    ) -> Any:
        """Return a frame of product, rank, partner, score and name, for `products` or else all.

        A partner shared at least three baskets with the product, so a list may be short.
        """
        table = self.partners(products, k, self.lookup.rules(rules))
        return as_frame(table, frame or self.frame_kind)

    def partners(
        self, products: str | int | Iterable[str] | None, k: int, rules: Rules
    ) -> pa.Table:
        """As `bought_together`, under these rules alone: it does not ask the live database."""
        if self._together is None:
            self._together = BoughtTogether.fit(self._training_data().sample, len(self.catalogue))
        return partner_table(self._together, self.selector("basket", rules), products, k)
