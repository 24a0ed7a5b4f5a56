"""The wait for a next purchase that a rhythm implies."""

from typing import NamedTuple

import numpy as np

from buyagain.arrays import BoolArray, FloatArray, IntArray

# A logistic with this steepness is closest to the standard normal.
STEEPNESS = 1.7
# However regular someone is, this share of their gaps falls off the rhythm, this widely.
STRAY_SHARE = 0.08
STRAY_SPREAD = 1.0
# The chance of coming back to a product after trying a substitute, against that without.
AFTER_SUBSTITUTE = 0.7


def longer_than(days: FloatArray, log_median: FloatArray, spread: FloatArray | float) -> FloatArray:
    """Return the chance that a log-logistic gap exceeds so many days."""
    exponent = (np.log(np.maximum(days, 0.5)) - log_median) * (STEEPNESS / spread)
    return np.asarray(1 / (1 + np.exp(np.minimum(exponent, 50))))


class Waits(NamedTuple):
    """One entry a pair. The next purchase follows the rhythm from the last one, follows it from
    a substitute bought since, strays from it, or never comes."""

    returns: FloatArray  # the chance of another purchase, as it stood right after the last
    silence: FloatArray  # days since the last
    log_gap: FloatArray  # the median gap, given the last quantity
    spread: FloatArray
    reset: FloatArray  # the chance that a substitute has restarted the clock
    reset_silence: FloatArray
    reset_log_gap: FloatArray

    def take(self, pairs: IntArray | slice) -> "Waits":
        return Waits(*(column[pairs] for column in self))

    def to_come(self, days: FloatArray | float) -> FloatArray:
        """Return the chance, as it stood after the last purchase, of one later than `days` on."""
        # A gap of n whole days stands for the time from n − ½ to n + ½.
        own = self.silence + (days - 0.5)
        kept = longer_than(own, self.log_gap, self.spread)
        strayed = longer_than(own, self.log_gap, np.maximum(self.spread, STRAY_SPREAD))
        restarted = longer_than(self.reset_silence + (days - 0.5), self.reset_log_gap, self.spread)
        in_rhythm = (1 - self.reset) * kept + self.reset * restarted
        return (1 - self.never) * ((1 - STRAY_SHARE) * in_rhythm + STRAY_SHARE * strayed)

    @property
    def never(self) -> FloatArray:
        return 1 - self.returns * (1 - (1 - AFTER_SUBSTITUTE) * self.reset)

    @property
    def substituted(self) -> BoolArray:
        return self.reset > 0.5

    def chances(self, edges: IntArray) -> FloatArray:
        """Return, by span and pair, the chance of a purchase in a span if there was none before."""
        to_come = self.to_come(edges[:, None].astype(self.silence.dtype))
        return (to_come[:-1] - to_come[1:]) / (self.never + to_come[:-1])

    def runs_out(self) -> IntArray:
        """Return the days until the usual gap is over, below 0 if it already is."""
        own = np.exp(self.log_gap) - self.silence
        restarted = np.exp(self.reset_log_gap) - self.reset_silence
        return np.rint(np.where(self.substituted, restarted, own)).astype(np.int32)
