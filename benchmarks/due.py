"""Due dates on the last two 28-day windows of each public data set, beside simpler methods."""

import sys

import numpy as np

from benchmarks.datasets import SETS, training_data
from benchmarks.tables import arguments, publish
from buyagain.evaluation.due import OURS, DueEvaluation, evaluate_due

TEST_DAYS = 56
MIN_IN_BAND = 500
LOSSES = {"log_loss_7": "7 days", "log_loss_28": "28 days"}
ERRORS = {"median_error": "median", "mean_error": "mean"}
CHANCES = [OURS, "bgnbd", "decayed", "pg"]
DATES = [OURS, "bgnbd", "pg", "own interval", "30 days"]
# Release 1.0's log-loss on the same windows.
RELEASE_1 = {
    "Complete Journey": (0.06912, 0.16112),
    "Ta-Feng": (0.04402, 0.14636),
    "Online Retail": (0.08109, 0.21274),
}


def lead(result: DueEvaluation, metric: str, rivals: list[str]) -> float:
    best = min(result.methods[rival][metric] for rival in rivals)
    return 1 - result.methods[OURS][metric] / best


def worst_band(result: DueEvaluation) -> float:
    ratios = [band.ratio for band in result.bands if band.pairs >= MIN_IN_BAND]
    return float(np.abs(np.array(ratios) - 1).max())


def holds(name: str, result: DueEvaluation) -> bool:
    ours = result.methods[OURS]
    return (
        all(lead(result, loss, CHANCES[1:]) > 0 for loss in LOSSES)
        and all(lead(result, error, DATES[-2:]) > 0 for error in ERRORS)
        and all(
            round(ours[loss], 5) <= old for loss, old in zip(LOSSES, RELEASE_1[name], strict=True)
        )
        and worst_band(result) <= 0.2
        and 0.72 <= ours["coverage"] <= 0.88
        # One year cannot teach the other two their season.
        and (name != "Complete Journey" or abs(ours["level"] - 1) <= 0.15)
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--validation", action="store_true", help="the two windows before")
    asked = parser.parse_args()
    losses, errors, levels, missed = [], [], [], []
    for name in SETS:
        shop = training_data(asked.data, name)
        shop = shop.until(shop.day - TEST_DAYS * asked.validation)
        result = evaluate_due(shop, TEST_DAYS)
        found = result.methods
        for (loss, label), old in zip(LOSSES.items(), RELEASE_1[name], strict=True):
            figures = (f"{found[method][loss]:.5f}" for method in CHANCES)
            losses.append([name, label, *figures, "" if asked.validation else f"{old:.5f}"])
        for error, label in ERRORS.items():
            figures = (f"{found[method][error]:.1f}" for method in DATES)
            errors.append([name, label, *figures, f"{lead(result, error, DATES[-2:]):.0%}"])
        by_window = ", ".join(f"{w.observed / w.predicted:.2f}" for w in result.windows)
        level, coverage = f"{found[OURS]['level']:.2f} ({by_window})", found[OURS]["coverage"]
        reorders = sum(window.observed for window in result.windows)
        levels.append(
            [name, f"{reorders:,}", level, f"{worst_band(result):.1%}", f"{coverage:.1%}"]
        )
        missed += [] if holds(name, result) else [name]

    write = asked.write and not asked.validation
    publish("due_loss", ["Log-loss", "within", *CHANCES, "release 1.0"], losses, write)
    publish("due_dates", ["Days off", "", *DATES, "below the last two"], errors, write)
    header = ["", "reorders", "observed / predicted (by window)", "worst band", "in the 80% range"]
    publish("due_calibration", header, levels, write)
    if missed and not asked.validation:
        sys.exit(f"Below what is promised on {', '.join(missed)}.")


if __name__ == "__main__":
    main()
