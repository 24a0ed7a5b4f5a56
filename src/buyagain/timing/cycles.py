"""Each product's cycle: the smooth prior from which the curve starts.

    ln gap = the product's level + elasticity × ln quantity + the customer's pace + noise

The gap is Student's t on that scale, and the next purchase may never come.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from buyagain.ledger.catalogue import Catalogue, ProductSubset
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray
from buyagain.stored import stored
from buyagain.timing.pooling import Pool
from buyagain.timing.series import NONE, Series


class Cycle(NamedTuple):
    log_gap: FloatArray  # the mean, at the mean ln quantity
    log_quantity: FloatArray
    elasticity: FloatArray  # 1 where twice as much lasts twice as long
    first_shift: FloatArray  # of the first gap, as after a trial pack
    noise: FloatArray  # variance of one customer's ln gaps
    pace_variance: FloatArray  # between customers
    first_return: FloatArray  # chance that a first purchase is followed by another
    later_return: FloatArray
    is_known: FloatArray  # 1 where the product has enough buyers to speak for itself


GUESS = Cycle._make([math.log(30), 0.0, 0.8, 0.0, 0.2, 0.2, 0.3, 0.7, 0.0])
# The buyers that a wider estimate of a return is worth.
RETURN_SHRINKAGE = 12.0
ENOUGH_REPEATERS, ENOUGH_BUYERS = 5, 30
# A quantity counts as at most this many times the usual one, or as few.
MAX_LOG_QUANTITY = math.log(12)
MAX_RETURN = 0.98
EM_STEPS, ROBUST_STEPS = 3, 3


@stored("cycles", products="products", table="table")
@dataclass
class Cycles:
    products: ProductSubset
    # By field of `Cycle` and row of `products`. The last row is the shop's, for other products.
    table: FloatArray

    def of(self, products: IntArray) -> Cycle:
        return Cycle(*self.table.take(self.products.rows[products], axis=1))

    def first_returns(self, products: IntArray) -> FloatArray:
        return Cycle(*self.table).first_return[self.products.rows[products]]

    @classmethod
    def fit(cls, series: Series, catalogue: Catalogue, day: int, chosen: BoolArray) -> Self:
        """Learn from the purchases of the `chosen` customers, which are all before `day`."""
        rows = np.flatnonzero(chosen)
        sold = np.flatnonzero(np.bincount(series.products[rows]))
        subset = ProductSubset.of(sold, len(catalogue))
        products, times = subset.rows[series.products[rows]], series.times[rows]
        buyers, repeaters = (np.bincount(products[times == n], None, len(sold)) for n in (1, 2))
        pool = Pool(catalogue.categories[sold] + 1)
        ends, sizes = series.following_days[rows], series.log_quantities[rows]
        ended, log_waits = ends < day, np.log(np.minimum(ends, day) - series.days[rows])
        # A sale cuts a wait short, and what was left then lengthens the next.
        is_first, in_sale = series.previous[rows] == NONE, series.in_sale
        regular = ended & ~in_sale[series.following[rows]] & (is_first | ~in_sale[rows])
        # Not pooled, since one product's quantity may be in grams and its neighbour's in bags.
        log_quantity = np.append(pool.sums(products, sizes) / pool.sums(products), 0.0)
        sizes = (sizes - log_quantity[products]).clip(-MAX_LOG_QUANTITY, MAX_LOG_QUANTITY)

        # Two gaps in a row differ by noise and quantity alone, whatever the customer's pace.
        first = np.flatnonzero(regular[:-1] & regular[1:] & (times[1:] > 1))
        first = first[products[first] == products[first + 1]]
        own, longer, larger = products[first], np.diff(log_waits)[first], np.diff(sizes)[first]
        later = ~is_first[first]
        elasticity = pool.mean(
            own, longer * larger * later, larger**2 * later, GUESS.elasticity
        ).clip(0, 1)
        longer -= elasticity[own] * larger
        first_shift = pool.mean(own[~later], -longer[~later], None, GUESS.first_shift)
        longer += first_shift[own] * ~later
        noise = pool.mean(own, longer**2 / 2, None, GUESS.noise)

        # A customer's later gaps count less, or the quickest buyers would set the level.
        levels = log_waits - elasticity[products] * sizes - first_shift[products] * is_first
        waits = _Waits(products, levels, 1 / times, is_first, ended, regular)
        log_gap, variance, returns = _gaps_and_returns(pool, waits)
        pace_variance = np.maximum(variance - noise, noise / 4)
        is_known = np.append((repeaters >= ENOUGH_REPEATERS) | (buyers >= ENOUGH_BUYERS), False)
        table = [
            log_gap,
            log_quantity,
            elasticity,
            first_shift,
            noise,
            pace_variance,
            *returns,
            is_known,
        ]
        return cls(subset, np.array(table, np.float32))


class _Waits(NamedTuple):
    products: IntArray
    levels: FloatArray  # ln of the days so far, less what the quantity explains
    weights: FloatArray
    is_first: BoolArray
    ended: BoolArray
    regular: BoolArray  # ended, and not moved by a sale

    def where(self, kept: BoolArray) -> "_Waits":
        return _Waits._make(column[kept] for column in self)


def _gaps_and_returns(pool: Pool, waits: _Waits) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the mean ln gap, its variance, and the chances of a first and of a later return.

    By EM, an open wait counts as a loss as far as it is overdue, and else as a longer gap.
    """
    products, levels, weights, *_ = waits.where(waits.regular)
    shrinkage, trusted = pool.fitted_shrinkage(products, levels, weights), weights
    for _ in range(ROBUST_STEPS):
        totals, counts = pool.sums(products, levels * trusted), pool.sums(products, trusted)
        log_gap = pool.ratio(totals, counts, GUESS.log_gap, shrinkage)
        squares = (levels - log_gap[products]) ** 2
        variance = pool.mean(
            products, trusted * squares, weights, GUESS.noise + GUESS.pace_variance
        )
        # The weights of Student's t, so that one odd buyer cannot move a thin product.
        trusted = weights * 5 / (3 + squares / variance[products])
    variance *= 1 + 1 / (np.append(counts, 0) + shrinkage + 0.5)  # for the level is unsure too

    came = [
        pool.sums(waits.products, waits.ended & own) for own in (waits.is_first, ~waits.is_first)
    ]
    products, levels, weights, is_first, *_ = waits.where(~waits.ended)
    stages, scale = 1 - is_first, np.sqrt(variance)[products]
    returns = np.zeros((2, len(log_gap)))
    for _ in range(EM_STEPS):
        z, chance = (levels - log_gap[products]) / scale, returns[stages, products]
        overdue = student_cdf(z)
        lost = overdue * (1 - chance) / (1 - chance * overdue)
        for stage, guess in enumerate((GUESS.first_return, GUESS.later_return)):
            settled = came[stage] + pool.sums(products, lost * (stages == stage))
            returns[stage] = pool.ratio(came[stage], settled, guess, RETURN_SHRINKAGE)
        returns = returns.clip(1e-4, MAX_RETURN)
        coming = weights * chance * (1 - overdue) / (1 - chance * overdue)
        longer = pool.sums(products, coming * (log_gap[products] + scale * _student_mean_above(z)))
        more = counts + pool.sums(products, coming)
        log_gap = pool.ratio(totals + longer, more, GUESS.log_gap, shrinkage)
    return log_gap, variance, returns


def student_cdf(z: FloatArray) -> FloatArray:
    """Student's t with 4 degrees of freedom, scaled so that its quartiles are near the normal's."""
    x = z / np.sqrt(3 + z * z)
    return np.asarray(0.5 + x * (3 - x * x) / 4)


def _student_mean_above(z: FloatArray) -> FloatArray:
    square = 3 + z * z
    return np.asarray(2.25 / (square * np.sqrt(square) * (student_cdf(-z) + 1e-9)))
