"""`auto` beside the best simple model, chosen in hindsight, on simulated shops of three sizes."""

from itertools import product

import buyagain
from benchmarks.tables import arguments, publish
from buyagain.models.registry import SIMPLE
from buyagain.settings import FITTED_MODES


def main() -> None:
    asked, rows = arguments(__doc__, data=False).parse_args(), []
    for sparse, customers, mode in product((False, True), (50, 500, 5_000), FITTED_MODES):
        shop = buyagain.simulate(customers, days=365 if sparse else 120, seed=11, sparse=sparse)
        label = ["sparse" if sparse else "grocer", f"{customers:,}", mode]
        try:
            found = buyagain.evaluate(
                shop.orders(),
                products=shop.catalogue(),
                models=["auto", *SIMPLE],
                mode=mode,
                due=False,
            )
        except buyagain.BuyAgainError:
            rows.append([*label, "nobody to test on", "", "", ""])
            continue
        means = {model: found.metrics[model][found.headline] for model in found.models}
        best = max(SIMPLE, key=means.get)
        gain, chosen = found.difference("auto", best), {fold.chosen["auto"] for fold in found.folds}
        rows.append(
            [
                *label,
                ", ".join(sorted(chosen)),
                f"{means['auto']:.3f}",
                f"{best} {means[best]:.3f}",
                f"{gain.low:+.3f} to {gain.high:+.3f}",
            ]
        )
    header = ["shop", "customers", "mode", "auto chose", "auto", "best simple", "gain (95%)"]
    publish("small-shops", header, rows, asked.write)


if __name__ == "__main__":
    main()
