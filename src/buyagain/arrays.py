"""Array types, and the one way a numba kernel is declared."""

from collections.abc import Callable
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
    """Return the rows stably sorted by several whole-number keys, the first foremost."""
    rows = len(keys[0])
    spans = [(int(key.min()), int(key.max())) for key in keys if rows > FEW_ROWS]
    widths = [(high - low).bit_length() for low, high in spans]
    if not spans or sum(widths) + rows.bit_length() > 63:
        return np.lexsort(keys[::-1])
    # NumPy sorts plain integers with vector instructions, ten times as fast as it sorts rows.
    packed, shift = np.arange(rows), rows.bit_length()
    for key, (low, _), width in reversed(list(zip(keys, spans, widths, strict=True))):
        _pack(packed, np.require(key, np.int32, ("C", "W")), low, shift)
        shift += width
    packed.sort()
    packed &= (1 << rows.bit_length()) - 1
    return packed


@kernel
def _pack(packed: IntArray, key: IntArray, low: int, shift: int) -> None:
    for row in range(len(packed)):
        packed[row] |= (key[row] - low) << shift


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
