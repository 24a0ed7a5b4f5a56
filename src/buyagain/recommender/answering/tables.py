"""The tables of products and of customers, worked out shard by shard under the live rules."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from buyagain.ledger.shard import Shard
from buyagain.messages.candidates import Proposer
from buyagain.messages.policy import Policy
from buyagain.messages.shoppers import Shoppers, map_shoppers
from buyagain.progress import log
from buyagain.ranking.rules import Rules
from buyagain.recommender.answering.batches import Result
from buyagain.recommender.answering.scorer import Scorer
from buyagain.statistics.training_data import known_on
from buyagain.tables.customers import BUYERS, CUSTOMERS, customer_rows, with_chances
from buyagain.tables.products import ProductSums, product_sums
from buyagain.tables.spend import spend_days
from buyagain.timing import USUAL_WINDOW, Timing


def check_products(timing: Timing, within: int, lead_days: int | None) -> None:
    timing.check(within, None, 0)
    Policy(lead_days=lead_days)  # which refuses a wrong one
    log.info("Expected units are existing customers' reorders within %d days.", within)
    if timing.extrapolates(within, None):
        log.warning(
            "Expected units look %d days ahead, which is over half of the orders' %d day(s).",
            within, timing.history_days,
        )  # fmt: skip


def shard_sums(scorer: Scorer, within: int, shard: Shard, day: int) -> Iterator[ProductSums]:
    sums = _mapped(lambda own: product_sums(own.forecasts, day, within), scorer, shard, day)
    yield ProductSums.total(sums)


class CustomerQuery(NamedTuple):
    """Asks for everyone, or for the buyers of one product."""

    scorer: Scorer
    proposer: Proposer
    product: int | None
    within: int | None

    @classmethod
    def of(
        cls,
        scorer: Scorer,
        policy: Policy,
        rules: Rules,
        product: str | int | None,
        within: int | None,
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
        return cls(scorer, Proposer(scorer.statistics, timing, policy, rules), number, within)

    @property
    def schema(self) -> pa.Schema:
        return CUSTOMERS if self.product is None else BUYERS

    def rows(self, shard: Shard, day: int) -> Iterator[pa.RecordBatch]:
        scorer, proposer, product, within = self

        def rows(shoppers: Shoppers) -> pa.RecordBatch:
            found = customer_rows(shoppers, proposer, day, within if product is None else None)
            if product is None:
                return found
            pairs = shoppers.forecasts.histories.pairs
            offered = proposer.offered(shoppers, pairs.rows[:-1], pairs.products)
            chosen = np.flatnonzero(offered & (pairs.products == product))
            return with_chances(found, shoppers.forecasts, day, chosen, within or USUAL_WINDOW)

        return _mapped(rows, scorer, shard, day)


def _mapped(
    work: Callable[[Shoppers], Result], scorer: Scorer, shard: Shard, day: int
) -> Iterator[Result]:
    known = known_on(shard.histories, day, scorer.statistics.settings, undo_returns=False)
    return map_shoppers(work, shard, known, scorer.fitted_timing(), scorer.statistics)
