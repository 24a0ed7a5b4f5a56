"""Array types, and the one way a numba kernel is declared."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

IntArray: TypeAlias = NDArray[np.integer[Any]]
FloatArray: TypeAlias = NDArray[np.floating[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]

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


@kernel
def stable_order(keys: IntArray, size: int, order: IntArray) -> IntArray:
    """Return `order` stably sorted by keys[order], each in range(size): a counting sort."""
    places = np.zeros(size + 1, np.int64)
    for key in keys:
        places[key + 1] += 1
    for key in range(size):
        places[key + 1] += places[key]
    result = np.empty_like(order)
    for row in order:
        result[places[keys[row]]] = row
        places[keys[row]] += 1
    return result


def order_by(*keys: IntArray) -> IntArray:
    """Return the rows sorted by several small, non-negative keys, the first foremost."""
    order: IntArray = np.arange(len(keys[0]), dtype=np.int32)
    for key in reversed(keys):
        order = stable_order(key.astype(np.int32), int(key.max(initial=0)) + 1, order)
    return order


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
