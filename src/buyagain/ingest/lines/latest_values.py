"""Reduce the attributes on order lines to one row per product, or per customer and address."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ledger.records import stacked

_PARTS_HELD = 8


class LatestValues:
    """Gathers the columns of a schema, whose first is an id. `reduce` keeps the latest of each."""

    def __init__(self, schema: pa.Schema, reduce: Callable[[pa.Table], pa.Table]) -> None:
        self._schema, self._reduce = schema, reduce
        self._parts: list[pa.Table] = []

    def add(self, lines: pa.Table) -> None:
        key, *others = self._schema.names
        given = [name for name in others if name in lines.column_names]
        if not given:
            return
        rows = lines.select([key, *given]).append_column("as_of", lines["date"])
        self._parts.append(self._reduce(rows.filter(pc.is_valid(rows[key]))))
        if len(self._parts) > _PARTS_HELD:
            self._parts = [self._reduce(stacked(self._parts))]

    def extend(self, other: "LatestValues") -> None:
        if parts := self._parts + other._parts:
            self._parts = [self._reduce(stacked(parts))]

    def table(self) -> pa.Table:
        parts = [self._reduce(stacked(self._parts))] if len(self._parts) > 1 else self._parts
        return stacked([self._schema.empty_table(), *parts]).select(self._schema.names)
