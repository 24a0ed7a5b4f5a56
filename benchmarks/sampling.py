"""Measure what it costs in accuracy that the ranker learns from a sample of customers."""

import buyagain
from benchmarks.tables import arguments, publish
from buyagain.evaluation.backtest import backtest
from buyagain.ranking.metrics import HEADLINE, paired_difference
from buyagain.recommender.lifecycle.builder import LedgerBuilder
from buyagain.settings import FITTED_MODES, Settings
from buyagain.statistics import training_data

DEFAULT = training_data.SAMPLE_PURCHASES


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--customers", type=int, default=80_000)
    parser.add_argument("--modes", nargs="+", choices=FITTED_MODES, default=FITTED_MODES)
    options = parser.parse_args()
    simulated = buyagain.simulate(options.customers, 43_000, seed=1)
    builder = LedgerBuilder.of(buyagain.read_orders(simulated.orders()), simulated.catalogue())

    lines = builder.ledger.line_count
    # Leaving out a few customers changes which lists are drawn, and shows how much refits differ.
    samples = {"everyone": lines, "nearly everyone": lines * 0.85}
    samples |= {f"{DEFAULT:,} (default)": DEFAULT, f"{DEFAULT // 4:,}": DEFAULT // 4}

    rows = []
    for mode in options.modes:
        metric, best = HEADLINE[mode], None
        for name, purchases in samples.items():
            training_data.SAMPLE_PURCHASES = purchases
            week = backtest(
                builder.training_data(Settings()), ["boosted", "frequency"], mode, 1, {}
            ).folds[0]
            scores = week.values["boosted"][metric]
            best = scores if best is None else best
            change = paired_difference(scores - best, week.customers)
            interval = f"{change.mean:+.4f} ({change.low:+.4f} to {change.high:+.4f})"
            means = (f"{week.mean(model, metric):.4f}" for model in ("boosted", "frequency"))
            rows.append([f"`{mode}`, {metric}", name, *means, "" if scores is best else interval])
    header = ["Mode", "Purchases sampled", "`boosted`", "`frequency`", "Against everyone (95%)"]
    publish("sampling", header, rows, options.write)


if __name__ == "__main__":
    main()
