"""Who reorders this week, and on which day, in the two public sets with scheduled deliveries.
Also backtest their reminder lists."""

import sys

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.datasets import WEB_SHOPS, training_data
from benchmarks.due import MIN_IN_BAND
from benchmarks.tables import arguments, publish
from buyagain.days import WEEK, to_day
from buyagain.evaluation.due import reliability
from buyagain.evaluation.due_methods import FIXED_DELAY, days_to_next
from buyagain.evaluation.reminders import evaluate_reminders
from buyagain.timing import USUAL_WINDOW, fit_timing
from buyagain.timing.habits import Habit

PET_FOOD, AMAZON = WEB_SHOPS
HORIZONS = {PET_FOOD: 60, AMAZON: 120}
TEST = {
    PET_FOOD: ["2019-11-01", "2019-12-01", "2020-01-01"],
    AMAZON: ["2021-03-01", "2021-06-01", "2021-09-01"],
}
VALIDATION = {
    PET_FOOD: ["2019-07-01", "2019-08-01", "2019-09-01"],
    AMAZON: ["2020-02-01", "2020-05-01", "2020-08-01", "2020-11-01"],
}
# Who, within three days, and mean error: those of release 1.0, and the floors.
RELEASE_1 = {PET_FOOD: (0.337, 0.373, 7.0), AMAZON: (0.090, 0.173, 20.3)}
FLOORS = {PET_FOOD: (0.54, 0.58, 7.0), AMAZON: (0.13, 0.22, 20.3)}
RECENT_DAYS, NEAR_DAYS = 14, 3


def at_cutoff(whole, day, horizon):
    """Return each pair's wait and chances, and each method's errors for the recent reorders."""
    data, past = whole.until(day), whole.sample.before(day)
    forecasts = fit_timing(data).of(past, data.statistics())
    curves, waited, pairs = forecasts.on(day), days_to_next(past, whole.sample, day), past.pairs
    dated = np.flatnonzero((day - pairs.last <= RECENT_DAYS) & (waited < horizon))
    habits = forecasts.customers.habits[pairs.rows[dated + 1] - 1]
    own = np.where(
        pairs.counts[dated] > 1, habits[:, Habit.median_gap], habits[:, Habit.product_gap]
    )
    rules = (
        (pairs.last[dated] + gaps - day).round().clip(0, horizon - 1) for gaps in (FIXED_DELAY, own)
    )
    errors = np.abs([curves.take(dated).dates(horizon).median, *rules] - waited[dated])
    chances = curves.within(USUAL_WINDOW)
    level = np.full(len(waited), (waited < USUAL_WINDOW).sum() / chances.sum())
    return waited, curves.within(WEEK), chances, level, errors.T


def main():
    parser = arguments(__doc__)
    parser.add_argument("--validation", action="store_true", help="cutoffs before the test's")
    asked, rows, reminders, missed = parser.parse_args(), [], [], []
    for name, cutoffs in (VALIDATION if asked.validation else TEST).items():
        whole = training_data(asked.data, name)
        if asked.validation:
            whole = whole.until(to_day(TEST[name][0]))
        parts = [at_cutoff(whole, to_day(cutoff), HORIZONS[name]) for cutoff in cutoffs]
        waited, in_a_week, chances, levels, errors = map(np.concatenate, zip(*parts, strict=True))
        who = average_precision_score(waited < WEEK, in_a_week)
        near, mean = (errors <= NEAR_DAYS).mean(axis=0), errors.mean(axis=0)
        bands = reliability(chances, waited, levels)
        worst = max(abs(band.ratio - 1) for band in bands if band.pairs >= MIN_IN_BAND)
        old = ["", "", ""] if asked.validation else RELEASE_1[name]
        rows += [
            [name, "who", f"{who:.3f}", "", "", old[0]],
            [name, "within 3 days", *(f"{share:.3f}" for share in near), old[1]],
            [name, "mean days off", *(f"{days:.1f}" for days in mean), old[2]],
            [name, "worst band", f"{worst:.1%}", "", "", ""],
        ]
        floor = FLOORS[name]
        if who < floor[0] or near[0] < floor[1] or mean[0] > floor[2] or worst > 0.2:
            missed.append(name)
        found = evaluate_reminders(whole)
        cells = (f"{own.caught:.1%} / {own.followed:.1%}" for own in found.methods.values())
        reminders.append([name, f"{found.reorders:,}", f"{found.messages:,}", *cells])

    write = asked.write and not asked.validation
    publish(
        "who_and_when",
        ["", "", "due", f"{FIXED_DELAY} days", "own median gap", "release 1.0"],
        rows,
        write,
    )
    publish(
        "reminder_backtest",
        ["Reached / followed", "reorders", "messages", *found.methods],
        reminders,
        write,
    )
    if missed and not asked.validation:
        sys.exit(f"Below what is promised on {', '.join(missed)}.")


if __name__ == "__main__":
    main()
