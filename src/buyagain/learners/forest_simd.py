"""The kernel that evaluates trees for many candidates at once, one candidate a vector lane.

Its two inner loops are written as LLVM vector instructions, because their state must stay in
registers and the auto-vectoriser keeps it in memory. The instructions name no processor: LLVM
lowers them to whatever the machine has.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from buyagain.numeric.arrays import FloatArray, IntArray, owners_of, starts_of
from buyagain.numeric.kernels import compiled_kernel

LANES = 64  # Candidates scored together.
FLOATS = 16  # Candidates binned together.
TREES_PER_GROUP = (
    4  # Trees descended together, so that one's comparison runs while another's is awaited.
)
RUNS = 8  # A column's edges are cut into this many runs, and only one is searched.

_BYTE, _WORD = ir.IntType(8), ir.IntType(32)
_BYTES, _FLOATS = ir.VectorType(_BYTE, LANES), ir.VectorType(ir.FloatType(), FLOATS)


def _pointer(builder: Any, address: Any, kind: Any) -> Any:
    return builder.inttoptr(address, kind.as_pointer())


def _repeat(builder: Any, value: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), None)
    first = builder.insert_element(empty, value, _WORD(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_WORD, lanes), None))


def _look_up(builder: Any, table: Any, places: Any) -> Any:
    """Return table[place] in each lane, in the form that LLVM turns into one permutation."""
    found = ir.Constant(ir.VectorType(table.type.element, places.type.count), None)
    for lane in map(_WORD, range(places.type.count)):
        entry = builder.extract_element(table, builder.extract_element(places, lane))
        found = builder.insert_element(found, entry, lane)
    return found


@intrinsic  # type: ignore[untyped-decorator]
def _bin(_: Any, values: Any, edges: Any, depth: Any, missing_bin: Any, bins: Any) -> Any:
    """Count the edges below each of FLOATS values. Arrays are passed by address."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, edges, depth, missing_bin, bins = arguments
        words, row = ir.VectorType(_WORD, FLOATS), ir.VectorType(ir.FloatType(), RUNS)
        values = builder.load(_pointer(builder, values, _FLOATS), align=1)
        edges = _pointer(builder, edges, row)

        def above(edge: Any) -> Any:
            return builder.zext(builder.fcmp_ordered(">", values, edge), words)

        ends = builder.load(builder.gep(edges, [builder.sub(depth, depth.type(1))]), align=1)
        run = words(0)
        for passed in map(_WORD, range(RUNS - 1)):
            end = _repeat(builder, builder.extract_element(ends, passed), FLOATS)
            run = builder.add(run, above(end))
        # The count rides in the bits above the run. Were the run a constant of the loop, LLVM
        # would move half of the look-up out of it and no longer recognise the rest.
        state = cgutils.alloca_once_value(builder, run)
        with cgutils.for_range(builder, depth) as loop:
            table = builder.load(builder.gep(edges, [loop.index]), align=1)
            edge = _look_up(builder, table, builder.and_(builder.load(state), words(RUNS - 1)))
            step = builder.mul(above(edge), words(RUNS))
            builder.store(builder.add(builder.load(state), step), state)
        skipped = builder.mul(run, _repeat(builder, builder.trunc(depth, _WORD), FLOATS))
        below = builder.add(skipped, builder.udiv(builder.load(state), words(RUNS)))
        found = builder.trunc(below, ir.VectorType(_BYTE, FLOATS))
        missing = builder.fcmp_unordered("uno", values, values)
        found = builder.select(missing, _repeat(builder, missing_bin, FLOATS), found)
        builder.store(found, _pointer(builder, bins, found.type), align=1)

    return types.void(types.intp, types.intp, types.intp, types.uint8, types.intp), build


@intrinsic  # type: ignore[untyped-decorator]
def _descend(_: Any, bins: Any, splits: Any, count: Any, leaves: Any) -> Any:
    """Find each lane's leaf in each tree of a group. Arrays are passed by address."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        bins, splits, count, leaves = arguments
        splits = _pointer(builder, splits, ir.ArrayType(ir.ArrayType(_WORD, 4), TREES_PER_GROUP))
        start = ir.Constant(_BYTES, None)
        trees = [cgutils.alloca_once_value(builder, start) for _ in range(TREES_PER_GROUP)]
        with cgutils.for_range(builder, count) as loop:
            for tree, leaf in enumerate(trees):
                offset, *words = (
                    builder.load(builder.gep(splits, [loop.index, _WORD(tree), _WORD(field)]))
                    for field in range(4)
                )
                edge, source, target = (
                    builder.bitcast(_repeat(builder, word, LANES // 4), _BYTES) for word in words
                )
                address = builder.add(bins, builder.zext(offset, bins.type))
                column = builder.load(_pointer(builder, address, _BYTES), align=1)
                here = builder.load(leaf)
                # Both conditions in one comparison, since comparisons are the scarce instruction.
                least = builder.select(builder.icmp_unsigned("<", column, edge), column, edge)
                misses = builder.or_(builder.sub(edge, least), builder.xor(here, source))
                moves = builder.icmp_unsigned("==", misses, start)
                builder.store(builder.select(moves, target, here), leaf)
        leaves = _pointer(builder, leaves, _BYTES)
        for tree, leaf in enumerate(trees):
            builder.store(builder.load(leaf), builder.gep(leaves, [_WORD(tree)]), align=1)

    return types.void(types.intp, types.intp, types.intp, types.intp), build


def pack_edges(edges: FloatArray) -> FloatArray:
    """Lay out one column's ascending edges as RUNS runs side by side, padded with infinity."""
    padded = np.append(edges, np.full(-len(edges) % RUNS, np.inf))
    return padded.astype(np.float32).reshape(RUNS, -1).T


def pack_splits(
    sizes: IntArray, columns: IntArray, edges: IntArray, sources: IntArray, targets: IntArray
) -> IntArray:
    """Lay out splits: "at leaf `source` with a bin in `column` above `edge`, go to `target`".

    Tree t has the next sizes[t] of them. The result is indexed by group, split, tree and field;
    splits from leaf 0 to leaf 0 pad the smaller trees. Each byte is stored four times, as
    processors spread a word across a vector for free.
    """
    spread = 0x01010101
    fields = [columns * LANES, (edges + 1) * spread, sources * spread, targets * spread]
    starts = starts_of(sizes)
    trees = owners_of(starts)
    packed = np.zeros(
        (-(-len(sizes) // TREES_PER_GROUP), sizes.max(initial=0), TREES_PER_GROUP, 4), np.uint32
    )
    places = np.arange(len(trees)) - starts[trees]
    packed[trees // TREES_PER_GROUP, places, trees % TREES_PER_GROUP] = np.column_stack(fields)
    return packed


@compiled_kernel
def add_trees(
    features: FloatArray,
    columns: IntArray,
    edges: FloatArray,
    splits: IntArray,
    leaf_values: FloatArray,
    scores: FloatArray,
) -> None:
    """Add every tree's value to `scores`. The arrays are contiguous; see `PackedTrees`."""
    # One buffer holds the leaves of a group and then the bins, aligned to a cache line.
    buffer = np.empty((TREES_PER_GROUP + len(columns) + 1) * LANES, np.uint8)
    leaves = buffer[-np.intp(buffer.ctypes.data) % LANES :]
    bins = np.intp(leaves.ctypes.data) + TREES_PER_GROUP * LANES
    tail = np.empty(LANES, np.float32)
    total = len(scores)
    for first in range(0, total, LANES):
        size = min(LANES, total - first)
        for column in range(len(columns)):
            feature, start, depth = columns[column, 0], columns[column, 1], columns[column, 2]
            position = feature * total + first
            values = np.intp(features.ctypes.data) + 4 * position
            if position + LANES > features.size:  # Spare lanes may not read past the array.
                for lane in range(size):
                    tail[lane] = features[feature, first + lane]
                values = np.intp(tail.ctypes.data)
            table = edges.ctypes.data + 4 * RUNS * start
            for lane in range(0, size, FLOATS):
                found = bins + column * LANES + lane
                _bin(values + 4 * lane, table, depth, columns[column, 3], found)
        for group in range(len(splits)):
            nodes = splits.ctypes.data + group * splits.strides[0]
            _descend(bins, nodes, splits.shape[1], leaves.ctypes.data)
            for lane in range(size):
                # Unsigned indexes skip the check for negative ones. The order is LightGBM's.
                score = scores[np.uintp(first + lane)]
                for tree in range(TREES_PER_GROUP):
                    leaf = leaves[np.uintp(tree * LANES + lane)]
                    score += leaf_values[np.uintp(group * TREES_PER_GROUP + tree), leaf]
                scores[np.uintp(first + lane)] = score
    # Arrays that are used by address must outlive the loops.
    buffer[0] = tail[0] = 0
