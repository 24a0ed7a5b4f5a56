"""Each product's rhythm, from which a customer's own purchases draw it away.

    ln gap ~ the customer's level + elasticity × ln quantity + noise

A customer's level and noise start as the product's, a product's as its need's, a need's as the
shop's, and the shop's as `GUESS`. Each moves towards its own evidence as that adds up.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from buyagain.arrays import BoolArray, FloatArray, IntArray
from buyagain.ledger.catalogue import ProductSubset
from buyagain.ledger.histories import Histories
from buyagain.stored import stored
from buyagain.timing.habits import Habits, habits_of
from buyagain.timing.waits import Waits, longer_than


class Rhythm(NamedTuple):
    gap: FloatArray  # mean ln gap, at the mean ln quantity
    size: FloatArray
    elasticity: FloatArray  # 1 where twice as much lasts twice as long
    within: FloatArray  # variance of one customer's ln gaps
    between: FloatArray  # variance of customers' levels
    first_return: FloatArray  # chance that a first purchase is followed by another
    later_return: FloatArray
    known: FloatArray  # 1 where the product has enough buyers to speak for itself


GUESS = Rhythm._make([np.log(30), 0.0, 0.8, 0.3, 0.3, 0.3, 0.7, 0.0])
# The observations that a wider estimate is worth: for the shop, a need and a product.
BORROWED = (1.0, 4.0, 6.0)
# Likewise, what a product's estimates are worth against one customer's gaps.
BORROWED_NOISE = 2.0
BORROWED_LEVEL = 3.0
BORROWED_RETURNS = 4.0
ENOUGH_REPEATERS, ENOUGH_BUYERS = 5, 30
# A quantity counts as at most this many times the usual one, or as few.
FURTHEST_SIZE = math.log(12)
MIN_VARIANCE = 0.002
SUREST_RETURN = 0.98
# The chance that the first other product for the same need is a substitute, not an extra.
FIRST_RESET = 0.9


@stored("rhythms", products="products", table="table")
@dataclass
class Rhythms:
    products: ProductSubset | None  # None where the first row serves every product
    # By field of `Rhythm` and row of `products`. The last row is the shop's, for other products.
    table: FloatArray

    @classmethod
    def fit(cls, histories: Histories, needs: IntArray, day: int) -> Self:
        pairs = histories.pairs
        products = ProductSubset.of(np.flatnonzero(np.bincount(pairs.products)), len(needs))
        pool = _Pool(needs[products.products] + 1)
        rows = products.rows[pairs.products]
        habits = habits_of(histories, np.full_like(needs, -1))
        again = np.flatnonzero(pairs.counts > 1)
        own, of = Habits._make(column[again] for column in habits), rows[again]
        each = np.ones(len(of))

        # Not pooled, since one product's quantity may be in grams and its neighbour's in bags.
        sizes, buyers = np.where(pairs.counts > 1, habits.size, habits.last_size), np.bincount(rows)
        size = np.append(np.bincount(rows, sizes) / buyers, sizes.sum() / max(len(sizes), 1))
        elasticity = pool.mean(of, own.gap_size, own.size_size, GUESS.elasticity).clip(0, 1)
        within = pool.mean(of, _noise(own, elasticity[of]), own.freedom, GUESS.within)
        level = own.gap - elasticity[of] * _held(own.size - size[of])
        gap = pool.mean(of, level, each, GUESS.gap)
        scatter = (level - gap[of]) ** 2 - within[of] / own.weight
        between = np.maximum(pool.mean(of, scatter, each, GUESS.between), within / 4)

        rhythm = Rhythm(gap, size, elasticity, within, between, gap, gap, gap)
        log_gap, spread = _own_gap(habits, Rhythm._make(column[rows] for column in rhythm))
        overdue = 1 - longer_than(day - pairs.last - 0.5, log_gap, spread)
        first_return = pool.chance(
            rows, pairs.counts > 1, overdue * (pairs.counts == 1), GUESS.first_return
        )
        later_return = pool.chance(of, pairs.counts[again] - 2, overdue[again], GUESS.later_return)
        repeaters = np.bincount(of, minlength=len(buyers))
        known = np.append((repeaters >= ENOUGH_REPEATERS) | (buyers >= ENOUGH_BUYERS), False)
        return cls(products, np.array([*rhythm[:5], first_return, later_return, known], np.float32))

    def of(self, products: IntArray) -> Rhythm:
        rows = np.zeros_like(products) if self.products is None else self.products.rows[products]
        return Rhythm(*self.table.take(rows, axis=1))

    def waits(self, histories: Histories, needs: IntArray, day: int) -> Waits:
        pairs, habits = histories.pairs, habits_of(histories, needs)
        rhythm, counts = self.of(pairs.products), pairs.counts.astype(np.float32)
        log_gap, spread = _own_gap(habits, rhythm)
        returns = (counts - 2 + BORROWED_RETURNS * rhythm.later_return) / (
            counts - 2 + BORROWED_RETURNS
        )
        returns = np.where(counts > 1, returns, rhythm.first_return).clip(1e-3, SUREST_RETURN)
        silence = (day - pairs.last).astype(np.float32)

        reset, reset_silence, reset_log_gap = np.zeros_like(silence), silence.copy(), log_gap.copy()
        swapped = np.flatnonzero(habits.substitute >= 0)
        if len(swapped):
            row = habits.substitute[swapped]
            # Something that has been bought alongside it before does not replace it.
            reset[swapped] = FIRST_RESET * (1 - habits.accompanied / counts)[swapped] ** 2
            reset_silence[swapped] = day - histories.days[row]
            # The substitute's own gaps say little: they are long if it is seldom chosen.
            more = _held(np.log(histories.quantities[row]) - habits.last_size[swapped])
            lasts = log_gap[swapped] + rhythm.elasticity[swapped] * more
            left_over = (np.exp(log_gap) - silence + reset_silence)[swapped]
            reset_log_gap[swapped] = np.maximum(lasts, np.log(np.maximum(left_over, 1)))
        return Waits(returns, silence, log_gap, spread, reset, reset_silence, reset_log_gap)


def _held(size: FloatArray) -> FloatArray:
    return size.clip(-FURTHEST_SIZE, FURTHEST_SIZE)


def _typical_gap(rhythm: Rhythm, size: FloatArray) -> FloatArray:
    return rhythm.gap + rhythm.elasticity * _held(size - rhythm.size)


def _noise(habits: Habits, elasticity: FloatArray) -> FloatArray:
    """Return the sum of squares of a pair's gaps that its quantities do not explain."""
    explained = elasticity * (2 * habits.gap_size - elasticity * habits.size_size)
    return np.maximum(habits.gap_gap - explained, 0)


def _own_gap(habits: Habits, rhythm: Rhythm) -> tuple[FloatArray, FloatArray]:
    """Return the median and the spread of each pair's next ln gap."""
    noise = _noise(habits, rhythm.elasticity) + BORROWED_NOISE * rhythm.within
    within = np.maximum(noise / (habits.freedom + BORROWED_NOISE), MIN_VARIANCE)
    # Someone far from the other buyers is taken to differ from them, as under Student's t.
    apart = habits.gap - _typical_gap(rhythm, habits.size)
    beyond = np.maximum(apart**2 - within / np.maximum(habits.weight, 1) - rhythm.between, 0)
    between = rhythm.between + (habits.weight > 0) * beyond / (BORROWED_LEVEL + 1)
    unsure = 1 / (habits.weight / within + 1 / np.maximum(between, MIN_VARIANCE))
    pace = apart * habits.weight / within * unsure
    return _typical_gap(rhythm, habits.last_size) + pace, np.sqrt(within + unsure)


class _Pool:
    """Estimates for each product, and last for the shop, from terms that each name a product."""

    def __init__(self, needs: IntArray) -> None:
        self.needs = needs  # 0 for none

    def mean(
        self,
        rows: IntArray,
        terms: FloatArray,
        weights: FloatArray,
        guess: FloatArray | float,
    ) -> FloatArray:
        size = len(self.needs)
        return self._ratio(np.bincount(rows, terms, size), np.bincount(rows, weights, size), guess)

    def chance(
        self, rows: IntArray, returns: IntArray | BoolArray, overdue: FloatArray, guess: FloatArray
    ) -> FloatArray:
        """Return the chance of a return, where an open wait counts as far as it is overdue."""
        came = np.bincount(rows, returns, len(self.needs))
        chance = np.zeros(len(came) + 1)
        for _ in range(3):
            own = chance[rows].astype(np.float32)
            gone = np.bincount(rows, overdue * (1 - own) / (1 - own * overdue), len(came))
            chance = self._ratio(came, came + gone, guess).clip(0, SUREST_RETURN)
        return chance

    def _ratio(
        self, totals: NDArray[Any], counts: NDArray[Any], guess: FloatArray | float
    ) -> FloatArray:
        for_shop, for_need, for_product = BORROWED
        shop = (totals.sum() + for_shop * guess) / (counts.sum() + for_shop)
        need_totals, need_counts = np.bincount(self.needs, totals), np.bincount(self.needs, counts)
        need = (need_totals + for_need * shop) / (need_counts + for_need)
        product = (totals + for_product * need[self.needs]) / (counts + for_product)
        return np.append(product, shop)
