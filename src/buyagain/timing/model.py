"""When each customer will buy each of their products again, and when they will order at all."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from buyagain.errors import UsageError
from buyagain.ledger.histories import Histories
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray
from buyagain.statistics.products import ProductStatistics
from buyagain.stored import stored
from buyagain.timing.curve import CurveModel, Curves
from buyagain.timing.habits import Habit
from buyagain.timing.series import product_series
from buyagain.timing.shapes import LONGEST
from buyagain.timing.substitutes import Substitutes
from buyagain.timing.waits import Customers

USUAL_WINDOW, LONGEST_WINDOW = 28, 365
# By default, dates suppose a reorder within this many of the customer's usual gaps.
HORIZON_GAPS = 2
LAPSE_DAYS = 112
# What a row rests on: the customer's own gaps, other buyers', too few of either, or a window
# longer than half the history.
EVIDENCE = ("own", "product", "thin", "extrapolated")
OWN, PRODUCT, THIN, EXTRAPOLATED = range(4)
ENOUGH_PURCHASES = 3
# A product is a durable if fewer than this share of its buyers ever come back for it.
DURABLE_BELOW = 0.1
# Raise this when a feature or a shape changes: older fits are then learned again from the ledger.
REVISION = 2


class Due(NamedTuple):
    """One entry for each of `pairs`."""

    pairs: IntArray  # entries in the histories' pairs
    products: IntArray
    probability: FloatArray  # within the window
    horizon_probability: FloatArray
    due_day: IntArray
    due_from: IntArray
    due_to: IntArray
    runs_out: IntArray  # may be past
    evidence: IntArray  # places in EVIDENCE
    durable: BoolArray
    substituted: BoolArray  # `runs_out` counts from a substitute bought since


class Outlook(NamedTuple):
    """One entry for each of `customers`, who are those with an order."""

    customers: IntArray
    lapse_risk: FloatArray
    lapse_days: IntArray  # the risk is that of no order in so many days
    next_day: IntArray
    next_from: IntArray
    next_to: IntArray
    orders: IntArray
    last: IntArray


@stored(
    "timing",
    history_days="history_days",
    substitutes="substitutes",
    products="products",
    orders="orders",
    revision="revision",
)
@dataclass
class Timing:
    """The curve of each customer and product, and that of each customer's orders."""

    history_days: int
    substitutes: Substitutes
    products: CurveModel
    orders: CurveModel
    revision: int = REVISION

    def of(self, histories: Histories, statistics: ProductStatistics) -> "Forecasts":
        series = product_series(histories, self.substitutes.of(histories.products))
        series, cycles = self.products.seasons.marked(series), self.products.cycles
        customers = Customers.of(
            histories, statistics.catalogue, series, cycles, self.orders.cycles
        )
        return Forecasts(self, histories, statistics, customers)

    def with_promotions(self, days: IntArray) -> "Timing":
        """Return a copy that expects on these days what earlier promotions brought."""
        products, orders = (
            replace(model, seasons=replace(model.seasons, promotions=days))
            for model in (self.products, self.orders)
        )
        return replace(self, products=products, orders=orders)

    @property
    def longest_horizon(self) -> int:
        return min(max(self.history_days, USUAL_WINDOW), LONGEST)

    def extrapolates(self, within: int, horizon: int | None) -> bool:
        """To test a window on the past takes as many days again to have learned from."""
        return 2 * max(within, horizon or USUAL_WINDOW) > self.history_days

    def check(self, within: int, horizon: int | None, min_probability: float) -> None:
        """Refuse what cannot be answered."""
        if not 0 <= min_probability <= 1:
            raise UsageError(f"The minimum probability is {min_probability}. Choose from 0 to 1.")
        longest = min(self.longest_horizon, LONGEST_WINDOW)
        for name, days in ("window", within), ("horizon", horizon):
            if days is not None and days not in range(1, longest + 1):
                raise UsageError(
                    f"A {name} of {days} days cannot be answered from {self.history_days} days of "
                    f"orders. Choose a whole number from 1 to {longest}."
                )

    def horizons(self, curves: Curves, window: int = USUAL_WINDOW) -> IntArray:
        """Return the default horizons, which follow each customer's cycle."""
        return self.reachable(
            np.maximum(HORIZON_GAPS * curves.usual_gaps, max(window, USUAL_WINDOW))
        )

    def reachable(self, days: FloatArray) -> IntArray:
        """Return whole days, no more than the history can show."""
        return np.minimum(days, self.longest_horizon).astype(np.int64)


@stored("unlearned_timing")
@dataclass
class Unlearned:
    """Stands for the curves of an older release, which are learned again from the ledger."""


@dataclass
class Forecasts:
    """The curves of some customers. `rows` are purchases, as rows of the histories."""

    timing: Timing
    histories: Histories
    statistics: ProductStatistics
    customers: Customers

    def on(self, day: int, pairs: IntArray | slice = slice(None)) -> Curves:
        """Return the curve from `day` of the histories' pairs, which hold no later purchase."""
        rows = self.histories.pairs.rows[1:][pairs] - 1
        return self.as_of(rows, np.full(len(rows), day), today=True)

    def as_of(self, rows: IntArray, days: IntArray, **options: bool) -> Curves:
        """Return the curves as they stood on days on which those waits were open."""
        return self.timing.products.curves(self.customers, self.statistics, rows, days, **options)

    def from_purchases(self, rows: IntArray) -> Curves:
        """Return the curves from the day after each purchase, without sales or seasons."""
        return self.as_of(rows, self.histories.days[rows] + 1, seasonal=False)

    def orders_on(self, day: int) -> tuple[IntArray, Curves]:
        """Return the customers who have ordered, and the curve of each one's next order."""
        starts, model = self.histories.baskets.starts, self.timing.orders
        known = np.flatnonzero(np.diff(starts))
        rows, days = starts[known + 1] - 1, np.full(len(known), day)
        return known, model.curves(
            self.customers.by_order(), self.statistics, rows, days, today=True
        )

    def runs_out(self, rows: IntArray) -> IntArray:
        """Return the median day of the next purchase, as it looked right after each of these."""
        curves = self.from_purchases(rows)
        horizons = self.timing.horizons(curves)
        return np.asarray(self.histories.days[rows] + 1 + curves.dates(horizons).median)

    def is_durable(self, rows: IntArray) -> BoolArray:
        habits = self.customers.habits
        is_rare = habits[rows, Habit.first_return] < DURABLE_BELOW
        return np.asarray(is_rare & (self.customers.purchases.times[rows] < ENOUGH_PURCHASES))

    def due(
        self,
        day: int,
        within: int = USUAL_WINDOW,
        horizon: int | None = None,
        choose: Callable[[FloatArray], IntArray] | None = None,
    ) -> Due:
        """Give the chance of a reorder `within` days, and its date if it comes within `horizon`.

        Dates cost the most, so `choose` may pick the pairs to keep, given all their chances.
        """
        timing, curves, known = self.timing, self.on(day), self.histories.pairs
        probability = curves.within(within)
        pairs = np.arange(len(curves)) if choose is None else choose(probability)
        curves = curves.take(pairs)
        products = known.products[pairs]
        rows = known.rows[pairs + 1] - 1
        dates = curves.dates(horizon or timing.horizons(curves, within))
        evidence = np.where(timing.products.cycles.of(products).is_known, PRODUCT, THIN)
        evidence[known.counts[pairs] >= ENOUGH_PURCHASES] = OWN
        if timing.extrapolates(within, horizon):
            evidence[:] = EXTRAPOLATED
        return Due(
            pairs=pairs,
            products=products,
            probability=probability[pairs],
            horizon_probability=dates.chance,
            due_day=day + dates.median,
            due_from=day + dates.early,
            due_to=day + dates.late,
            runs_out=self.runs_out(curves.latest),
            evidence=evidence,
            durable=self.is_durable(rows),
            substituted=curves.latest != rows,
        )

    def outlook(self, day: int) -> Outlook:
        """Give the risk that each customer stays away, and the day of their next order if not."""
        customers, curves = self.orders_on(day)
        baskets = self.histories.baskets
        well_overdue = HORIZON_GAPS * curves.usual_gaps - curves.ages
        lapse_days = self.timing.reachable(np.maximum(well_overdue, LAPSE_DAYS))
        dates = curves.dates(np.maximum(lapse_days, LONGEST_WINDOW))
        return Outlook(
            customers=customers,
            lapse_risk=1 - curves.within(lapse_days),
            lapse_days=lapse_days,
            next_day=day + dates.median,
            next_from=day + dates.early,
            next_to=day + dates.late,
            orders=np.diff(baskets.starts)[customers],
            last=baskets.days[curves.latest],
        )
