"""What `due` and the simpler ways of timing a reorder would have said at one cutoff."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from buyagain.days import WEEK
from buyagain.learners.linear import fit_logistic
from buyagain.ledger.histories import Histories
from buyagain.models.baselines import Decayed
from buyagain.models.bgnbd import BetaGeometric, Curve
from buyagain.models.paper import PoissonGamma
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray, owners_of, sample_rows
from buyagain.numeric.parallel import thread_map
from buyagain.statistics.training_data import TrainingData, known_on
from buyagain.timing import USUAL_WINDOW, Timing
from buyagain.timing.curve import Dates
from buyagain.timing.series import NEVER

WINDOWS = (WEEK, USUAL_WINDOW)
FIXED_DELAY = 30
CALIBRATED_PAIRS = 150_000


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


def days_to_next(past: Histories, later: Histories, day: int) -> IntArray:
    """Return each past pair's days from `day` to its next purchase in `later`, or NEVER."""
    future = later.since(day).pairs
    wanted, known = (
        owners_of(pairs.starts).astype(np.int64) << 32 | pairs.products
        for pairs in (past.pairs, future)
    )
    place = np.searchsorted(known, wanted)
    found = np.append(known, -1)[place] == wanted
    return np.where(found, np.append(future.first - day, 0)[place], NEVER)


def guesses(
    data: TrainingData, timing: Timing, past: Histories, came: BoolArray
) -> dict[str, Guess]:
    """`came` marks the pairs whose dates are wanted. It shapes no answer."""
    statistics, pairs = data.statistics(), past.pairs

    def after(days: FloatArray | int) -> Guess:
        ahead = np.rint(pairs.last + days - data.day)[came].astype(np.int32)
        return Guess({}, [ahead.clip(0, USUAL_WINDOW - 1)])

    daily = PoissonGamma().score_pairs(past, statistics, data.day).clip(0, None)
    bgnbd = BetaGeometric()
    bgnbd.fit(data, "again")
    return {
        "due": _due(data, timing, past, came),
        "decayed": _calibrated_decayed(data, past),
        "bgnbd": _from_curve(bgnbd.curve(past, data.day), came),
        "pg": _from_curve(lambda days, rows: 1 - (1 - daily[rows]) ** days, came),
        "own interval": after(statistics.usual_intervals(pairs)),
        f"{FIXED_DELAY} days": after(FIXED_DELAY),
    }


def _due(data: TrainingData, timing: Timing, past: Histories, came: BoolArray) -> Guess:
    starts = past.pairs.starts

    def guess(run: tuple[int, int]) -> Guess:
        curves = timing.of(past.part(*run), data.statistics()).on(data.day)
        dates = curves.take(np.flatnonzero(came[starts[run[0]] : starts[run[1]]])).dates(
            USUAL_WINDOW
        )
        return Guess({days: curves.within(days) for days in WINDOWS}, dates[:3])

    return Guess.joined(list(thread_map(guess, past.runs())))


def _from_curve(within: Curve, came: BoolArray) -> Guess:
    pairs = np.flatnonzero(came)
    curves = np.column_stack([within(days + 1, pairs) for days in range(USUAL_WINDOW)])
    dates = Dates.of(curves.astype(float).ravel(), np.full(len(pairs), USUAL_WINDOW))
    return Guess({days: within(days, slice(None)) for days in WINDOWS}, dates[:3])


def _calibrated_decayed(data: TrainingData, past: Histories) -> Guess:
    """Turn scores into chances by a logistic curve, fitted to the window before."""

    def signals(histories: Histories, day: int) -> FloatArray:
        scores = np.log(Decayed().score_pairs(histories, data.statistics(), day) + 1e-9)
        return np.array([np.ones(len(scores)), scores, scores**2])

    chances, now, ridge = {}, signals(past, data.day), np.ones(3)
    for days in WINDOWS:
        day = data.day - days
        earlier = known_on(data.sample, day, data.settings)
        rows = sample_rows(len(earlier.pairs.products), CALIBRATED_PAIRS)
        odds: FloatArray = np.zeros(now.shape[1])
        if len(rows):
            design, bought = (
                signals(earlier, day)[:, rows],
                days_to_next(earlier, data.sample, day)[rows] < days,
            )
            slopes = fit_logistic(design, bought, np.zeros(len(rows)), ridge, 0 * ridge, 1e-7)
            # No slope is followed beyond the scores that were seen.
            odds = slopes @ now.clip(design.min(axis=1)[:, None], design.max(axis=1)[:, None])
        chances[days] = 1 / (1 + np.exp(-odds))
    return Guess(chances, [])
