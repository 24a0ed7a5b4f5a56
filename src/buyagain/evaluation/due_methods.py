"""What `due` and the simpler ways of timing a reorder would have said at one cutoff."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from buyagain.arrays import BoolArray, FloatArray, IntArray
from buyagain.days import WEEK
from buyagain.ledger.histories import Histories
from buyagain.models.baselines import Decayed
from buyagain.models.bgnbd import BetaGeometric, Curve
from buyagain.models.paper import PoissonGamma
from buyagain.parallel import thread_map
from buyagain.recommender.batches import CUSTOMERS_PER_BATCH, PURCHASES_PER_BATCH
from buyagain.statistics.training_data import TrainingData, known_on
from buyagain.timing import USUAL_WINDOW, fit_timing
from buyagain.timing.correction import Correction
from buyagain.timing.examples import days_to_next, openness
from buyagain.timing.forecast import QUANTILES, whole_days

WINDOWS = (WEEK, USUAL_WINDOW)
FIXED_DELAY = 30


class Guess(NamedTuple):
    # For each of WINDOWS, each pair's chance of a reorder. Empty for a method that has none.
    chances: dict[int, FloatArray]
    # For the pairs that did reorder: days to the due date, then to each end of its range if any.
    dates: Sequence[IntArray]

    @classmethod
    def joined(cls, parts: Sequence["Guess"]) -> "Guess":
        chances = {n: np.concatenate([part.chances[n] for part in parts]) for n in parts[0].chances}
        dates = zip(*(part.dates for part in parts), strict=True)
        return cls(chances, [np.concatenate(column) for column in dates])


def guesses(data: TrainingData, past: Histories, came: BoolArray, light: bool) -> dict[str, Guess]:
    """`came` marks the pairs whose dates are wanted. It shapes no answer."""
    statistics, pairs = data.statistics(), past.pairs

    def after(days: FloatArray | int) -> Guess:
        ahead = np.rint(pairs.last + days - data.day)[came].astype(np.int32)
        return Guess({}, [ahead.clip(0, USUAL_WINDOW - 1)])

    daily = PoissonGamma().score_pairs(past, statistics, data.day).clip(0, None)
    bgnbd = BetaGeometric()
    bgnbd.fit(data, "again")
    return {
        "due": _due(data, past, came, light),
        "decayed": _calibrated_decayed(data, past),
        "bgnbd": _from_curve(bgnbd.curve(past, data.day), came),
        "pg": _from_curve(lambda days, rows: 1 - (1 - daily[rows]) ** days, came),
        "own interval": after(statistics.usual_intervals(pairs)),
        f"{FIXED_DELAY} days": after(FIXED_DELAY),
    }


def _due(data: TrainingData, past: Histories, came: BoolArray, light: bool) -> Guess:
    timing, starts = fit_timing(data, light), past.pairs.starts

    def guess(run: tuple[int, int]) -> Guess:
        forecast = timing.forecast(past.part(*run), data.statistics(), data.day, USUAL_WINDOW)
        dated = forecast.take(np.flatnonzero(came[starts[run[0]] : starts[run[1]]]))
        return Guess({days: forecast.within(days) for days in WINDOWS}, dated.dates(USUAL_WINDOW))

    return Guess.joined(
        list(thread_map(guess, past.runs(PURCHASES_PER_BATCH, CUSTOMERS_PER_BATCH)))
    )


def _from_curve(within: Curve, came: BoolArray) -> Guess:
    pairs = np.flatnonzero(came)
    curve = np.array([within(half / 2, pairs) for half in range(1, 2 * USUAL_WINDOW + 1)])
    halves = np.array([(curve < share * curve[-1]).sum(axis=0) for share in QUANTILES])
    return Guess({days: within(days, slice(None)) for days in WINDOWS}, whole_days(halves))


def _calibrated_decayed(data: TrainingData, past: Histories) -> Guess:
    """Turn scores into chances by a logistic curve, fitted to the window before."""

    def signals(histories: Histories, day: int) -> FloatArray:
        scores = np.log(Decayed().score_pairs(histories, data.statistics(), day) + 1e-9)
        return np.array([scores, scores**2])

    chances = {}
    for days in WINDOWS:
        day = data.day - days
        earlier = known_on(data.sample, day, data.settings)
        odds: FloatArray = np.zeros(len(past.pairs.products))
        if len(earlier.days):
            bought = days_to_next(earlier, data.sample, day) < days
            shut = np.full(len(bought), np.log(openness(data.sample, data.day, days).mean()))
            odds = Correction.fit(signals(earlier, day), bought, shut).shifts(
                signals(past, data.day)
            )
        chances[days] = 1 / (1 + np.exp(-odds))
    return Guess(chances, [])
