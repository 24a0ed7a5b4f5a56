"""When each customer will buy each of their products again."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from buyagain.arrays import BoolArray, FloatArray, IntArray, owners_of
from buyagain.errors import UsageError
from buyagain.learners.forest import Forest
from buyagain.ledger.histories import Histories
from buyagain.statistics.products import ProductStatistics
from buyagain.stored import stored
from buyagain.timing.correction import Correction
from buyagain.timing.forecast import Forecast
from buyagain.timing.needs import needs_of
from buyagain.timing.signals import (
    BY_SPAN,
    EDGES,
    MIN_CHANCE,
    NO_NEED,
    ShopRhythms,
    Signals,
    orders_of,
    ranker_features,
)

USUAL_WINDOW = 28
# What a row rests on: the customer's own gaps, other buyers', too few of either, or a window
# longer than half the history.
EVIDENCE = ("own", "product", "thin", "extrapolated")
OWN, PRODUCT, THIN, EXTRAPOLATED = range(4)
ENOUGH_PURCHASES = 3
# A product is a durable if fewer than this share of its buyers ever come back for it.
DURABLE_BELOW = 0.1


class Due(NamedTuple):
    """Customer c owns entries starts[c]:starts[c + 1], the likeliest first."""

    starts: IntArray
    products: IntArray
    probability: FloatArray
    due_day: IntArray
    due_from: IntArray
    due_to: IntArray
    runs_out: IntArray  # the day on which the usual gap ends, which may be past
    evidence: IntArray  # places in EVIDENCE
    durable: BoolArray
    substituted: BoolArray  # `runs_out` counts from a substitute bought since
    counts: IntArray
    last: IntArray
    pairs: IntArray  # the entry in the histories' pairs


class Outlook(NamedTuple):
    """One entry a customer. Without orders the risk is NaN, and the days mean nothing."""

    lapse_risk: FloatArray
    next_day: IntArray
    next_from: IntArray
    next_to: IntArray
    orders: IntArray
    last: IntArray


@stored(
    "timing",
    history_days="history_days",
    rhythms="rhythms",
    correction="correction",
    forest="forest",
)
@dataclass
class Timing:
    """A discrete hazard: log odds from rhythms, plus a regression's, plus those of trees."""

    history_days: int
    rhythms: ShopRhythms
    correction: Correction | None = None
    forest: Forest | None = None

    @property
    def longest_window(self) -> int:
        return min(max(self.history_days, USUAL_WINDOW), int(EDGES[-1]))

    def extrapolates(self, days: int) -> bool:
        """To test a window on the past takes as many days again to have learned from."""
        return 2 * days > self.history_days

    def checked_horizon(self, within: int, horizon: int | None, min_probability: float) -> int:
        """Return the horizon for dates, having refused what cannot be answered."""
        if not 0 <= min_probability <= 1:
            raise UsageError(f"The least probability is {min_probability}. Choose from 0 to 1.")
        horizon = max(within, USUAL_WINDOW) if horizon is None else horizon
        for name, days in ("window", within), ("horizon", horizon):
            if days not in range(1, self.longest_window + 1):
                raise UsageError(
                    f"A {name} of {days} days cannot be answered from {self.history_days} days of "
                    f"orders. Choose a whole number from 1 to {self.longest_window}."
                )
        return horizon

    def forecast(
        self, histories: Histories, statistics: ProductStatistics, day: int, days_ahead: int
    ) -> Forecast:
        """Return the distribution of the wait for each of `histories.pairs`."""
        needs = statistics.derived(needs_of)
        signals = Signals(histories, self.rhythms, needs, day, days_ahead)
        odds = signals.odds.astype(float)
        if self.correction is not None:
            rows = [signals.by_span(0), signals.by_pair()]
            if self.forest is not None:
                rows.append(ranker_features(histories, statistics, day))
            columns = np.vstack(rows)
            for span, own in enumerate(odds):
                columns[: len(BY_SPAN)] = signals.by_span(span)
                own += self.correction.shifts(columns[: len(self.correction.slopes)])
                if self.forest is not None:
                    own += self.forest.predict(columns)
        return Forecast.of(signals.edges, 1 / (1 + np.exp(-odds.clip(-20, 20))), signals.waits)

    def due(
        self,
        histories: Histories,
        statistics: ProductStatistics,
        day: int,
        within: int = USUAL_WINDOW,
        horizon: int | None = None,
        min_probability: float = 0.0,
    ) -> Due:
        """Give the chance of a reorder `within` days, and its date if it comes within `horizon`."""
        horizon, pairs = self.checked_horizon(within, horizon, min_probability), histories.pairs
        forecast = self.forecast(histories, statistics, day, max(within, horizon))
        probability, owners = forecast.within(within), owners_of(pairs.starts)
        kept = np.flatnonzero(probability >= min_probability)
        kept = kept[np.lexsort((-probability[kept], owners[kept]))]
        forecast, products, counts = forecast.take(kept), pairs.products[kept], pairs.counts[kept]
        rhythm, waits = self.rhythms.products.of(products), forecast.waits
        durable = (rhythm.first_return < DURABLE_BELOW) & (counts < ENOUGH_PURCHASES)
        evidence = np.where(rhythm.known, PRODUCT, THIN)
        evidence[counts >= ENOUGH_PURCHASES] = OWN
        if self.extrapolates(max(within, horizon)):
            evidence[:] = EXTRAPOLATED
        median, early, late = (day + days for days in forecast.dates(horizon))
        return Due(
            np.searchsorted(owners[kept], np.arange(len(histories) + 1)),
            products, probability[kept], median, early, late, day + waits.runs_out(),
            evidence.astype(np.int8), durable, waits.substituted, counts, pairs.last[kept], kept,
        )  # fmt: skip

    def outlook(self, histories: Histories, day: int) -> Outlook:
        """Give the risk that each customer has left, and the day of their next order if not."""
        orders = orders_of(histories)
        waits = self.rhythms.orders.waits(orders, NO_NEED, day)
        chances = waits.chances(EDGES).astype(float).clip(MIN_CHANCE, None)
        dates = Forecast.of(EDGES, chances, waits).dates(int(EDGES[-1]))
        risk = waits.never / (waits.never + waits.to_come(0.0))
        known = np.diff(orders.starts) > 0
        risks, counts = np.full(len(known), np.nan), np.zeros((5, len(known)), np.int32)
        risks[known] = risk
        counts[:, known] = [*(day + days for days in dates), orders.pairs.counts, orders.pairs.last]
        return Outlook(risks, *counts)
