"""Array types, and the one way a numba kernel is declared."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

IntArray: TypeAlias = NDArray[np.integer[Any]]
FloatArray: TypeAlias = NDArray[np.floating[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]
AnyArray: TypeAlias = NDArray[Any]

FEW_ROWS = 1_000

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Kernels release the GIL, so threads scale."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


@kernel
def span(starts: IntArray, group: int) -> range:
    """Return a group's rows, unsigned: numba checks every signed index for being negative."""
    return range(np.uintp(starts[group]), np.uintp(starts[group + 1]))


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


def some_rows(rows: int, most: int) -> IntArray:
    """Return a fixed random choice of at most `most` rows, in order."""
    return np.sort(np.random.default_rng(0).choice(rows, min(rows, most), replace=False))


def order_by(*keys: IntArray) -> IntArray:
    """Return the rows stably sorted by several 32-bit keys, the first foremost."""
    return sorted_by(keys, unpacked=False)[0]


def sorted_by(keys: Sequence[IntArray], *, unpacked: bool = True) -> list[IntArray]:
    """Return the rows as `order_by` does and then, if `unpacked`, each key in that order."""
    rows = len(keys[0])
    lows = [int(key.min()) for key in keys if rows > FEW_ROWS]
    widths = [(int(key.max()) - low).bit_length() for key, low in zip(keys, lows, strict=False)]
    if not lows or sum(widths) + rows.bit_length() > 63:
        order = np.lexsort(keys[::-1])
        return [order, *(key.take(order) for key in keys if unpacked)]
    # NumPy sorts plain integers with vector instructions, ten times as fast as it sorts rows.
    shifts = [rows.bit_length() + sum(widths[place + 1 :]) for place in range(len(keys))]
    packed = np.arange(rows)
    for key, low, shift in zip(keys, lows, shifts, strict=True):
        _pack(packed, np.require(key, np.int32, ("C", "W")), low, shift)
    packed.sort()
    own = [_unpack(packed, *field) for field in zip(lows, shifts, widths, strict=True) if unpacked]
    packed &= (1 << rows.bit_length()) - 1
    return [packed, *own]


@kernel
def _pack(packed: IntArray, key: IntArray, low: int, shift: int) -> None:
    for row in range(len(packed)):
        packed[row] |= (key[row] - low) << shift


@kernel
def _unpack(packed: IntArray, low: int, shift: int, width: int) -> IntArray:
    key = np.empty(len(packed), np.int32)
    for row in range(len(packed)):
        key[row] = (packed[row] >> shift & (1 << width) - 1) + low
    return key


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
