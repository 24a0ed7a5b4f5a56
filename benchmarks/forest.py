"""Time the tree evaluator against LightGBM's `predict`, each on one thread."""

import time
import timeit
from functools import partial

import lightgbm
import numpy as np

from benchmarks.tables import arguments, publish
from buyagain.learners.forest import Forest

FEATURES, TREES, LEAVES = 60, 250, 32


def rows(count, random):
    features = random.normal(size=(count, FEATURES)).astype(np.float32)
    features[:, :20][random.random((count, 20)) < 0.2] = np.nan
    return features


def microseconds(predict, batches):
    """Return the best time of a call. Batches differ, or the processor would learn the branches."""
    timer = timeit.Timer(lambda: [predict(batch) for batch in batches], timer=time.process_time)
    return min(timer.repeat(5, 1)) / len(batches) * 1e6


def main():
    options = arguments(__doc__, data=False).parse_args()
    random = np.random.default_rng(0)
    features = rows(20_000, random)
    signal = np.sin(np.nan_to_num(features)) @ (1 / np.arange(1, FEATURES + 1))
    labels = signal + random.logistic(size=len(signal)) > 1
    settings = {"objective": "binary", "num_leaves": LEAVES, "num_threads": 1, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(features, labels), TREES)
    forest = Forest(booster.model_to_string())
    theirs = partial(booster.predict, raw_score=True, num_threads=1)

    table = []
    for size in (20, 200, 4000):
        batches = [rows(size, random) for _ in range(12_000 // size)]
        transposed = [np.ascontiguousarray(batch.T) for batch in batches]
        assert np.array_equal(forest.predict(transposed[0]), theirs(batches[0]))
        slow, fast = microseconds(theirs, batches), microseconds(forest.predict, transposed)
        table.append([f"{size:,}", f"{slow:,.0f} µs", f"{fast:,.0f} µs", f"{slow / fast:.0f}×"])
    publish("forest", ["Candidates", "LightGBM", "buyagain", "Speed-up"], table, options.write)


if __name__ == "__main__":
    main()
