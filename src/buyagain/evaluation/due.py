"""Backtest due dates: fit before a window of 28 days, and see who reordered in it, and when."""

from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from buyagain.days import to_date
from buyagain.evaluation.due_methods import WINDOWS, Guess, days_to_next, guesses
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.progress import log, track
from buyagain.statistics.training_data import TrainingData, known_on
from buyagain.timing import USUAL_WINDOW, fit_timing
from buyagain.timing.seasons import NO_PROMOTIONS

MIN_CHANCE = 1e-6
OURS = "due"
BANDS = 10


class Window(NamedTuple):
    cutoff: date
    pairs: int  # customers' past products
    predicted: float  # reorders
    observed: int


class Band(NamedTuple):
    """The pairs whose probability was from `low` to below `high`."""

    low: float
    high: float
    predicted: float
    observed: float
    pairs: int
    # Observed over predicted, with each window's overall level divided out.
    ratio: float


@dataclass
class DueEvaluation:
    """Every figure pools all windows' pairs. Dates are judged on the reorders that came."""

    windows: list[Window]  # oldest first
    # For each method, those of log_loss_7, log_loss_28, level, median_error, mean_error (in days)
    # and coverage that it has.
    methods: dict[str, dict[str, float]]
    bands: list[Band]
    within: int = USUAL_WINDOW

    def rival(self, metric: str) -> str:
        """Return the baseline with the lowest value of a loss or an error."""
        rivals = [name for name, own in self.methods.items() if name != OURS and metric in own]
        return min(rivals, key=lambda name: self.methods[name][metric])

    def verdict(self) -> str:
        metric = f"log_loss_{self.within}"
        rival = self.rival(metric)
        gain = 1 - self.methods[OURS][metric] / self.methods[rival][metric]
        if gain <= 0:
            return f"At {self.within} days, {rival} gave better probabilities than due did."
        return f"At {self.within} days, due's log-loss was {gain:.1%} below the next best, {rival}."

    def to_dict(self) -> dict[str, Any]:
        return {
            "within": self.within,
            "verdict": self.verdict(),
            "windows": [
                window._asdict() | {"cutoff": str(window.cutoff)} for window in self.windows
            ],
            "methods": self.methods,
            "calibration": [band._asdict() for band in self.bands],
        }


def evaluate_due(
    all_data: TrainingData, days: int, promotions: IntArray = NO_PROMOTIONS
) -> DueEvaluation | None:
    """Test on the shop's sample in the windows that hold its last `days`, if any has a reorder."""
    windows = -(-days // USUAL_WINDOW)
    tested, waits, answers = [], [], []
    for back in track(range(windows, 0, -1), "Backtesting due dates", windows):
        data = all_data.until(all_data.day - USUAL_WINDOW * back)
        past = known_on(all_data.sample, data.day, data.settings)
        waited = days_to_next(past, all_data.sample, data.day)
        if reorders := int(np.count_nonzero(waited < USUAL_WINDOW)):
            answer = guesses(data, fit_timing(data, promotions), past, waited < USUAL_WINDOW)
            predicted = float(answer[OURS].chances[USUAL_WINDOW].sum())
            tested.append(Window(to_date(data.day), len(waited), predicted, reorders))
            waits.append(waited)
            answers.append(answer)
    if not tested:
        log.info("Due dates were not tested: nothing bought over 28 days ago was reordered since.")
        return None
    waited = np.concatenate(waits)
    pooled = {name: Guess.joined([answer[name] for answer in answers]) for name in answers[0]}
    levels = np.repeat([w.observed / w.predicted for w in tested], [w.pairs for w in tested])
    return DueEvaluation(
        tested,
        {name: measures(guess, waited) for name, guess in pooled.items()},
        reliability(pooled[OURS].chances[USUAL_WINDOW], waited, levels),
    )


def measures(guess: Guess, waited: IntArray) -> dict[str, float]:
    found, came = {}, waited[waited < USUAL_WINDOW]
    if guess.chances:
        for days in WINDOWS:
            chances = guess.chances[days].clip(MIN_CHANCE, 1 - MIN_CHANCE)
            found[f"log_loss_{days}"] = -np.log(
                np.where(waited < days, chances, 1 - chances)
            ).mean()
        found["level"] = len(came) / chances.sum()
    if guess.dates:
        errors = np.abs(guess.dates[0] - came)
        found["median_error"], found["mean_error"] = np.median(errors), errors.mean()
    if len(guess.dates) > 1:
        found["coverage"] = ((guess.dates[1] <= came) & (came <= guess.dates[2])).mean()
    return {name: float(value) for name, value in found.items()}


def reliability(chances: FloatArray, waited: IntArray, levels: FloatArray) -> list[Band]:
    band = np.minimum(chances * BANDS, BANDS - 1).astype(np.int64)
    columns = (
        np.bincount(band, w).tolist()
        for w in (None, chances, waited < USUAL_WINDOW, chances * levels)
    )
    return [
        Band(
            n / BANDS,
            (n + 1) / BANDS,
            predicted / pairs,
            observed / pairs,
            pairs,
            observed / levelled,
        )
        for n, (pairs, predicted, observed, levelled) in enumerate(zip(*columns, strict=True))
        if pairs
    ]
