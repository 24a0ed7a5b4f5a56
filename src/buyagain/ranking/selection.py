"""From scored candidates to each customer's best few."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from buyagain.ledger.histories import Histories, Pairs
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray, position, span, starts_of
from buyagain.numeric.kernels import kernel
from buyagain.numeric.top_k import Scored, enter, new_tournament, play, take_winner
from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.settings import Mode
from buyagain.statistics.products import ProductStatistics

NO_PRODUCTS = np.zeros(0, np.int32)


class Ranking(NamedTuple):
    """Laid out like `Scored`, best first."""

    starts: IntArray
    products: IntArray
    scores: FloatArray
    pairs: IntArray  # the entry in the histories' pairs, or -1 for a product new to the customer


class Filters(NamedTuple):
    """The rules and the mode, as arrays and numbers for `_select`."""

    allowed: BoolArray
    one_offs: BoolArray  # listed only to those who have bought them twice
    categories: IntArray
    per_category: int  # 0 for no cap
    lists_past: bool
    lists_new: bool
    skips_today: bool  # leaves out what was bought on the day itself


class Fillers(NamedTuple):
    """The bestsellers that complete a short list, and every product's popularity."""

    products: IntArray
    popularity: FloatArray


class Hidden(NamedTuple):
    """Customer c has hidden products[starts[c]:starts[c + 1]], sorted. Empty if nobody has."""

    starts: IntArray
    products: IntArray


NO_FILLERS = Fillers(NO_PRODUCTS, np.zeros(0))
NOTHING_HIDDEN = Hidden(np.zeros(0, np.int64), NO_PRODUCTS)


@dataclass
class Selector:
    """The rules, worked out for one mode and one day's statistics."""

    statistics: ProductStatistics
    mode: Mode
    # A backtest has none: even the catalogue's word on stock is today's, not that week's.
    rules: Rules | None = None

    def __post_init__(self) -> None:
        statistics, rules, again = self.statistics, self.rules or NO_RULES, self.mode == "again"
        everything = np.ones(len(statistics), bool)
        allowed = self.rules.allowed(statistics) if self.rules else everything
        self._fillers = NO_FILLERS
        if not again:
            bestsellers = statistics.bestsellers
            self._fillers = Fillers(bestsellers[allowed[bestsellers]], statistics.popularity)
        elif statistics.settings.threshold:
            allowed &= statistics.repeats.rcp > statistics.settings.threshold
        self._filters = Filters(
            allowed,
            statistics.one_offs if again else ~everything,
            statistics.catalogue.categories,
            per_category=min(rules.per_category or 0, len(statistics)),
            lists_past=self.mode != "discover",
            lists_new=not again,
            skips_today=again and not rules.include_today,
        )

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
        packed = NOTHING_HIDDEN
        if hidden is not None:
            starts = starts_of(np.array([len(products) for products in hidden], np.int64))
            packed = Hidden(starts, np.concatenate([NO_PRODUCTS, *hidden]))
        scored = Scored(scored.starts, scored.products, scored.scores.astype(float, copy=False))
        fillers, k = self._fillers if fill else NO_FILLERS, min(k, len(self.statistics))
        return Ranking(*_select(scored, histories.pairs, day, k, self._filters, fillers, packed))


@kernel
def _select(
    scored: Scored,
    pairs: Pairs,
    day: int,
    k: int,
    filters: Filters,
    fillers: Fillers,
    hidden: Hidden,
) -> tuple[IntArray, IntArray, FloatArray, IntArray]:
    """Take candidates from best to worst, then fillers, until k have passed the rules."""
    (starts, products, scores), categories = scored, filters.categories
    customers, longest, capacity = len(starts) - 1, 0, 0
    for customer in range(customers):
        longest = max(longest, starts[customer + 1] - starts[customer])
        capacity += min(k, starts[customer + 1] - starts[customer] + len(fillers.products))
    tree = new_tournament(longest)
    out_starts, out_products = np.zeros(customers + 1, np.int64), np.empty(capacity, np.int32)
    out_scores, out_pairs, taken = np.empty(capacity), np.empty(capacity, np.int64), 0
    for customer in range(customers):
        size, first, filler, lowest = starts[customer + 1] - starts[customer], taken, 0, 1.0
        for place, row in enumerate(span(starts, customer)):
            listed = (scores[row] > -np.inf) & filters.allowed[np.uintp(products[row])]
            enter(tree, size, place, scores[row] if listed else -np.inf, products[row])
        play(tree, size)
        while taken - first < k:
            score, product, place = take_winner(tree, size)
            if score > -np.inf:
                lowest = min(score, 0.0)
            elif filler < len(fillers.products):  # scored below every candidate
                product, place = fillers.products[filler], 0
                score = fillers.popularity[product] + (lowest - 1)
                filler += 1
            else:
                break
            # Most models list the past products first and in order, which spares a search.
            pair, pairs_end = pairs.starts[customer] + place, pairs.starts[customer + 1]
            if pair >= pairs_end or pairs.products[pair] != product:
                pair = position(pairs.products, pairs.starts[customer], pairs_end, product)
            passes, alike = filters.lists_new, 0
            if pair >= 0:
                passes = filters.lists_past and not (
                    (filters.skips_today and pairs.last[pair] >= day)
                    or (filters.one_offs[product] and pairs.counts[pair] == 1)
                )
            if len(hidden.starts):
                start, end = hidden.starts[customer], hidden.starts[customer + 1]
                passes &= position(hidden.products, start, end, product) < 0
            for earlier in range(first, taken if filler or filters.per_category else first):
                passes &= out_products[earlier] != product
                alike += categories[out_products[earlier]] == categories[product]
            if passes and not (0 < filters.per_category <= alike and categories[product] >= 0):
                out_products[taken], out_scores[taken], out_pairs[taken] = product, score, pair
                taken += 1
        out_starts[customer + 1] = taken
    return out_starts, out_products[:taken], out_scores[:taken], out_pairs[:taken]
