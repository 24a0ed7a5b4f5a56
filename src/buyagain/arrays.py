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
