"""Cells that hold a whole basket, such as "2x Rye Loaf ($9); 1x Oat Bun ($3)"."""

import json
import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ingest.cells import Cells, explode, is_missing, normalize_unicode, null_where

SEPARATORS = ";|\n,+"
_SAMPLE = 1000
_LONGEST_CELL = 20_000

_COUNT = r"(?P<count>\d{1,4})"
_PRICE = r"(?:\s*(?:[-–@=:]\s*|\()?(?:[A-Z]{0,2}[$€£] ?\d[\d.,]*|\d[\d.,]* ?(?:[$€£]|EUR|USD))\)?)?"
_END = rf"{_PRICE}\s*(?:[{SEPARATORS}]\s*|$)"
# One item of a cell: "2x Tea" or "2 Tea", and "Tea x 2", "Tea (2)" or "Tea (Qty: 2)".
_ITEMS = [
    re.compile(rf"{_COUNT} ?[x×*] (?P<name>.{{1,300}}?){_END}(?=\d+ ?[x×*] |$)", re.I),
    re.compile(rf"(?P<name>.{{1,300}}?){_PRICE}(?: [x*]| ?×) ?{_COUNT}{_END}", re.I),
    re.compile(
        rf"(?P<name>.{{1,300}}?) ?\((?:[x×]|qty:?|quantity:?)? ?{_COUNT}[x×]?\){_END}", re.I
    ),
    re.compile(rf"{_COUNT} (?P<name>.{{1,300}}?){_END}(?=\d+ |$)"),
]


def counted_items(cell: str) -> list[tuple[str, int]]:
    """Return each item's name and count, or nothing unless the whole cell is such a list."""
    for pattern in _ITEMS if len(cell) < _LONGEST_CELL else ():
        items, position = [], 0
        while item := pattern.match(cell, position):
            items.append((item["name"].strip(), int(item["count"])))
            position = item.end()
        if position == len(cell):
            return items
    return []


def listed_items(cell: str, separator: str) -> list[str]:
    """Split a JSON list of names, or else at the separator."""
    with suppress(ValueError, RecursionError):
        if cell.startswith("[") and all(isinstance(one, str | int) for one in json.loads(cell)):
            return list(map(str, json.loads(cell)))
    return [item.strip() for item in cell.split(separator) if item.strip()]


def basket_layout(column: pa.DictionaryArray, has_quantity: bool) -> str | None:
    """Return "counted" or the separator of a column of baskets, and None for one of products."""
    values = column.dictionary
    if not pc.match_substring_regex(values[:_SAMPLE], r"[^\w.-]").true_count:
        return None
    cells = normalize_unicode(values[:_SAMPLE]).to_pylist()
    baskets = [counted_items(cell) for cell in cells[: _SAMPLE // 10]]
    if sum(map(bool, baskets)) > len(baskets) / 2:
        # Multipacks are named "6 x Cola" too, but never "1 x Cola" or several in a row.
        several = sum(len(basket) > 1 for basket in baskets) > len(baskets) / 10
        single = any(re.search(r"(?i)^1 ?[x×] | [x×] ?1\b|\(qty:? ?1\)", cell) for cell in cells)
        if several or (single and not has_quantity):
            return "counted"
    if has_quantity:
        return None
    if cells and all(
        re.fullmatch(r'\[\s*("|\d|\]).*', cell, re.S) and cell[-1] == "]" for cell in cells
    ):
        return ","
    for separator in SEPARATORS:
        lists = [items for cell in cells if len(items := listed_items(cell, separator)) > 1]
        if len(lists) > len(cells) / 5:
            # The parts of a name such as "Tea, green" are not each sold on their own.
            parts = [name for items in lists for item in items for name, _ in _with_count(item)]
            alone = pc.is_in(pa.array(parts, pa.string()), values).true_count
            if alone > len(parts) * (0.3 if separator == ";" else 0.6):
                return separator
    return None


def may_be_baskets(column: pa.DictionaryArray) -> bool:
    cells = column.dictionary[:_SAMPLE]
    return bool(pc.match_substring_regex(cells, r"[;|\n]|,.*,").true_count > len(cells) / 5)


def split_baskets(cells: Cells, role: str, layout: str) -> Cells:
    """Give each item a row. The amount stays only where it is one item's."""

    def items(cell: str) -> list[dict[str, object]]:
        pieces = [cell] if layout == "counted" else listed_items(cell, layout)
        counted = counted_items(cell) if layout == "counted" else []
        if layout == "counted" and not counted:
            # Some lists give a count only where it is more than one.
            pieces = [piece.strip() for piece in re.split(r"[;|\n]", cell) if piece.strip()]
        found = counted or [one for piece in pieces for one in _with_count(piece)]
        return [{role: name, "quantity": count} for name, count in found]

    column = cells[role]
    distinct = [items(cell) for cell in normalize_unicode(column.dictionary).to_pylist()]
    baskets = [[] if at is None else distinct[at] for at in column.indices.to_pylist()]
    several = pa.array([len(basket) > 1 for basket in baskets]).to_numpy(zero_copy_only=False)
    cells = {name: values for name, values in cells.items() if name != "price"}
    if not is_missing(cells, "amount").all():
        cells["amount"] = null_where(cells["amount"], several)
    return explode(cells, baskets, [role, "quantity"])


def _with_count(item: str) -> list[tuple[str, int]]:
    """Read a count only where an x marks it, since a bare number may be part of the name."""
    marked = re.search(r"(?i)^\d+ ?[x×] | [x×] ?\d+$", item)
    return (counted_items(item) if marked else []) or [(item, 1)]
