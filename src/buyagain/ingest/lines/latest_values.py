"""Reduce the attributes on order lines to one row per product or customer."""

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ledger.people import latest_values
from buyagain.ledger.records import stacked

_PARTS_HELD = 8


class LatestValues:
    """Gathers the columns of a schema, keyed by its first, keeping the latest of each."""

    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema
        self._parts: list[pa.Table] = []

    def add(self, lines: pa.Table) -> None:
        key, *others = self._schema.names
        given = [name for name in others if name in lines.column_names]
        if not given:
            return
        rows = lines.select([key, *given]).append_column("as_of", lines["date"])
        self._parts.append(latest_values(rows.filter(pc.is_valid(rows[key]))))
        if len(self._parts) > _PARTS_HELD:
            self._parts = [latest_values(stacked(self._parts))]

    def extend(self, other: "LatestValues") -> None:
        if parts := self._parts + other._parts:
            self._parts = [latest_values(stacked(parts))]

    def table(self) -> pa.Table:
        if not self._parts:
            return self._schema.empty_table()
        facts = latest_values(stacked(self._parts)) if len(self._parts) > 1 else self._parts[0]
        return stacked([self._schema.empty_table(), facts]).select(self._schema.names)
