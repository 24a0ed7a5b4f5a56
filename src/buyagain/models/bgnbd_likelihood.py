"""BG/NBD (Fader, Hardie and Lee, 2005), fitted to many products at once.

A buyer purchases at a rate drawn from gamma(r, α) and, after each purchase, drops out with a
chance drawn from beta(a, b). The `classic` form gives no chance to drop out after the first
purchase, so it holds one-time buyers alive for ever. The default gives them that chance too
(MBG/NBD).

Parameters are rows of (r, α, a, b), with α in the unit of the buyers' times.
"""

from typing import NamedTuple

import numpy as np

from buyagain.numeric.arrays import FloatArray, IntArray, owners_of, rows_of, starts_of

# How firmly a group is held to its pool: 1 / variance of a normal prior on each log parameter.
POOLING = 1.0
# A group with fewer buyers takes its pool's parameters as they are.
MIN_BUYERS = 5
POOL_BUYERS = 20_000
BLOCK_BUYERS = 16_000  # so that a block's arrays stay in the processor's cache
MAX_STEPS = 100
MAX_STEP_SIZE = 2.0
SETTLED = 1e-4

_UPPER = np.triu_indices(4)


class Buyers(NamedTuple):
    """One entry a buyer. Times count from their first purchase."""

    repeats: IntArray  # x: purchases after the first
    recency: FloatArray  # t_x: the time of the last
    age: FloatArray  # T: the time of the cutoff

    def take(self, rows: IntArray | slice) -> "Buyers":
        return Buyers(self.repeats[rows], self.recency[rows], self.age[rows])


def chance_alive(buyers: Buyers, parameters: FloatArray, classic: bool = False) -> FloatArray:
    """Return the chance that each buyer has not dropped out; one row of parameters, or one each."""
    r, alpha, a, b = parameters.T
    silence = np.log((alpha + buyers.age) / (alpha + buyers.recency))
    return np.exp(-np.logaddexp(0, _dropout_odds(buyers.repeats, silence, r, a, b, classic)))


def chance_of_purchase(
    buyers: Buyers, parameters: FloatArray, within: float, classic: bool = False
) -> FloatArray:
    """Return P(alive) × (1 − ((α + T) / (α + T + within)) ^ (r + x))."""
    r, alpha, _, _ = parameters.T
    if_alive = -np.expm1(-(r + buyers.repeats) * np.log1p(within / (alpha + buyers.age)))
    return np.asarray(chance_alive(buyers, parameters, classic) * if_alive)


def log_likelihood(buyers: Buyers, parameters: FloatArray, classic: bool = False) -> float:
    """Return the log-likelihood of all buyers under one row of parameters."""
    groups = _Groups(buyers, np.array([0, len(buyers.age)]), classic)
    return float(groups.likelihood(parameters.reshape(1, 4))[0][0])


def fit_bgnbd(
    buyers: Buyers,
    groups: IntArray | None = None,
    classic: bool = False,
    pools: FloatArray | None = None,
) -> FloatArray:
    """Return a row of parameters for each group, or one row for all buyers.

    Each group is drawn towards its row of `pools`, by default the fit to all buyers. The prior
    gives every group a finite optimum, and no step is taken that fails to climb towards it.
    """
    buyers = Buyers(*map(np.asarray, buyers, (np.int64, float, float)))
    if groups is None:
        return _fit_all(buyers, classic)
    sizes = np.bincount(groups, minlength=0 if pools is None else len(pools))
    if pools is None:
        pools = np.repeat(_fit_all(buyers, classic), len(sizes), axis=0)
    fitted, starts, order = pools.copy(), starts_of(sizes), np.argsort(groups, kind="stable")
    large = np.flatnonzero(sizes >= MIN_BUYERS)
    blocks = np.cumsum(sizes[large]) // BLOCK_BUYERS
    for block in np.split(large, np.flatnonzero(np.diff(blocks)) + 1) if len(large) else ():
        block_starts, rows = rows_of(starts, block)
        chosen = _Groups(buyers.take(order[rows]), block_starts, classic)
        fitted[block] = _maximise_posterior(chosen, pools[block], POOLING)
    return fitted


def _fit_all(buyers: Buyers, classic: bool) -> FloatArray:
    """Maximum likelihood, but for a prior that weakens as repeat buyers add up."""
    count = len(buyers.age)
    guess = np.array([[1.0, buyers.age.sum() / max(count, 1) or 1.0, 1.0, 2.0]])
    if not count:
        return guess
    some = buyers.take(slice(None, None, -(-count // POOL_BUYERS)))
    everyone = _Groups(some, np.array([0, len(some.age)]), classic)
    return _maximise_posterior(everyone, guess, POOLING / (1 + np.count_nonzero(some.repeats)))


def _dropout_odds(
    repeats: IntArray,
    silence: FloatArray,
    r: FloatArray,
    a: FloatArray,
    b: FloatArray,
    classic: bool,
) -> FloatArray:
    """Return the log odds of having left, given silence = ln((α + T) / (α + t_x))."""
    stayed = repeats - classic
    odds = np.log(a / (b + np.maximum(stayed, 0))) + (r + repeats) * silence
    return np.where(stayed < 0, -np.inf, odds) if classic else odds


class _Groups:
    """Buyers sorted by group. Group g has buyers starts[g]:starts[g + 1], at least one."""

    def __init__(self, buyers: Buyers, starts: IntArray, classic: bool) -> None:
        self.buyers, self.starts, self.classic = buyers, starts, classic
        # With whole x, a ratio of gamma functions is a product over j < x. So each group needs
        # only counts: for each j, how many buyers have more than j repeats, and at least j.
        self.count_starts = starts_of(np.maximum.reduceat(buyers.repeats, starts[:-1]) + 1)
        group = owners_of(self.count_starts)
        exactly = np.bincount(self.count_starts[owners_of(starts)] + buyers.repeats)
        self.j = np.arange(len(group)) - self.count_starts[group]
        self.above = starts[group + 1] - np.cumsum(exactly)
        self.stayed = self.above if classic else self.above + exactly

    def take(self, groups: IntArray) -> "_Groups":
        starts, rows = rows_of(self.starts, groups)
        return _Groups(self.buyers.take(rows), starts, self.classic)

    def likelihood(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return each group's log-likelihood, with its gradient and Hessian in log parameters."""
        sums = np.add.reduceat(self._by_buyer(parameters), self.starts[:-1], axis=1)
        sums += np.add.reduceat(self._by_count(parameters), self.count_starts[:-1], axis=1)
        gradient, hessian = sums[1:5].T * parameters, np.empty((len(parameters), 4, 4))
        hessian[:, *_UPPER] = hessian[:, *_UPPER[::-1]] = sums[5:].T
        hessian *= parameters[:, :, None] * parameters[:, None, :]
        return sums[0], gradient, hessian + gradient[:, :, None] * np.eye(4)

    def _by_buyer(self, parameters: FloatArray) -> FloatArray:
        """Return r ln α − (r + x) ln(α + T) + ln(1 + odds), its 4 slopes and 10 curvatures."""
        r, alpha, a, b = np.repeat(parameters.T, np.diff(self.starts), axis=1)
        x, shape = self.buyers.repeats, r + self.buyers.repeats
        by_age, by_recency = 1 / (alpha + self.buyers.age), 1 / (alpha + self.buyers.recency)
        silence, log_by_age = np.log(by_recency / by_age), np.log(by_age)
        odds = _dropout_odds(x, silence, r, a, b, self.classic)
        softplus = np.maximum(odds, 0) + np.log(1 + np.exp(-np.abs(odds)))
        left = np.exp(odds - softplus)
        by_alpha, by_a, by_b = 1 / alpha, 1 / a, 1 / (b + np.maximum(x - self.classic, 0))
        slopes = np.array([silence, shape * (by_age - by_recency), by_a, -by_b])

        terms, log_alpha = np.empty((15, len(x))), np.log(alpha)
        terms[0] = r * log_alpha + shape * log_by_age + softplus
        np.multiply(left, slopes, out=terms[1:5])
        unsure = terms[1:5] * (1 - left)
        for row, (one, other) in enumerate(zip(*_UPPER, strict=True), 5):
            np.multiply(unsure[one], slopes[other], out=terms[row])
        terms[1] += log_alpha + log_by_age
        terms[2] += r * by_alpha - shape * by_age
        terms[6] += by_alpha - by_age + left * (by_age - by_recency)  # r, α
        squares = (1 - left) * by_age**2 + left * by_recency**2
        terms[9] += shape * squares - r * by_alpha**2  # α, α
        terms[12] -= left * by_a**2  # a, a
        terms[14] += left * by_b**2  # b, b
        return terms

    def _by_count(self, parameters: FloatArray) -> FloatArray:
        """Likewise for Σ ln(r + j) and Σ ln((b + j) / (a + b + j))."""
        r, _, a, b = np.repeat(parameters.T, np.diff(self.count_starts), axis=1)
        by_r, by_b, by_both = 1 / (r + self.j), 1 / (b + self.j), 1 / (a + b + self.j)
        terms = np.zeros((15, len(r)))
        terms[0] = self.stayed * np.log(by_both / by_b) - self.above * np.log(by_r)
        terms[1], terms[5] = self.above * by_r, -self.above * by_r**2
        terms[3], terms[4] = -self.stayed * by_both, self.stayed * (by_b - by_both)
        terms[12] = terms[13] = self.stayed * by_both**2
        terms[14] = terms[12] - self.stayed * by_b**2
        return terms


def _maximise_posterior(groups: _Groups, pools: FloatArray, pooling: float) -> FloatArray:
    """Newton's method on each group's log posterior, halving any step that does not climb."""
    centre = np.log(pools)
    best, height = centre.copy(), np.full(len(pools), -np.inf)
    active, step = np.arange(len(pools)), np.zeros_like(centre)
    for _ in range(MAX_STEPS):
        tried = best[active] + step
        value, gradient, hessian = groups.likelihood(np.exp(tried))
        away = tried - centre[active]
        value -= pooling / 2 * (away**2).sum(axis=1)
        climbs = value > height[active]
        best[active[climbs]], height[active[climbs]] = tried[climbs], value[climbs]
        step /= 2
        step[climbs] = _newton_step(
            (gradient - pooling * away)[climbs], (pooling * np.eye(4) - hessian)[climbs], pooling
        )
        moving = np.flatnonzero(np.abs(step).max(axis=1) > SETTLED)
        if not len(moving):
            break
        if len(moving) < len(active):
            groups, active, step = groups.take(moving), active[moving], step[moving]
    return np.exp(best)


def _newton_step(gradient: FloatArray, curvature: FloatArray, least: float) -> FloatArray:
    """Take each axis's curvature by its size, so that the step leads uphill at a saddle too."""
    sizes, axes = np.linalg.eigh(curvature)
    along = np.einsum("gij,gi->gj", axes, gradient) / np.maximum(np.abs(sizes), least / 4)
    step = np.einsum("gij,gj->gi", axes, along)
    return np.asarray(step / np.maximum(np.abs(step).max(axis=1, keepdims=True) / MAX_STEP_SIZE, 1))
