"""Due dates on the last two 28-day windows of each public data set, beside simpler methods."""

import sys

import numpy as np

from benchmarks.datasets import SETS, dataset
from benchmarks.tables import arguments, publish
from buyagain.evaluation.due import OURS, DueEvaluation, evaluate_due
from buyagain.recommender.builder import LedgerBuilder
from buyagain.settings import Settings

TEST_DAYS = 56
MIN_IN_BAND = 500
LOSSES = {"log_loss_7": "7 days", "log_loss_28": "28 days"}
ERRORS = {"median_error": "median", "mean_error": "mean"}
CHANCES = [OURS, "bgnbd", "decayed", "pg"]
DATES = [OURS, "bgnbd", "pg", "own interval", "30 days"]


def lead(result: DueEvaluation, metric: str, rivals: list[str]) -> float:
    best = min(result.methods[rival][metric] for rival in rivals)
    return 1 - result.methods[OURS][metric] / best


def worst_band(result: DueEvaluation) -> float:
    ratios = [band.ratio for band in result.bands if band.low and band.pairs >= MIN_IN_BAND]
    return float(np.abs(np.array(ratios) - 1).max())


def holds(name: str, result: DueEvaluation) -> bool:
    ours = result.methods[OURS]
    return (
        all(lead(result, loss, CHANCES[1:]) > 0 for loss in LOSSES)
        and all(lead(result, error, DATES[-2:]) > 0 for error in ERRORS)
        and worst_band(result) <= 0.2
        and 0.72 <= ours["coverage"] <= 0.88
        # One year cannot teach the other two their season.
        and (name != "Complete Journey" or abs(ours["level"] - 1) <= 0.15)
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--light", action="store_true", help="as fitted beside a simple model")
    parser.add_argument("--validation", action="store_true", help="the two windows before")
    asked = parser.parse_args()
    losses, errors, levels, missed = [], [], [], []
    for name in SETS:
        given = dataset(asked.data, name)
        shop = LedgerBuilder.of(given["orders"], given["products"]).training_data(Settings())
        shop = shop.until(shop.day - TEST_DAYS * asked.validation)
        result = evaluate_due(shop, TEST_DAYS, asked.light)
        found = result.methods
        for loss, label in LOSSES.items():
            figures = (f"{found[method][loss]:.4f}" for method in CHANCES)
            losses.append([name, label, *figures, f"{lead(result, loss, CHANCES[1:]):.1%}"])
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

    write = asked.write and not (asked.light or asked.validation)
    publish("due_loss", ["Log-loss", "within", *CHANCES, "below the best other"], losses, write)
    publish("due_dates", ["Days off", "", *DATES, "below the last two"], errors, write)
    header = ["", "reorders", "observed / predicted (by window)", "worst band", "in the 80% range"]
    publish("due_calibration", header, levels, write)
    if missed and not (asked.light or asked.validation):
        sys.exit(f"Below what is promised on {', '.join(missed)}.")


if __name__ == "__main__":
    main()
