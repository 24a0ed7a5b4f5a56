"""Columns of cells. Text is dictionary-encoded, so a rule runs once per distinct value."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.numeric.arrays import BoolArray
from buyagain.output.files import GUARDED
from buyagain.output.frames import array_of, as_array, decoded, encoded

# A chunk's columns by role, such as "customer". "row" numbers the rows as their source does.
Cells: TypeAlias = dict[str, pa.Array]

# What databases, spreadsheets and analytics tools write in place of nothing.
NULL_VALUES = pa.array(["", "NULL", "\\N", "#N/A", "(not set)"])

YES = "yes|y|true|t|1|1.0|x|on|ja|oui|si|sí|wahr|vrai"
NO = "no|n|false|f|0|0.0|off|nein|non|falsch|faux"


def as_cells(table: pa.Table) -> Cells:
    return {name: as_array(table[name]) for name in table.column_names}


def distinct_rows(cells: Cells, roles: list[str], aggregates: Sequence[Any] = ()) -> pa.Table:
    """Return each combination of the roles' values once, as plain columns."""
    rows = pa.table(cells).group_by(roles, use_threads=False).aggregate(list(aggregates))
    return pa.table({name: decoded(rows[name]) for name in rows.column_names})


def map_distinct(column: pa.DictionaryArray, rule: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Apply a rule from text to text. Values that become equal are merged."""
    values = rule(column.dictionary)
    if values.equals(column.dictionary) and not values.null_count:
        return column
    merged = values.dictionary_encode()
    indices = merged.indices.take(column.indices)
    return pa.DictionaryArray.from_arrays(indices, merged.dictionary, safe=False)


def elementwise(rule: Callable[[str], Any], kind: pa.DataType) -> Callable[[pa.Array], pa.Array]:
    """Turn a rule for one value into a rule for an array."""
    return lambda values: pa.array([rule(value) for value in values.to_pylist()], kind)


def as_text(column: pa.Array | pa.ChunkedArray, *, from_csv: bool = False) -> pa.DictionaryArray:
    """Return a column of any type as trimmed text, with null for blanks."""
    if pa.types.is_nested(column.type):
        nested = [cell and json.dumps(cell, default=str) for cell in column.to_pylist()]
        column = pa.array([cell or None for cell in nested], pa.string())
    was_encoded = pa.types.is_dictionary(column.type)
    if isinstance(column.type, pa.BaseExtensionType):
        column = pa.array([cell and str(cell) for cell in column.to_pylist()], pa.string())
    column = encoded(column.cast(pa.string()) if pa.types.is_null(column.type) else column)
    indices = column.indices.cast(pa.int32())
    column = pa.DictionaryArray.from_arrays(indices, _as_strings(column.dictionary), safe=False)

    def tidy(values: pa.Array) -> pa.Array:
        if from_csv:
            values = regex_replace(values, r'^ +"(.*)" *$', r"\1")
        values = pc.utf8_trim_whitespace(values)
        values = pc.if_else(pc.is_in(values, NULL_VALUES), None, values)
        return _unescape_formulas(values) if from_csv else values

    return map_distinct(drop_unused_values(column) if was_encoded else column, tidy)


def _as_strings(values: pa.Array) -> pa.Array:
    """Convert to text. A whole number is the same id whether or not it was saved as a float."""
    if pa.types.is_decimal(values.type):
        return regex_replace(values.cast(pa.string()), r"\.0+$", "")
    if not pa.types.is_floating(values.type):
        return values.cast(pa.string())
    values = values.cast(pa.float64())
    exact = pc.and_(pc.equal(values, pc.floor(values)), pc.less(pc.abs(values), 2.0**53))
    integers = pc.if_else(exact, values, None).cast(pa.int64()).cast(pa.string())
    return pc.coalesce(integers, pc.if_else(pc.is_nan(values), None, values.cast(pa.string())))


def _unescape_formulas(values: pa.Array) -> pa.Array:
    """Remove the escapes that keep a spreadsheet from changing a cell: ="007", and '=1+1."""
    if not pc.any(pc.or_(pc.starts_with(values, "'"), pc.starts_with(values, "="))).as_py():
        return values
    return regex_replace(regex_replace(values, r'^="([^"]+)"$', r"\1"), f"^'({GUARDED})", r"\1")


def regex_replace(values: pa.Array, pattern: str, replacement: str) -> pa.Array:
    if not pc.any(pc.match_substring_regex(values, pattern)).as_py():
        return values
    return pc.replace_substring_regex(values, pattern, replacement)


def normalize_unicode(names: pa.Array) -> pa.Array:
    return pc.utf8_normalize(pc.replace_substring(names, "\N{NO-BREAK SPACE}", " "), "NFC")


def name_keys(names: pa.Array) -> pa.Array:
    """Return what is left of names without letter case, extra spaces and a final full stop."""
    lower = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(names, "NFKC")), ". ")
    return pc.binary_join(pc.utf8_split_whitespace(lower), " ")


def integer_ids(values: pa.Array) -> pa.Array:
    """Turn 17850.0 and '17850 back into 17850."""
    return regex_replace(values, r"^'(\d+)$|^(\d+)[.,]00?$", r"\1\2")


def drop_unused_values(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """Drop the dictionary's values that no row uses."""
    used = np.zeros(len(column.dictionary), bool)
    used[np.asarray(column.indices.drop_null())] = True
    if used.all():
        return column
    indices = pa.array(np.cumsum(used, dtype=np.int32) - 1).take(column.indices)
    return pa.DictionaryArray.from_arrays(indices, column.dictionary.filter(used), safe=False)


def to_mask(flags: pa.Array) -> BoolArray:
    if not flags.true_count:
        return np.zeros(len(flags), bool)
    return np.asarray(flags.fill_null(False).to_numpy(zero_copy_only=False))


def no_rows(cells: Cells) -> BoolArray:
    """Return a mask that marks none of the rows."""
    return np.zeros(len(next(iter(cells.values()))), bool)


def is_missing(cells: Cells, role: str) -> BoolArray:
    """Mark the rows with no value for a role: all rows, if no column has that role."""
    column = cells.get(role)
    if column is None:
        return ~no_rows(cells)
    return to_mask(column.is_null()) if column.null_count else np.zeros(len(column), bool)


def is_true(cells: Cells, role: str) -> BoolArray:
    return to_mask(cells[role]) if role in cells else no_rows(cells)


def matches(cells: Cells, role: str, pattern: str) -> BoolArray:
    """Mark the rows whose whole text in a role matches a pattern, in any letter case."""
    column = cells.get(role)
    if column is not None and pa.types.is_dictionary(column.type):
        found = pc.match_substring_regex(column.dictionary, f"(?is)^(?:{pattern})$")
        if found.true_count:
            return to_mask(found.take(column.indices))
    return no_rows(cells)


def is_among(column: pa.DictionaryArray, values: Collection[str] | pa.Array) -> BoolArray:
    """Mark the rows whose text is one of the values."""
    choices = values if isinstance(values, pa.Array) else pa.array(list(values), pa.string())
    return to_mask(pc.is_in(column.dictionary, choices).take(column.indices))


def parse_booleans(cells: Cells, role: str, *, yes: str = YES, no: str = NO) -> pa.Array:
    """Read the usual words for yes and no; anything else is null."""
    true, false = matches(cells, role, f"{YES}|{yes}"), matches(cells, role, f"{NO}|{no}")
    return pa.array(true & ~false, mask=~(true | false))


def coalesce(columns: Sequence[pa.Array]) -> pa.Array:
    """Return each row's first value that is not null."""
    if len(columns) == 1 or not columns[0].null_count:
        return columns[0]
    merged = pc.coalesce(*map(decoded, columns))
    return encoded(merged) if pa.types.is_string(merged.type) else merged


def null_where(column: pa.Array, rows: BoolArray) -> pa.Array:
    """Return a column with the marked rows made null."""
    return column.take(pa.array(np.arange(len(rows)), mask=rows)) if rows.any() else column


def explode(
    cells: Cells, items: Sequence[Sequence[Mapping[str, Any]]], roles: Collection[str]
) -> Cells:
    """Give each of a row's items a row of its own. A row without items stays as one."""
    owners = np.repeat(np.arange(len(items)), [max(len(row), 1) for row in items])
    lines = [item for row in items for item in row or [{}]]
    found = {role: as_text(array_of([line.get(role) for line in lines])) for role in roles}
    return {role: column.take(owners) for role, column in cells.items() if role != "items"} | found
