"""Text ids: their dense numbers, and the hash that shards and samples customers."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.numeric.arrays import BoolArray, IntArray
from buyagain.numeric.kernels import kernel
from buyagain.output import frames

LINES_PER_SHARD = 500_000
MAX_SHARDS = 256


def encoded(column: pa.ChunkedArray) -> pa.DictionaryArray:
    """Return a column of text as one dictionary-encoded array."""
    return frames.encoded(column).cast(pa.dictionary(pa.int32(), pa.string()))


def ids_in(column: pa.ChunkedArray) -> pa.StringArray:
    """Return the ids that occur, sorted."""
    array = encoded(column)
    return array.dictionary.filter(_used(array.indices.to_numpy(), len(array.dictionary))).sort()


@kernel
def _used(codes: IntArray, size: int) -> BoolArray:
    used = np.zeros(size, np.bool_)
    for row in range(len(codes)):
        used[np.uintp(codes[row])] = True
    return used


def sorted_codes(column: pa.ChunkedArray) -> tuple[IntArray, pa.StringArray]:
    """Return each row's place among the ids that occur, and those ids."""
    array = encoded(column)
    ids = ids_in(array)
    return codes_in(array, ids), ids


def codes_in(column: pa.ChunkedArray, ids: pa.Array) -> IntArray:
    """Return each row's place among `ids`, or -1."""
    array = encoded(column)
    return recoded(array.indices, pc.index_in(array.dictionary, ids).fill_null(-1))


def value_codes(column: pa.Array | pa.ChunkedArray) -> IntArray:
    """Number a column's values from 1, with 0 for null."""
    column = frames.encoded(column)
    distinct = column.dictionary.dictionary_encode().indices
    return np.asarray(distinct.take(column.indices).fill_null(-1), np.int64) + 1


def group_codes(keys: Sequence[IntArray | BoolArray]) -> IntArray:
    """Number the distinct combinations of several keys from 0."""
    groups: IntArray = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        values = key.astype(np.int64) - int(key.min())
        if int(groups.max() + 1) * int(values.max() + 1) >= 2**62:
            groups = value_codes(pa.array(groups))
        groups = groups * (values.max() + 1) + values
    return value_codes(pa.array(groups)) - 1


def recoded(codes: pa.Array, places: pa.Array) -> IntArray:
    """Return places[code] for each code, and -1 for null. Arrow's `take` is much slower."""
    given = codes.fill_null(len(places)) if codes.null_count else codes
    return _recoded(given.to_numpy(), np.append(places, np.int32(-1)))


@kernel
def _recoded(codes: IntArray, places: IntArray) -> IntArray:
    found = np.empty(len(codes), np.int32)
    for row in range(len(codes)):
        found[row] = places[np.uintp(codes[row])]
    return found


def customer_keys(ids: pa.StringArray) -> IntArray:
    """Return a 32-bit hash of each id. Stored folders depend on it, so it never changes."""
    if not len(ids):
        return np.zeros(0, np.uint32)
    _, offsets, text = ids.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(ids) + 1, 4 * ids.offset)
    return _hashes(bounds.copy(), np.frombuffer(text or b"", np.uint8).copy())


@kernel
def _hashes(bounds: IntArray, text: IntArray) -> IntArray:
    """FNV-1a of text[bounds[i]:bounds[i + 1]], then mixed, since ids often differ in one digit."""
    keys = np.empty(len(bounds) - 1, np.uint32)
    for row in range(len(keys)):
        key = np.uint64(0xCBF29CE484222325)
        for place in range(bounds[row], bounds[row + 1]):
            key = (key ^ np.uint64(text[place])) * np.uint64(0x100000001B3)
        key = (key ^ (key >> np.uint64(33))) * np.uint64(0xFF51AFD7ED558CCD)
        key = (key ^ (key >> np.uint64(33))) * np.uint64(0xC4CEB9FE1A85EC53)
        keys[row] = key >> np.uint64(32)
    return keys


def shard_of(keys: IntArray, shards: int) -> IntArray:
    """Shards are equal ranges of the hash, so doubling their number splits each in two."""
    return (keys.astype(np.int64) * shards) >> 32


def shard_count(lines: int, limit: int = MAX_SHARDS) -> int:
    """Return the power of two that keeps a shard near LINES_PER_SHARD."""
    return min(limit, 1 << (max(lines - 1, 0) // LINES_PER_SHARD).bit_length())
