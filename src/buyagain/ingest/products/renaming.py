"""A map of renamed or replaced SKUs, so that a product keeps its history."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

from buyagain.errors import DataError
from buyagain.ingest.formats import describe_columns
from buyagain.ingest.formats.format import assign_columns
from buyagain.ingest.inference import read_chunks
from buyagain.ingest.options import Options
from buyagain.ingest.sources import open_tables
from buyagain.ingest.sources.table import normalize_name


def read_sku_map(source: Any) -> dict[str, str]:
    """Return each old SKU's current one, following chains of renamings to their end."""
    if source is None:
        return {}
    renamed: dict[str, str] = {}
    for old, new in source.items() if isinstance(source, Mapping) else _read_pairs(source):
        if old != new and renamed.setdefault(str(old), str(new)) != str(new):
            raise DataError(
                f"The SKU map turns {old!r} into both {renamed[old]!r} and {new!r}. Keep one."
            )
    for old in renamed:
        passed = {old}
        while (current := renamed[old]) in renamed:
            if current in passed:
                raise DataError(f"The SKU map goes in a circle through {current!r}. Break it.")
            passed.add(current)
            renamed[old] = renamed[current]
    return renamed


def _read_pairs(source: Any) -> Iterator[tuple[str, str]]:
    columns = {"old": "old|old_sku|old_product|from", "new": "new|new_sku|new_product|to"}
    known = {normalize_name(name) for choices in columns.values() for name in choices.split("|")}
    with closing(open_tables([source], known, Options())) as tables:
        for table in tables:
            if len(positions := assign_columns(columns, table.names, {})) < len(columns):
                raise DataError(
                    f"The SKU map, {table.label}, needs the columns 'old' and 'new'. "
                    f"{describe_columns(table)}"
                )
            for cells in read_chunks(table, positions):
                pairs = zip(cells["old"].to_pylist(), cells["new"].to_pylist(), strict=True)
                yield from ((old, new) for old, new in pairs if old and new)
