"""LightGBM's trees as plain arrays, scored without LightGBM.

Every candidate starts at leaf 0. A tree's splits are replayed in the order they were grown: each
moves the candidates that stand at one leaf, and lie above its threshold, to a new leaf. Features
are first reduced to one-byte bins, so a split costs a few vector instructions and no branch.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from buyagain.errors import UsageError
from buyagain.learners.forest_simd import TREES_PER_GROUP, add_trees, pack_edges, pack_splits
from buyagain.numeric.arrays import FloatArray, IntArray, starts_of
from buyagain.stored import stored

MAX_LEAVES = 256
_MAX_EDGES = 255

# The bits of LightGBM's `decision_type`, and the magnitude up to which it reads a value as zero.
_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
_ZERO = np.float32(1e-35)


@stored("forest", text="text")
@dataclass
class Forest:
    """Boosted trees whose raw scores equal LightGBM's to the last bit."""

    text: str  # from `Booster.model_to_string`

    @cached_property
    def packed(self) -> "PackedTrees":
        return PackedTrees.from_text(self.text)

    @property
    def importances(self) -> FloatArray:
        return self.packed.importances

    def predict(self, features: FloatArray) -> FloatArray:
        """Return raw scores for float32 features of shape (features, candidates)."""
        if features.ndim != 2 or len(features) != len(self.importances):
            raise ValueError(f"Expected {len(self.importances)} features, got {features.shape}.")
        features = np.ascontiguousarray(features, np.float32)
        scores = np.zeros(features.shape[1])
        add_trees(features, *self.packed[1:], scores)
        return scores


class PackedTrees(NamedTuple):
    """Trees as the evaluator wants them. This layout is never stored."""

    importances: FloatArray  # each feature's total gain
    # A row for each column of bins: feature, first row of edges, rows, bin of NaN.
    columns: IntArray
    edges: FloatArray  # as `pack_edges` lays them out
    splits: IntArray  # as `pack_splits` lays them out
    leaf_values: FloatArray  # by tree and leaf; empty trees fill the last group

    @classmethod
    def from_text(cls, text: str) -> "PackedTrees":
        header, *trees = map(_fields, text.partition("\nend of trees")[0].split("\nTree="))
        _check(header, trees)

        def joined(key: str, kind: type) -> NDArray[Any]:
            return np.array(" ".join(tree[key] for tree in trees).split(), kind)

        features, decisions = joined("split_feature", int), joined("decision_type", int)
        if (decisions & (_CATEGORICAL | _ZERO_IS_MISSING)).any():
            raise UsageError(
                "These trees have categorical splits or treat zero as missing. "
                "Train them on numerical features, with NaN for a missing value."
            )
        thresholds = joined("threshold", float)
        # A split that met no NaN in training reads it as zero.
        nan_left = np.where(decisions & _NAN_IS_MISSING, decisions & _DEFAULT_LEFT, thresholds >= 0)
        columns, edges, column, edge = _columns(features, nan_left > 0, _as_float32(thresholds))

        sizes = [int(tree["num_leaves"]) for tree in trees] + [1] * (-len(trees) % TREES_PER_GROUP)
        leaf_values = np.zeros((len(sizes), max(sizes, default=1)))
        moves = []
        for values, tree in zip(leaf_values, trees, strict=False):
            values[: int(tree["num_leaves"])] = tree["leaf_value"].split()
            moves += _moves(tree)
        sources, targets = np.array(moves, int).reshape(-1, 2).T
        gains = np.bincount(
            features, joined("split_gain", float), int(header["max_feature_idx"]) + 1
        )
        return cls(
            importances=gains.astype(float),
            columns=columns,
            edges=edges,
            splits=pack_splits(np.array(sizes, int) - 1, column, edge, sources, targets),
            leaf_values=leaf_values,
        )


def _fields(section: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in section.splitlines())


def _check(header: dict[str, str], trees: list[dict[str, str]]) -> None:
    linear = any(tree.get("is_linear") == "1" for tree in trees)
    if header.get("num_tree_per_iteration") != "1" or "average_output" in header or linear:
        raise UsageError(
            "This is not the text of boosted LightGBM trees with one output and constant leaves. "
            "Train with a binary, ranking or regression objective and the default booster."
        )
    leaves = max((int(tree["num_leaves"]) for tree in trees), default=1)
    if leaves > MAX_LEAVES:
        raise UsageError(f"A tree has {leaves} leaves. Train with at most {MAX_LEAVES}.")


def _moves(tree: dict[str, str]) -> list[tuple[int, int]]:
    """Return the leaf that each split takes candidates from, and the one it sends them to.

    Until it is split, a subtree goes by the number of its leftmost leaf.
    """
    left, right = ([*map(int, tree[side].split())] for side in ("left_child", "right_child"))

    def leftmost(node: int) -> int:
        while node >= 0:
            node = left[node]
        return ~node

    return [(leftmost(node), leftmost(child)) for node, child in enumerate(right)]


def _as_float32(thresholds: FloatArray) -> FloatArray:
    """Return the greatest float32 that LightGBM sends left at each threshold."""
    with np.errstate(over="ignore"):
        rounded = thresholds.astype(np.float32)
    down = np.float32(-np.inf)
    rounded = np.where(rounded > thresholds, np.nextafter(rounded, down), rounded)
    beside_zero = np.where(thresholds >= 0, _ZERO, np.nextafter(-_ZERO, down))
    return np.where(np.abs(rounded) <= _ZERO, beside_zero, rounded)


def _columns(
    features: IntArray, nan_left: NDArray[np.bool_], thresholds: FloatArray
) -> tuple[IntArray, FloatArray, IntArray, IntArray]:
    """Return the columns of bins, their edges, and each split's column and edge in it.

    Splits share a column if they read one feature and send NaN the same way.
    """
    keys = np.column_stack([features, nan_left, thresholds])
    distinct, edge_of_split = np.unique(keys, axis=0, return_inverse=True)
    edge_of_split = edge_of_split.ravel()
    groups = distinct[:, 0] * 2 + distinct[:, 1]
    places = (np.arange(len(groups)) - np.searchsorted(groups, groups)) % _MAX_EDGES
    firsts = np.flatnonzero(places == 0)
    tables = [pack_edges(edges) for edges in np.split(distinct[:, 2], firsts)]
    depths = np.array([len(table) for table in tables[1:]], int)
    nan_bins = np.where(distinct[firsts, 1], 0, _MAX_EDGES)
    columns = np.column_stack([distinct[firsts, 0], starts_of(depths)[:-1], depths, nan_bins])
    column_of_edge = np.cumsum(places == 0) - 1
    edges = np.ascontiguousarray(np.concatenate(tables))
    return columns.astype(np.int64), edges, column_of_edge[edge_of_split], places[edge_of_split]
