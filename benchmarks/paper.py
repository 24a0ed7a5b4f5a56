"""The paper's models and the baselines on the last four weeks, against the reference figures."""

import sys

import buyagain
from benchmarks.datasets import SETS, dataset
from benchmarks.tables import arguments, publish

MODELS = ["rcp", "atd", "pg", "mpg", "frequency", "decayed"]
REFERENCE_SETTINGS = {"pooling": 0, "min_repeaters": 2}
# From an independent implementation of the same protocol.
REFERENCE = {
    "Complete Journey": [0.203, 0.107, 0.320, 0.350, 0.380, 0.399],
    "Ta-Feng": [0.254, 0.182, 0.187, 0.266, 0.312, 0.277],
    "Online Retail": [0.256, 0.209, 0.256, 0.347, 0.360, 0.338],
}
TOLERANCE = 0.01


def main() -> None:
    asked = arguments(__doc__).parse_args()
    rows, clip_limit = [], 0.0
    for name in SETS:
        shop = dataset(asked.data, name)
        rows.append([name, "reference figure", *(f"{figure:.3f}" for figure in REFERENCE[name])])
        for label, settings in (("reference settings", REFERENCE_SETTINGS), ("defaults", {})):
            metrics = buyagain.evaluate(**shop, models=MODELS, **settings).metrics
            found = [metrics[model]["ndcg@3"] for model in MODELS]
            rows.append(["", label, *(f"{figure:.3f}" for figure in found)])
            if settings:
                gaps = (abs(a - b) for a, b in zip(found, REFERENCE[name], strict=True))
                clip_limit = max(clip_limit, *gaps)
    publish("paper", ["nDCG@3", "", *MODELS], rows, asked.write)
    if clip_limit > TOLERANCE:
        sys.exit(f"A figure is {clip_limit:.3f} from its reference.")


if __name__ == "__main__":
    main()
