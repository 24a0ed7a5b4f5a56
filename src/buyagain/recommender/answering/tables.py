"""The tables of products and of customers, worked out shard by shard under the live rules."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from buyagain.errors import UsageError
from buyagain.ledger.histories import Histories
from buyagain.ledger.shard import Shard
from buyagain.numeric.arrays import BoolArray
from buyagain.numeric.parallel import thread_map
from buyagain.progress import log
from buyagain.ranking.rules import Rules
from buyagain.recommender.answering.batches import CUSTOMERS_PER_BATCH, PURCHASES_PER_BATCH
from buyagain.recommender.answering.scorer import Scorer
from buyagain.statistics.training_data import known_on
from buyagain.tables import (
    BUYERS,
    CUSTOMERS,
    ProductSums,
    customer_rows,
    product_sums,
    spend_days,
    with_chances,
)
from buyagain.timing import USUAL_WINDOW, Timing
from buyagain.timing.reminding import MAX_LEAD_DAYS, deliveries


class Run(NamedTuple):
    """A few customers, each with a purchase."""

    ids: pa.StringArray
    histories: Histories
    delivered: BoolArray


def check_products(timing: Timing, within: int, lead_days: int | None) -> None:
    timing.check(within, None, 0)
    if lead_days is not None and lead_days not in range(MAX_LEAD_DAYS + 1):
        raise UsageError(f"The lead is {lead_days} days. Give a number from 0 to {MAX_LEAD_DAYS}.")
    log.info("Expected units are existing customers' reorders within %d days.", within)
    if timing.extrapolates(within, None):
        log.warning(
            "Expected units look %d days ahead, which is over half of the orders' %d day(s).",
            within, timing.history_days,
        )  # fmt: skip


def shard_sums(scorer: Scorer, within: int, shard: Shard, day: int) -> Iterator[ProductSums]:
    timing, statistics = scorer.fitted_timing(), scorer.statistics

    def of_run(run: Run) -> ProductSums:
        return product_sums(timing.of(run.histories, statistics), day, within)

    yield ProductSums.total(thread_map(of_run, runs_of(scorer, shard, day)))


class CustomerQuery(NamedTuple):
    """Asks for everyone, or for the buyers of one product."""

    scorer: Scorer
    rules: Rules
    product: int | None
    within: int | None

    @classmethod
    def of(
        cls, scorer: Scorer, rules: Rules, product: str | int | None, within: int | None
    ) -> "CustomerQuery":
        timing, number = scorer.fitted_timing(), None
        if within is not None:
            timing.check(within, None, 0)
        if product is None:
            log.info(
                "Expected orders and spend are for the next %d days.", within or spend_days(timing)
            )
        else:
            number = scorer.catalogue.number(scorer.renamed.get(str(product), str(product)))
            log.info("Probabilities are for a reorder within %d days.", within or USUAL_WINDOW)
            if not rules.allowed(scorer.statistics)[number]:
                log.warning("Product %r is off sale, so nobody is listed.", str(product))
        return cls(scorer, rules, number, within)

    @property
    def schema(self) -> pa.Schema:
        return CUSTOMERS if self.product is None else BUYERS

    def rows(self, shard: Shard, day: int) -> Iterator[pa.RecordBatch]:
        scorer, rules, product, within = self
        timing, allowed = scorer.fitted_timing(), rules.allowed(scorer.statistics)

        def of_run(run: Run) -> pa.RecordBatch:
            pairs, forecasts = run.histories.pairs, timing.of(run.histories, scorer.statistics)
            offered = allowed[pairs.products]
            for customer, hidden in enumerate(scorer.hidden(rules, run.ids) or ()):
                if len(hidden):
                    own = slice(pairs.starts[customer], pairs.starts[customer + 1])
                    offered[own] &= ~np.isin(pairs.products[own], hidden)
            rows = customer_rows(
                run.ids,
                forecasts,
                day,
                within=within if product is None else None,
                offered=offered,
                delivered=run.delivered,
            )
            if product is None:
                return rows
            chosen = np.flatnonzero(offered & (pairs.products == product))
            return with_chances(rows, forecasts, day, chosen, within or USUAL_WINDOW)

        return thread_map(of_run, runs_of(scorer, shard, day))


def runs_of(scorer: Scorer, shard: Shard, day: int) -> Iterator[Run]:
    """Yield those who bought before `day`, as many at a time as a thread should take."""
    known = known_on(shard.histories, day, scorer.statistics.settings, undo_returns=False)
    ids, delivered = shard.customers, deliveries(shard, known, scorer.catalogue)
    if not (is_buyer := np.diff(known.starts) > 0).all():
        ids, known = ids.filter(is_buyer), known.take(np.flatnonzero(is_buyer))
    for first, end in known.runs(PURCHASES_PER_BATCH, CUSTOMERS_PER_BATCH):
        rows = slice(known.starts[first], known.starts[end])
        yield Run(ids[first:end], known.part(first, end), delivered[rows])
