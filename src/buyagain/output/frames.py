"""pandas, Polars and Arrow frames in and out, without depending on the first two."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa

from buyagain.errors import UsageError

FrameKind: TypeAlias = Literal["arrow", "pandas", "polars"]


def kind_of(frame: object) -> FrameKind | None:
    """Return the library that a frame belongs to, or None for anything that is not a frame."""
    for ancestor in type(frame).__mro__:
        library = ancestor.__module__.partition(".")[0]
        if library == "pandas" and ancestor.__name__ == "DataFrame":
            return "pandas"
        if library == "polars" and ancestor.__name__ in ("DataFrame", "LazyFrame"):
            return "polars"
    return "arrow" if hasattr(frame, "__arrow_c_stream__") else None


def as_frame(table: pa.Table, kind: FrameKind | None) -> Any:
    """Return a table as a frame of the given kind, with ids as ordinary text."""
    if any(map(pa.types.is_dictionary, table.schema.types)):
        table = pa.table(list(map(decoded, table.columns)), names=table.column_names)
    if kind in ("arrow", None):
        return table
    if kind == "pandas":
        return table.to_pandas(date_as_object=False, use_threads=len(table) > 10_000)
    if kind == "polars":
        import polars

        return polars.from_arrow(table)
    raise UsageError(f"{kind!r} is not a kind of frame. Choose 'arrow', 'pandas' or 'polars'.")


def as_table(frame: Any) -> pa.Table:
    """Return a frame as an Arrow table, sharing its memory where the types allow."""
    kind = kind_of(frame)
    if kind == "pandas":
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        columns = [_from_pandas(column) for _, column in frame.items()]
        return pa.table(columns, names=[str(name) for name in frame.columns])
    if kind == "polars":
        return frame.lazy().collect().to_arrow()
    return frame if isinstance(frame, pa.Table) else pa.table(frame)


def _from_pandas(column: Any) -> pa.Array:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M" and not column.hasnans:
        # Arrow's own search for missing dates takes ten times as long.
        return pa.array(column.to_numpy().view("int64")).view(pa.from_numpy_dtype(column.dtype))
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array(column.astype("string"), from_pandas=True)


def array_of(values: Sequence[object]) -> pa.Array:
    """Return Python values as an array, and as text if they are of several types."""
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if value is None else str(value) for value in values], pa.string())


def as_array(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return a column as one array."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def encoded(column: pa.Array | pa.ChunkedArray) -> pa.DictionaryArray:
    """Return a column as its distinct values and an index into them for each row."""
    return as_array(column if pa.types.is_dictionary(column.type) else column.dictionary_encode())


def decoded(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
