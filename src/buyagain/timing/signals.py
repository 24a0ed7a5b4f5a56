"""What is known of each pair on a morning, as the corrections to its rhythm read it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from buyagain.arrays import FloatArray, IntArray, owners_of
from buyagain.features import category, customer, habit, market, quantity, rhythm
from buyagain.features.family import FeatureInputs, featurize, past_products
from buyagain.ledger.histories import Histories
from buyagain.statistics.products import ProductStatistics
from buyagain.stored import stored
from buyagain.timing.rhythms import Rhythms
from buyagain.timing.waits import Waits

# The days ahead are cut into spans, each with its own chance of holding the next purchase.
EDGES = np.array([0, 3, 7, 14, 21, 28, 42, 56, 91, 182, 365])
MIN_CHANCE = 1e-6
NO_NEED = np.array([-1], np.int32)

# Stored corrections find signals by their place: those of a span, of a pair, then the ranker's.
BY_SPAN = ["rhythm_odds", "order_odds", "days_ahead", "span_width", "silence_by_then"]
BY_PAIR = [
    "purchases", "silence", "days_held", "orders_held", "orders_missed", "orders", "order_silence",
    "order_size", "spread", "once", "reset", "gap", "return_odds", "order_gap",
]  # fmt: skip
FAMILIES = [
    habit.HABIT, rhythm.RHYTHM, quantity.QUANTITY, category.CATEGORY, customer.CUSTOMER,
    market.PRODUCT, market.TREND, market.PRICE,
]  # fmt: skip


def log_odds(chances: FloatArray) -> FloatArray:
    chances = chances.clip(MIN_CHANCE, 1 - MIN_CHANCE)
    return np.asarray(np.log(chances / (1 - chances)))


def orders_of(histories: Histories) -> Histories:
    """Return the same customers as if every basket were one unit of one product."""
    starts, _, days, _, totals = histories.baskets
    nothing, ones = np.zeros(len(days), np.int32), np.ones(len(days), np.float32)
    people = histories.keys, histories.ages, histories.genders
    return Histories(starts, nothing, days, ones, totals.astype(np.float32), *people)


def ranker_features(histories: Histories, statistics: ProductStatistics, day: int) -> FloatArray:
    return featurize(
        FAMILIES, FeatureInputs(histories, statistics, day, past_products(histories))
    ).features


@stored("shop_rhythms", products="products", orders="orders")
@dataclass
class ShopRhythms:
    """The rhythms of products, and that of orders whatever they hold."""

    products: Rhythms
    orders: Rhythms

    @classmethod
    def fit(cls, histories: Histories, needs: IntArray, day: int) -> "ShopRhythms":
        orders = Rhythms.fit(orders_of(histories), NO_NEED, day)
        # Its one product is not the catalogue's, so `update` must find no subset to renumber.
        return cls(Rhythms.fit(histories, needs, day), Rhythms(None, orders.table))


class Signals:
    """The rhythm of each pair, that of its customer's orders, and a few plain counts."""

    def __init__(
        self, histories: Histories, rhythms: ShopRhythms, needs: IntArray, day: int, days_ahead: int
    ) -> None:
        orders = orders_of(histories)
        self.histories, self.day = histories, day
        self.edges = EDGES[: np.searchsorted(EDGES, days_ahead) + 1]
        self.waits: Waits = rhythms.products.waits(histories, needs, day)
        # By span and pair: the log odds of a purchase that the pair's rhythm alone gives.
        self.odds = log_odds(self.waits.chances(self.edges))
        self._owners = owners_of(histories.pairs.starts)
        self._order_waits = rhythms.orders.waits(orders, NO_NEED, day)
        self._orderers = orders.pairs.starts[self._owners]

    def by_span(self, spans: IntArray | int, pairs: IntArray | slice = slice(None)) -> FloatArray:
        """Return BY_SPAN with a column for each pair, in the one span or in its own."""
        odds, middles = self.odds[spans, pairs], (self.edges[:-1] + self.edges[1:])[spans] / 2
        signals = np.empty((len(BY_SPAN), len(odds)), np.float32)
        signals[0], signals[1] = odds, self._order_odds[spans, self._orderers[pairs]]
        signals[2], signals[3] = np.log(middles), np.log(np.diff(self.edges)[spans])
        signals[4] = np.log(self.waits.silence[pairs] + middles)
        return signals

    def by_pair(self, pairs: IntArray | slice = slice(None)) -> FloatArray:
        """Return BY_PAIR with a column for each pair."""
        known, baskets, waits = self.histories.pairs, self.histories.baskets, self.waits.take(pairs)
        owners, orderers = self._owners[pairs], self._orderers[pairs]
        first, last = (
            baskets.of_row[known.rows[:-1][pairs]],
            baskets.of_row[known.rows[1:][pairs] - 1],
        )
        start, end = baskets.starts[owners], baskets.starts[owners + 1]
        logged = [
            known.counts[pairs], waits.silence + 1, self.day - known.first[pairs] + 7,
            end - first, end - last, end - start, self._order_waits.silence[orderers] + 1,
            baskets.sizes[last], waits.spread,
        ]  # fmt: skip
        plain = [
            first == last, waits.reset, waits.log_gap, log_odds(waits.returns),
            self._order_waits.log_gap[orderers],
        ]  # fmt: skip
        signals = np.array(logged + plain, np.float32)
        np.log(signals[: len(logged)], out=signals[: len(logged)])
        return signals

    @cached_property
    def _order_odds(self) -> FloatArray:
        """By span and customer: the log odds of any order in as many days from now."""
        waits, widths = self._order_waits, np.diff(self.edges)[:, None].astype(np.float32)
        to_come = waits.to_come(0.0)
        return log_odds((to_come - waits.to_come(widths)) / (waits.never + to_come))
