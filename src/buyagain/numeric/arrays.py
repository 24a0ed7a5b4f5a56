"""Array types, and groups of rows."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from buyagain.numeric.kernels import kernel

IntArray: TypeAlias = NDArray[np.integer[Any]]
FloatArray: TypeAlias = NDArray[np.floating[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]
AnyArray: TypeAlias = NDArray[Any]

FEW_ROWS = 1_000


@kernel
def span(starts: IntArray, group: int) -> range:
    """Return a group's rows, unsigned: numba checks every signed index for being negative."""
    return range(np.uintp(starts[group]), np.uintp(starts[group + 1]))


@kernel
def copy_into(target: AnyArray, source: AnyArray) -> AnyArray:
    """As target[:] = source, which takes numba seconds to compile."""
    for place in range(len(source)):
        target[place] = source[place]
    return target


def allocate(size: int, dtype: DTypeLike) -> AnyArray:
    """As np.empty, for a kernel to fill.

    Arrow's allocator reuses memory and asks for huge pages. What numba allocates is new, and
    faulting it in takes longer than a simple kernel's own work. For a few rows, numpy is quicker.
    """
    if size <= FEW_ROWS:
        return np.empty(size, dtype)
    return np.frombuffer(pa.allocate_buffer(size * np.dtype(dtype).itemsize), dtype)


def starts_of(counts: IntArray) -> IntArray:
    """Turn group sizes into offsets: group g owns rows starts[g]:starts[g + 1]."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def owners_of(starts: IntArray) -> IntArray:
    """Return each row's group, the inverse of `starts_of`."""
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def rows_of(starts: IntArray, groups: IntArray) -> tuple[IntArray, IntArray]:
    """Return the offsets and the rows of the chosen groups, in the order given."""
    counts = starts[groups + 1] - starts[groups]
    chosen = starts_of(counts)
    return chosen, np.arange(chosen[-1]) + np.repeat(starts[groups] - chosen[:-1], counts)


def sample_rows(rows: int, limit: int) -> IntArray:
    """Return a fixed random choice of at most `limit` rows, in order."""
    return np.sort(np.random.default_rng(0).choice(rows, min(rows, limit), replace=False))


def order_by(*keys: IntArray) -> IntArray:
    """Return the rows stably sorted by several keys, the first foremost.

    It sorts by counting, so a key must span few values: dense numbers or days, and no hashes.
    """
    if len(keys[0]) <= FEW_ROWS:
        return np.lexsort(keys[::-1]).astype(np.int32)
    order, spare = np.arange(len(keys[0]), dtype=np.int32), np.empty(len(keys[0]), np.int32)
    for key in keys[::-1]:
        low, high = int(key.min()), int(key.max())
        _sort_by(np.require(key, np.int32, ("C", "W")), low, high, order, spare)
        order, spare = spare, order
    return order


@kernel
def _sort_by(key: IntArray, low: int, high: int, order: IntArray, out: IntArray) -> None:
    """Put the rows in `order` into `out`, stably sorted by a key that lies in low..high."""
    places = np.zeros(high - low + 2, np.uint32)
    for row in range(len(key)):
        places[np.uintp(key[row] - low + 1)] += 1
    for value in range(1, len(places)):
        places[value] += places[value - 1]
    for place in range(len(order)):
        own = np.uintp(key[np.uintp(order[place])] - low)
        out[places[own]] = order[place]
        places[own] += 1


@kernel
def position(values: IntArray, start: int, end: int, wanted: int) -> int:
    """Return where `wanted` stands in the sorted values[start:end], or -1."""
    low, high = start, end
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low if low < end and values[low] == wanted else -1
