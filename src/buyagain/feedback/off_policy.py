"""An off-policy estimate of how many more clicks another order would get.

It assumes the position-based click model: the chance of a click is the card's attractiveness times
its position's examination propensity. In a shuffled list each card is equally likely to stand
anywhere, so where clicks fall there measures the propensities. A logged click then counts for any
order by its inverse propensity score:

    propensity of the card's position in that order / its expected propensity in the log

where the expectation is over the chance of a shuffle, so it is never 0, even for a card that
usually stands where nobody scrolls.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from buyagain.feedback.correction import POSITIONS
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.state.widget_log import ServedList

# Stricter than the usual 95%, because every fit looks at the growing log again.
CONFIDENCE = 0.99
MIN_CUSTOMERS = 30
RESAMPLES = 2_000
# More customers than this are resampled in groups, which bounds the memory.
MAX_CLUSTERS = 2_000
# Each propensity is shrunk towards a power law with the weight of about so many clicks.
SHRINKAGE = 20.0
PROPENSITY_STEPS = 12
# With so many clicks in shuffled lists, the estimate from all lists loses half its weight.
FADING_CLICKS = 200


class Click(NamedTuple):
    """A logged click, with the card's position as shown and in the corrected order."""

    customer: int
    served: ServedList
    shown: int
    corrected: int
    weight: float = 1.0  # how many it stands for, if the log was sampled


class Estimate(msgspec.Struct, frozen=True):
    """Clicks in the corrected order / clicks in the model's order − 1, with its interval."""

    lift: float
    low: float
    high: float


def estimate_lift(clicks: Sequence[Click]) -> Estimate | None:
    """Return the estimate, or None if too few customers have clicked in shuffled lists.

    It is a weighted geometric mean of two estimates. That from the shuffled lists alone is noisy.
    That from all lists has more clicks but is biased by any error in the propensities, so its
    weight fades as shuffled clicks come in. The interval is from a Bayesian bootstrap of customers.
    """
    from scipy import sparse

    if len({click.customer for click in clicks if click.served.shuffled}) < MIN_CUSTOMERS:
        return None
    cards = [click.served.cards[click.shown] for click in clicks]
    usual, original = np.array([(card.usual_position, card.rank) for card in cards]).T
    clusters, shown, corrected = np.array(
        [(click.customer % MAX_CLUSTERS, click.shown, click.corrected) for click in clicks]
    ).T
    shuffled = np.array([click.served.shuffled for click in clicks])
    chances = np.array([click.served.shuffle_chance for click in clicks])
    last = np.array([min(len(click.served.cards), POSITIONS) - 1 for click in clicks])
    resamples = np.random.default_rng(0).exponential(size=(RESAMPLES + 1, clusters.max() + 1))
    resamples[0] = 1  # the log as it is

    def totals(weights: FloatArray, cells: IntArray, size: int) -> FloatArray:
        """Add up the clicks' weights by resample and cell."""
        table = sparse.csr_array((weights, (clusters, cells)), (resamples.shape[1], size))
        return np.asarray(resamples @ table)

    fell = totals(shuffled * 1.0, last * POSITIONS + shown, POSITIONS**2)
    propensities = _propensities(fell.reshape(-1, POSITIONS, POSITIONS))
    means = propensities.cumsum(1) / np.arange(1, POSITIONS + 1)

    def clicks_in(order: IntArray, weights: FloatArray, chances: FloatArray) -> FloatArray:
        # Clicks that get the same score are added up first, which saves time and memory.
        _, first, cells = np.unique(
            np.column_stack([order, usual, last, chances]), True, True, axis=0
        )
        chance = chances[first]
        logged = (1 - chance) * propensities[:, usual[first]] + chance * means[:, last[first]]
        scores = propensities[:, order[first]] / logged
        return np.asarray((totals(weights, cells, len(first)) * scores).sum(1))

    def ratio(weights: FloatArray, chances: FloatArray) -> FloatArray:
        return clicks_in(corrected, weights, chances) / clicks_in(original, weights, chances)

    # A shuffled list stands for all page views, so it counts by the inverse of its chance.
    inverse_chances = np.divide(1, chances, out=np.zeros(len(clicks)), where=shuffled)
    from_shuffled = ratio(inverse_chances, np.ones(len(clicks)))
    from_all = ratio(np.array([click.weight for click in clicks]) * (chances > 0), chances)
    share = 0.5 / (1 + (shuffled.sum() / FADING_CLICKS) ** 2)
    ratios = from_shuffled ** (1 - share) * from_all**share
    low, high = np.quantile(ratios[1:], [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
    return Estimate(float(ratios[0]) - 1, low - 1, high - 1)


def _propensities(clicks: FloatArray) -> FloatArray:
    """Fit each resample's propensities to its clicks by list size and position, up to a factor."""
    by_size, by_position = clicks.sum(2), clicks.sum(1)
    power_law = np.vander(np.log(np.arange(1, POSITIONS + 1)), 2)
    identity = np.eye(POSITIONS)
    penalty = SHRINKAGE * (identity - power_law @ np.linalg.pinv(power_law))
    logs = np.zeros_like(by_position)
    for _ in range(PROPENSITY_STEPS):  # of Newton's method on the penalised likelihood
        propensities = np.exp(logs)
        attractiveness = by_size / propensities.cumsum(1)
        # A position exists in every list that is longer than it.
        expected = propensities * attractiveness[:, ::-1].cumsum(1)[:, ::-1]
        curvature = (expected[:, :, None] + 1e-6) * identity + penalty
        slope = by_position - expected - logs @ penalty
        logs += np.linalg.solve(curvature, slope[:, :, None])[:, :, 0].clip(-1, 1)
    return np.asarray(np.exp(logs))
