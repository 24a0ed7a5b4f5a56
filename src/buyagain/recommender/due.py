"""Due dates and customers' outlooks as users see them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from buyagain.arrays import IntArray, owners_of
from buyagain.days import DateLike
from buyagain.errors import UsageError
from buyagain.frames import FrameKind
from buyagain.orders.histories import Histories
from buyagain.progress import log
from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.ranking.selection import Scored
from buyagain.recommender.audience import Customers
from buyagain.recommender.lists import facts, reasons
from buyagain.timing import EVIDENCE, USUAL_WINDOW, Timing

if TYPE_CHECKING:
    from buyagain.recommender.core import Recommender

DUE = pa.schema(
    [
        ("customer", pa.string()),
        ("product", pa.string()),
        ("probability", pa.float64()),
        ("due_date", pa.date32()),
        ("due_from", pa.date32()),
        ("due_to", pa.date32()),
        ("runs_out", pa.date32()),
        ("evidence", pa.string()),
        ("durable", pa.bool_()),
        ("name", pa.string()),
        ("reason", pa.string()),
    ]
)
OUTLOOK = pa.schema(
    [
        ("customer", pa.string()),
        ("lapse_risk", pa.float64()),
        ("next_order", pa.date32()),
        ("next_from", pa.date32()),
        ("next_to", pa.date32()),
        ("orders", pa.int32()),
        ("last_order", pa.date32()),
    ]
)


class DueSettings(NamedTuple):
    within: int = USUAL_WINDOW
    horizon: int | None = None
    min_probability: float = 0.0


def outlook_batch(
    timing: Timing, customers: pa.StringArray, histories: Histories, day: int
) -> pa.RecordBatch:
    """Return the rows of OUTLOOK for those of some customers who have ordered."""
    outlook = timing.outlook(histories, day)
    dates = map(_dates, (outlook.next_day, outlook.next_from, outlook.next_to))
    columns = [customers, outlook.lapse_risk, *dates, outlook.orders, _dates(outlook.last)]
    return pa.record_batch(columns, schema=OUTLOOK).filter(outlook.orders > 0)


def _dates(days: IntArray) -> pa.Array:
    return pa.array(days.astype(np.int32), pa.date32())


class DueAnswers:
    """The part of a Recommender that says when."""

    timing: Timing | None
    frame_kind: FrameKind | None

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
        `horizon` days: by default the window, or 28 days if that is longer.
        """
        settings = DueSettings(within, horizon, min_probability)
        batches = self.due_batches(customers, history, at, settings, rules)
        return cast("Recommender", self).gathered(batches, DUE, frame, history)

    def due_batches(
        self,
        customers: Customers,
        history: Any,
        at: DateLike | None,
        settings: DueSettings,
        rules: Rules = NO_RULES,
    ) -> Iterator[pa.RecordBatch]:
        """As `due`, a batch at a time, for more rows than memory holds."""
        recommender, timing = cast("Recommender", self), self.fitted_timing()
        horizon = timing.checked_horizon(*settings)
        asked = recommender.audience(customers, history, at)
        rules = recommender.live.rules(rules, asked.named)
        log.info(
            "Probabilities are for a reorder within %d days. Dates suppose one within %d.",
            settings.within, horizon,
        )  # fmt: skip
        if timing.extrapolates(max(settings.within, horizon)):
            log.warning(
                "That is over half of the orders' %d day(s), so rows are marked extrapolated.",
                timing.history_days,
            )
        return asked.map(
            lambda ids, known: self.due_for(ids, known, asked.day, settings, rules),
            "Working out due dates",
        )

    def due_for(
        self,
        customers: pa.StringArray,
        histories: Histories,
        day: int,
        settings: DueSettings,
        rules: Rules,
        k: int | None = None,
    ) -> pa.RecordBatch:
        """Return each customer's first k rows of DUE that the rules allow, or all of them."""
        ranker = cast("Recommender", self)
        statistics, catalogue = ranker.statistics, ranker.catalogue
        histories = ranker.counted(histories, day)
        due = self.fitted_timing().due(histories, statistics, day, *settings)
        # Scored by place, so that the scores which pass the rules name their rows.
        scored = Scored(due.starts, due.products, -np.arange(len(due.products), dtype=float))
        kept = ranker.selector("basket", rules).select(
            scored, histories, day, k or len(catalogue), ranker.hidden(rules, customers), fill=False
        )
        rows = -kept.scores.astype(np.int64)
        columns = [
            customers.take(owners_of(kept.starts)),
            catalogue.ids.take(kept.products),
            due.probability[rows],
            *(_dates(days[rows]) for days in (due.due_day, due.due_from, due.due_to, due.runs_out)),
            pa.array(EVIDENCE).take(due.evidence[rows]),
            due.durable[rows],
            catalogue.table["name"].take(kept.products).combine_chunks(),
            reasons(facts(kept.products, kept.pairs, histories, statistics, day)),
        ]
        return pa.record_batch(columns, schema=DUE)

    def outlook(
        self,
        customers: Customers = None,
        *,
        history: Any = None,
        at: DateLike | None = None,
        frame: FrameKind | None = None,
    ) -> Any:
        """Return a frame of each customer's risk of having lapsed, and their next order if not."""
        batches = self.outlook_batches(customers, history, at)
        return cast("Recommender", self).gathered(batches, OUTLOOK, frame, history)

    def outlook_batches(
        self, customers: Customers, history: Any, at: DateLike | None
    ) -> Iterator[pa.RecordBatch]:
        timing = self.fitted_timing()
        asked = cast("Recommender", self).audience(customers, history, at)
        return asked.map(
            lambda ids, known: outlook_batch(timing, ids, known, asked.day), "Working out outlooks"
        )

    def fitted_timing(self) -> Timing:
        if self.timing is None:
            raise UsageError("This model was fitted without due dates. Fit it again with them.")
        return self.timing
