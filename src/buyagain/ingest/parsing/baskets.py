"""Cells that hold a whole basket, such as "2x Rye Loaf ($9); 1x Oat Bun ($3)"."""

import json
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ingest.parsing.cells import Cells, explode, normalize_unicode, null_where
from buyagain.output.frames import decoded

# The layout of cells that say themselves where an item ends. Any other layout is a separator.
COUNTED = "counted"
SEPARATORS = ";|\n,+"
_SAMPLE = 1000
_LONGEST_CELL = 20_000

_NAME, _COUNT = r"(?P<name>.{1,300}?)", r"(?P<count>\d{1,4})"
_SUM = r"\d[\d.,]{0,12}"
_PRICE = rf"(?: ?(?:[-–@=:] ?|\()?(?:[A-Z]{{0,2}}[$€£] ?{_SUM}|{_SUM} ?(?:[$€£]|EUR|USD))\)?)?"
_END = rf"{_PRICE}\s*(?:(?:[{SEPARATORS}/&]|\band\b)\s*|$)"
_TIMES = r" ?[x×*](?: |(?=[^\W\d]))"
_LABELLED = r"(?:[x×]|(?:[^()]*\W)?(?:qty|quantity):?)? ?"
# One item of a cell: "2x Tea", "Tea x 2", "Tea (2)" or "Tea (Qty: 2)", "Tea:2" and "2 Tea".
_ITEMS = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"{_COUNT}{_TIMES}{_NAME}{_END}(?=\d+{_TIMES}|$)",
        rf"{_NAME}{_PRICE}(?: [x*]| ?×) ?{_COUNT}{_END}",
        rf"{_NAME} ?\({_LABELLED}{_COUNT}(?:[x×]|, [^()]*)?\){_END}",
        rf"{_NAME} ?[:=] ?{_COUNT}{_END}",
        rf"{_COUNT} {_NAME}{_END}(?=\d+ |$)",
    )
]
_MARKED_COUNT = re.compile(rf"^\d+{_TIMES}| [x×] ?\d+$", re.I)
_JSON_NAMES = ("sku", "product_id", "product", "item_id", "name", "title", "id")


def counted_items(cell: str) -> list[tuple[str, Any]]:
    """Return each item's name and count, or nothing unless the whole cell is such a list."""
    if cell.startswith("["):
        with suppress(ValueError, RecursionError):
            return [_json_item(item) for item in json.loads(cell)]
    cell = re.split(r"(?i)\n(?:sub)?total\b", cell)[0]
    for pattern in _ITEMS if len(cell) < _LONGEST_CELL else ():
        items, position = [], 0
        while item := pattern.match(cell, position):
            items.append((item["name"].strip(), int(item["count"])))
            position = item.end()
        if position == len(cell):
            return items
    return []


def _json_item(item: Any) -> tuple[str, Any]:
    if not isinstance(item, dict):
        return str(item), 1
    name = next((item[key] for key in _JSON_NAMES if item.get(key)), "")
    return str(name), item.get("quantity", item.get("qty", 1))


def listed_items(cell: str, separator: str) -> list[tuple[str, Any]]:
    """Split a cell. Only an x marks a count here, since a bare number may be part of a name."""
    pieces = filter(None, (piece.strip() for piece in cell.split(separator)))
    found = ((piece, _MARKED_COUNT.search(piece) and counted_items(piece)) for piece in pieces)
    return [item for piece, counted in found for item in counted or [(piece, 1)]]


def basket_layout(column: pa.DictionaryArray, has_quantity: bool) -> str | None:
    """Return COUNTED or the separator for a column of baskets, and None for one of products."""
    values = column.dictionary
    if not pc.match_substring_regex(values[:_SAMPLE], r"[^\w.-]|^1x").true_count:
        return None
    cells = normalize_unicode(values[:_SAMPLE]).to_pylist()
    baskets = [counted_items(cell) for cell in cells[: _SAMPLE // 10]]
    if sum(map(bool, baskets)) > len(baskets) / 2:
        # Multipacks are named "6 x Cola" too, but never "1 x Cola" or several in a row.
        several = sum(len(basket) > 1 for basket in baskets) > len(baskets) / 10
        single = rf'(?i)^1{_TIMES}| [x×] ?1\b|(qty|quantity):? ?1\b|^\[\s*["{{]'
        if several or (not has_quantity and any(re.search(single, cell) for cell in cells)):
            return COUNTED
    for separator in SEPARATORS[:3] if has_quantity else SEPARATORS:
        lists = [listed_items(cell, separator) for cell in cells if separator in cell]
        if len(lists) > len(cells) / 5:
            # The parts of a name such as "Tea, green" are not each sold on their own.
            parts = pa.array([name for items in lists for name, _ in items], pa.string())
            if pc.is_in(parts, values).true_count > len(parts) * (0.3 if separator == ";" else 0.6):
                return separator
    return None


def may_be_baskets(column: pa.DictionaryArray, header: str) -> bool:
    cells, plural = column.dictionary[:_SAMPLE], re.search(r"(?i)(s|list|cart|basket)$", header)
    pattern = r"[;|\n,+]" if plural else r"[;|\n]|,.*,"
    return bool(pc.match_substring_regex(cells, pattern).true_count > len(cells) / 5)


def split_baskets(cells: Cells, role: str, layout: str) -> Cells:
    """Give each item a row. The amount stays only where it is one item's."""

    def items(cell: str, written: object) -> list[dict[str, Any]]:
        if layout != COUNTED or not (found := counted_items(cell)):
            # Some lists give a count only where it is more than one.
            separator = ";" if layout == COUNTED else layout
            found, counts = listed_items(cell, separator), str(written).split(separator)
            # A quantity may be a list of its own, or that of the only item.
            if written is not None and len(counts) == len(found):
                found = [(name, count) for (name, _), count in zip(found, counts, strict=True)]
        return [{role: name, "quantity": count} for name, count in found]

    texts = normalize_unicode(decoded(cells[role])).fill_null("").to_pylist()
    quantities = cells["quantity"].to_pylist() if "quantity" in cells else [None] * len(texts)
    rows = list(zip(texts, quantities, strict=True))
    distinct = {row: items(*row) for row in set(rows)}
    baskets = [distinct[row] for row in rows]
    several = np.array([len(basket) > 1 for basket in baskets])
    money = {name: null_where(cells[name], several) for name in cells.keys() & {"amount", "price"}}
    return explode(cells | money, baskets, [role, "quantity"])
