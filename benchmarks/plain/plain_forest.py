"""The tree evaluator as a plain numba loop, which replays each tree's splits as `Forest` does."""

from functools import cache

import numpy as np

from buyagain.learners import forest
from buyagain.numeric.kernels import kernel

CANDIDATES_AT_ONCE = 128


@cache
def unpacked(text):
    """Return, by tree and split: feature, threshold, whether NaN goes right, source and target."""
    trees = list(map(forest._fields, text.partition("\nend of trees")[0].split("\nTree=")[1:]))
    splits = np.zeros((5, len(trees), max(int(tree["num_leaves"]) for tree in trees) - 1))
    for number, tree in enumerate(trees):
        keys = "split_feature", "threshold", "decision_type"
        rows, thresholds, kinds = (np.array(tree[key].split(), float) for key in keys)
        nan_right = np.where(kinds >= 8, kinds % 4 < 2, thresholds < 0)
        columns = rows, forest._as_float32(thresholds), nan_right, *zip(*forest._moves(tree))  # noqa: B905
        splits[:, number, : len(rows)] = columns
    kinds = np.uintp, np.float32, bool, np.int32, np.int32
    return tuple(map(np.ndarray.astype, splits, kinds))


@kernel
def add_trees(features, splits, leaf_values, scores):
    rows, thresholds, nan_right, sources, targets = splits
    leaves = np.empty(CANDIDATES_AT_ONCE, np.int32)
    for first in range(0, len(scores), CANDIDATES_AT_ONCE):
        count = min(CANDIDATES_AT_ONCE, len(scores) - first)
        for tree in range(len(rows)):
            leaves[:] = 0
            for split in range(rows.shape[1]):
                at = tree, split
                row, threshold, if_nan, source = (
                    rows[at],
                    thresholds[at],
                    nan_right[at],
                    sources[at],
                )
                step = np.int32(targets[at] - source)
                for n in range(count):
                    value = features[row, np.uintp(first + n)]
                    goes_right = (value > threshold) | (if_nan & (value != value))
                    leaves[n] += step if goes_right & (leaves[n] == source) else np.int32(0)
            for n in range(count):
                scores[np.uintp(first + n)] += leaf_values[tree, np.uintp(leaves[n])]


def predict(self, features):
    scores = np.zeros(features.shape[1])
    add_trees(features, unpacked(self.text), self.packed.leaf_values, scores)
    return scores
