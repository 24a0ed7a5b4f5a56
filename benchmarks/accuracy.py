"""The default model beside the baselines on the last four weeks of the public data sets."""

import buyagain
from benchmarks.datasets import SETS, WEB_SHOPS, add_weeks_flag, dataset
from benchmarks.tables import arguments, publish

# For each mode: the models shown, and the one that `auto` is set against.
CONTESTS = {
    "again": (["auto", "logistic", "mpg", "frequency", "decayed"], "frequency"),
    "basket": (["auto", "retailhero", "logistic", "itemknn", "frequency", "decayed"], "retailhero"),
}
SETTINGS = {"again": {}, "basket": {"map_products": 0}}
# A week of `amazon` has few repeat buyers, so its lists are tested over more of them.
AMAZON, AMAZON_WEEKS = list(WEB_SHOPS)[1], 12


def main() -> None:
    parser = add_weeks_flag(arguments(__doc__))
    parser.add_argument("--mode", choices=CONTESTS, action="append")
    asked = parser.parse_args()
    for mode in asked.mode or CONTESTS:
        (models, rival), rows, recalls = CONTESTS[mode], [], {}
        for name in [*SETS, AMAZON] if mode == "again" else SETS:
            weeks = AMAZON_WEEKS if name == AMAZON else 4
            shop = dataset(asked.data, name, asked.validation, weeks) | {"folds": weeks}
            found = buyagain.evaluate(**shop, models=models, mode=mode, due=False, **SETTINGS[mode])
            gain = found.difference("auto", rival)
            rows.append(
                [
                    name,
                    *(f"{found.metrics[model][found.headline]:.4f}" for model in models),
                    f"{found.lift('auto', rival):+.1%} ({gain.low:+.4f} to {gain.high:+.4f})",
                    ", ".join(sorted({fold.chosen["auto"] for fold in found.folds})),
                ]
            )
            print(rows[-1], flush=True)
            for model, means in found.metrics.items():
                for metric, recall in means.items():
                    if metric.startswith("source_recall:") and model != "logistic":
                        recalls.setdefault((model, metric.split(":")[1]), []).append(
                            f"{recall:.3f}"
                        )
        header = [
            found.headline,
            *models,
            f"auto over {rival} (95% interval of the gain)",
            "chosen",
        ]
        publish(mode, header, rows, asked.write)
        if recalls:
            rows = [[*source, *shares] for source, shares in recalls.items()]
            publish("sources", ["model", "source", *SETS], rows, asked.write)


if __name__ == "__main__":
    main()
