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

from buyagain.arrays import FloatArray, IntArray, kernel, owners_of, starts_of

LANES = 64  # Candidates scored together.
GROVE = 4  # Trees descended together, so that one's comparison runs while another's is awaited.

_BYTE, _WORD = ir.IntType(8), ir.IntType(32)
_BYTES, _FLOATS = ir.VectorType(_BYTE, LANES), ir.VectorType(ir.FloatType(), LANES)


def _pointer(builder: Any, address: Any, kind: Any) -> Any:
    return builder.inttoptr(address, kind.as_pointer())


def _repeat(builder: Any, value: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), None)
    first = builder.insert_element(empty, value, _WORD(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_WORD, lanes), None))


@intrinsic  # type: ignore[untyped-decorator]
def _bin(_: Any, values: Any, edges: Any, count: Any, missing_bin: Any, bins: Any) -> Any:
    """Count the edges below each of LANES values. Arrays are passed by address."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, edges, count, missing_bin, bins = arguments
        words = ir.VectorType(_WORD, LANES)
        values = builder.load(_pointer(builder, values, _FLOATS), align=1)
        edges = _pointer(builder, edges, ir.FloatType())
        below = cgutils.alloca_once_value(builder, ir.Constant(words, None))
        with cgutils.for_range(builder, count) as loop:
            edge = _repeat(builder, builder.load(builder.gep(edges, [loop.index])), LANES)
            above = builder.zext(builder.fcmp_ordered(">", values, edge), words)
            builder.store(builder.add(builder.load(below), above), below)
        found = builder.trunc(builder.load(below), _BYTES)
        missing = builder.fcmp_unordered("uno", values, values)
        found = builder.select(missing, _repeat(builder, missing_bin, LANES), found)
        builder.store(found, _pointer(builder, bins, _BYTES), align=1)

    return types.void(types.intp, types.intp, types.intp, types.uint8, types.intp), build


@intrinsic  # type: ignore[untyped-decorator]
def _descend(_: Any, bins: Any, splits: Any, count: Any, leaves: Any) -> Any:
    """Find each lane's leaf in each tree of a grove. Arrays are passed by address."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        bins, splits, count, leaves = arguments
        splits = _pointer(builder, splits, ir.ArrayType(ir.ArrayType(_WORD, 4), GROVE))
        start = ir.Constant(_BYTES, None)
        trees = [cgutils.alloca_once_value(builder, start) for _ in range(GROVE)]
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
                moves = builder.and_(
                    builder.icmp_unsigned(">", column, edge),
                    builder.icmp_unsigned("==", here, source),
                )
                builder.store(builder.select(moves, target, here), leaf)
        leaves = _pointer(builder, leaves, _BYTES)
        for tree, leaf in enumerate(trees):
            builder.store(builder.load(leaf), builder.gep(leaves, [_WORD(tree)]), align=1)

    return types.void(types.intp, types.intp, types.intp, types.intp), build


def pack_splits(
    sizes: IntArray, columns: IntArray, edges: IntArray, sources: IntArray, targets: IntArray
) -> IntArray:
    """Lay out splits: "at leaf `source` with a bin in `column` above `edge`, go to `target`".

    Tree t has the next sizes[t] of them. The result is indexed by grove, split, tree and field;
    splits from leaf 0 to leaf 0 pad the smaller trees. Each byte is stored four times, as
    processors spread a word across a vector for free.
    """
    spread = 0x01010101
    fields = [columns * LANES, edges * spread, sources * spread, targets * spread]
    starts = starts_of(sizes)
    trees = owners_of(starts)
    packed = np.zeros((-(-len(sizes) // GROVE), sizes.max(initial=0), GROVE, 4), np.uint32)
    places = np.arange(len(trees)) - starts[trees]
    packed[trees // GROVE, places, trees % GROVE] = np.column_stack(fields)
    return packed


@kernel
def add_trees(
    features: FloatArray,
    columns: IntArray,
    edges: FloatArray,
    splits: IntArray,
    leaf_values: FloatArray,
    scores: FloatArray,
) -> None:
    """Add every tree's value to `scores`. All arrays are contiguous; `Forest` describes them."""
    # One buffer holds the leaves of a grove and then the bins, aligned to a cache line.
    buffer = np.empty((GROVE + len(columns) + 1) * LANES, np.uint8)
    leaves = buffer[-np.intp(buffer.ctypes.data) % LANES :]
    bins = np.intp(leaves.ctypes.data) + GROVE * LANES
    tail = np.empty(LANES, np.float32)
    total = len(scores)
    for first in range(0, total, LANES):
        for column in range(len(columns)):
            feature, start, count = columns[column, 0], columns[column, 1], columns[column, 2]
            position = feature * total + first
            values = np.intp(features.ctypes.data) + 4 * position
            if position + LANES > features.size:  # Spare lanes may not read past the array.
                for lane in range(min(LANES, total - first)):
                    tail[lane] = features[feature, first + lane]
                values = np.intp(tail.ctypes.data)
            found = bins + column * LANES
            _bin(values, edges.ctypes.data + 4 * start, count, columns[column, 3], found)
        for grove in range(len(splits)):
            nodes = splits.ctypes.data + grove * splits.strides[0]
            _descend(bins, nodes, splits.shape[1], leaves.ctypes.data)
            for lane in range(min(LANES, total - first)):
                # Unsigned indexes skip the check for negative ones. The order is LightGBM's.
                score = scores[np.uintp(first + lane)]
                for tree in range(GROVE):
                    leaf = leaves[np.uintp(tree * LANES + lane)]
                    score += leaf_values[np.uintp(grove * GROVE + tree), leaf]
                scores[np.uintp(first + lane)] = score
    # Arrays that are used by address must outlive the loops.
    buffer[0] = tail[0] = 0
