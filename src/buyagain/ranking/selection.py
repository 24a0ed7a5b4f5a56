"""From scored candidates to each customer's best few."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from buyagain.arrays import BoolArray, FloatArray, IntArray, kernel, position, starts_of
from buyagain.orders.histories import Histories
from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.settings import Mode
from buyagain.statistics.products import ProductStatistics

NO_PRODUCTS = np.zeros(0, np.int32)
NEVER = np.iinfo(np.int32).max


class Scored(NamedTuple):
    """Customer c has products[starts[c]:starts[c + 1]], each once. A score of -inf hides one."""

    starts: IntArray  # int64
    products: IntArray  # int32
    scores: FloatArray


class Ranking(NamedTuple):
    """Laid out like `Scored`, best first."""

    starts: IntArray
    products: IntArray
    scores: FloatArray
    pairs: IntArray  # the entry in the histories' pairs, or -1 for a product new to the customer


@dataclass
class Selector:
    """The rules, worked out for one mode and one day's statistics."""

    statistics: ProductStatistics
    mode: Mode
    # A backtest has none: even the catalogue's word on stock is today's, not that week's.
    rules: Rules | None = None

    def __post_init__(self) -> None:
        statistics = self.statistics
        self._rules = self.rules or NO_RULES
        everything = np.ones(len(statistics), bool)
        self._allowed = self.rules.allowed(statistics.catalogue) if self.rules else everything
        self._fillers: IntArray = NO_PRODUCTS
        self._popularity: FloatArray = np.zeros(0)
        if self.mode != "again":
            self._fillers = statistics.bestsellers[self._allowed[statistics.bestsellers]]
            self._popularity = statistics.popularity
        elif statistics.settings.threshold:
            self._allowed &= statistics.repeats.rcp > statistics.settings.threshold

    def select(
        self,
        scored: Scored,
        histories: Histories,
        day: int,
        k: int,
        hidden: Sequence[IntArray] | None = None,
        fill: bool = True,
    ) -> Ranking:
        """Keep the k best that the rules allow. `hidden` has sorted products for each customer."""
        hidden_starts: IntArray = np.zeros(len(histories) + 1, np.int64)
        hidden_products: IntArray = NO_PRODUCTS
        if hidden is not None:
            hidden_starts = starts_of(np.array([len(products) for products in hidden], np.int64))
            hidden_products = np.concatenate([NO_PRODUCTS, *hidden])
        pairs, again = histories.pairs, self.mode == "again"
        too_fresh = day if again and not self._rules.include_today else NEVER
        return Ranking(
            *_select(
                scored.starts, scored.products, scored.scores.astype(np.float64, copy=False),
                min(k, len(self._allowed)), self._allowed,
                self._fillers if fill else NO_PRODUCTS, self._popularity,
                self.mode != "discover", not again, too_fresh,
                pairs.starts, pairs.products, pairs.last, hidden_starts, hidden_products,
                self.statistics.catalogue.categories, min(self._rules.per_category or 0, NEVER),
            )
        )  # fmt: skip


@kernel
def sift(scores: FloatArray, products: IntArray, place: int, size: int) -> None:
    """Restore a heap whose top has the best score and, among equals, the lowest product."""
    score, product = scores[place], products[place]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            left, right = scores[child], scores[child + 1]
            child += (right > left) | ((right == left) & (products[child + 1] < products[child]))
        if score > scores[child] or (score == scores[child] and product < products[child]):
            break
        scores[place], products[place] = scores[child], products[child]
        place = child
    scores[place], products[place] = score, product


@kernel
def _select(
    starts: IntArray,
    products: IntArray,
    scores: FloatArray,
    k: int,
    allowed: BoolArray,
    fillers: IntArray,
    popularity: FloatArray,
    lists_past: bool,
    lists_new: bool,
    too_fresh: int,
    pair_starts: IntArray,
    pair_products: IntArray,
    pair_last: IntArray,
    hidden_starts: IntArray,
    hidden_products: IntArray,
    categories: IntArray,
    per_category: int,
) -> tuple[IntArray, IntArray, FloatArray, IntArray]:
    """Take candidates from best to worst, then fillers, until k have passed the rules."""
    customers, longest, room = len(starts) - 1, 0, 0
    for customer in range(customers):
        longest = max(longest, starts[customer + 1] - starts[customer])
        room += min(k, starts[customer + 1] - starts[customer] + len(fillers))
    heap_scores, heap_products = np.empty(longest), np.empty(longest, np.int32)
    out_starts, out_products = np.zeros(customers + 1, np.int64), np.empty(room, np.int32)
    out_scores, out_pairs, taken = np.empty(room), np.empty(room, np.int64), 0
    for customer in range(customers):
        size, first, filler, lowest = 0, taken, 0, 1.0
        for row in range(starts[customer], starts[customer + 1]):
            heap_scores[size], heap_products[size] = scores[row], products[row]
            size += (scores[row] > -np.inf) & allowed[products[row]]
        for place in range(size // 2 - 1, -1, -1):
            sift(heap_scores, heap_products, place, size)
        while taken - first < k and (size or filler < len(fillers)):
            if size:
                score, product = heap_scores[0], heap_products[0]
                size -= 1
                heap_scores[0], heap_products[0] = heap_scores[size], heap_products[size]
                sift(heap_scores, heap_products, 0, size)
                lowest = min(score, 0.0)
            else:  # what sells now, scored below every candidate
                product = fillers[filler]
                score = popularity[product] + (lowest - 1)
                filler += 1
            pair = position(
                pair_products, pair_starts[customer], pair_starts[customer + 1], product
            )
            if not (lists_new if pair < 0 else lists_past and pair_last[pair] < too_fresh):
                continue
            hidden_from, hidden_to = hidden_starts[customer], hidden_starts[customer + 1]
            passes, alike = position(hidden_products, hidden_from, hidden_to, product) < 0, 0
            for earlier in range(first, taken if filler or per_category else first):
                passes &= out_products[earlier] != product
                alike += categories[out_products[earlier]] == categories[product]
            if passes and not (0 < per_category <= alike and categories[product] >= 0):
                out_products[taken], out_scores[taken], out_pairs[taken] = product, score, pair
                taken += 1
        out_starts[customer + 1] = taken
    return out_starts, out_products[:taken], out_scores[:taken], out_pairs[:taken]
