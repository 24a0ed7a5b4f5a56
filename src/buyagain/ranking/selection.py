"""From scored candidates to each customer's best few."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from buyagain.arrays import BoolArray, FloatArray, IntArray, kernel, position, span, starts_of
from buyagain.orders.histories import Histories
from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.ranking.tournament import enter, new_tree, play, take_winner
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
    tree = new_tree(longest)
    out_starts, out_products = np.zeros(customers + 1, np.int64), np.empty(room, np.int32)
    out_scores, out_pairs, taken = np.empty(room), np.empty(room, np.int64), 0
    for customer in range(customers):
        size, first, filler, lowest = starts[customer + 1] - starts[customer], taken, 0, 1.0
        for place, row in enumerate(span(starts, customer)):
            listed = (scores[row] > -np.inf) & allowed[np.uintp(products[row])]
            enter(tree, size, place, scores[row] if listed else -np.inf, products[row])
        play(tree, size)
        while taken - first < k:
            score, product, place = take_winner(tree, size)
            if score > -np.inf:
                lowest = min(score, 0.0)
            elif filler < len(fillers):  # what sells now, scored below every candidate
                product, place = fillers[filler], 0
                score = popularity[product] + (lowest - 1)
                filler += 1
            else:
                break
            # Most models list the past products first and in order, which spares a search.
            pair, pairs_end = pair_starts[customer] + place, pair_starts[customer + 1]
            if pair >= pairs_end or pair_products[pair] != product:
                pair = position(pair_products, pair_starts[customer], pairs_end, product)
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
