"""Numbers as people write them: 1,234.50, 1.234,50, -$9.00, (9.00) and 12 EUR."""

import math
import re
import unicodedata
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import DataError
from buyagain.ingest.parsing.cells import as_text, elementwise
from buyagain.output.frames import as_array, decoded

_SIMPLE = r"^-?\d{1,15}(\.\d+)?$"
_NULL_WORDS = {"-", "–", "—", "na", "n/a", "nan", "none", "null", "<na>"}
_UNIT = r"(?:[A-Z]{0,3}[$€£¥₹₽₩₺₪₫฿₴₱]|[A-Z]{3}|kr\.?|zł|Kč|Ft|Fr\.|Rs\.?|kg|pcs?\.?|ea|x|)"
_NUMBER = re.compile(
    rf"'?(?P<before>[-+(]?){_UNIT}(?P<sign>[-+(]?)(?P<digits>[\d.,]*\d[.,]?(?:[eE][-+]?\d+)?)"
    rf"{_UNIT}(?P<after>[-)]?)"
)
_WITH_POINT = re.compile(r"(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?")
_SWAP = str.maketrans(",.", ".,")


def numbers_or_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return typed numbers as floats, and anything else as text to be read later."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        return as_array(decoded(column).cast(pa.float64(), safe=False))
    if not pa.types.is_floating(kind):
        return as_text(column)
    numbers = as_array(decoded(column).cast(pa.float64()))
    if math.isnan(pc.sum(numbers, min_count=0).as_py()):
        return pc.if_else(pc.is_nan(numbers), None, numbers)
    return numbers


def parse_number(written: str, decimal_comma: bool) -> float | None:
    """Return the number, None for a dash or the like, and NaN if it is not a number."""
    written = unicodedata.normalize("NFKC", written)
    if written.lower() in _NULL_WORDS:
        return None
    joined = re.sub(r"(?<=\d)[\s'’](?=\d{3})|(?<!\d)\s|\s(?!\d)", "", written.replace("−", "-"))
    if parts := _NUMBER.fullmatch(joined):
        digits = parts["digits"].translate(_SWAP) if decimal_comma else parts["digits"]
        if _WITH_POINT.fullmatch(digits):
            negative = {parts["before"], parts["sign"], parts["after"]} & {"-", "("}
            return float(digits.replace(",", "")) * (-1 if negative else 1)
    return float("nan")


@dataclass
class NumberParser:
    """Parses the numbers of one table, with a decimal mark inferred from all of them."""

    decimal_comma: bool | None
    # Of a CSV file. Between commas, 1.234 is a little over one unless other numbers say otherwise.
    separator: str | None = None
    # An example of each: a number that needs a decimal point, a comma, or could have either.
    point: str | None = None
    comma: str | None = None
    either: str | None = None
    # In a workbook or JSON, 1.234 may be a true number among others that were typed as text.
    typed: str | None = None

    def observe(self, column: pa.Array) -> None:
        if not pa.types.is_dictionary(column.type) or self.decimal_comma is not None:
            return
        values = column.dictionary
        plainly = pc.match_substring_regex(values, r"^-?\d+\.(\d\d?|\d{4,})$")
        if plainly.true_count:
            self.point = values.filter(plainly)[0].as_py()
        marked = pc.and_not(pc.match_substring_regex(values, "[.,]"), plainly)
        for written in values.filter(marked).to_pylist():
            point, comma = (_is_number(parse_number(written, mark)) for mark in (False, True))
            if point and comma:
                if "," in written or self.separator not in (None, ","):
                    self.either = written
                elif self.separator is None:
                    self.typed = written
            elif point:
                self.point = written
            elif comma:
                self.comma = written

    def infer_format(self, label: str) -> None:
        """Refuse a table in which some number could be read in two ways."""
        if self.decimal_comma is not None:
            return
        ambiguous = self.either if bool(self.point) == bool(self.comma) else None
        if self.comma and not self.point:
            ambiguous = self.typed
        if ambiguous:
            raise DataError(
                f"In {label}, {ambiguous!r} could have a decimal mark or a thousands mark. "
                "Say which with --decimal-comma (1,5 is one and a half) or --decimal-point (1.5)."
            )
        self.decimal_comma = bool(self.comma) and not self.point

    def read(self, column: pa.Array) -> pa.Array:
        """Return floats, with null for blanks and NaN for what is not a number."""
        if not pa.types.is_dictionary(column.type):
            return column
        values = column.dictionary
        simple = pc.match_substring_regex(values, r"^-?\d+$" if self.decimal_comma else _SIMPLE)
        numbers = pc.if_else(simple, values, None).cast(pa.float64())
        others = elementwise(self._read_one, pa.float64())(values.filter(pc.invert(simple)))
        return pc.replace_with_mask(numbers, pc.invert(simple), others).take(column.indices)

    def _read_one(self, written: str) -> float | None:
        number = parse_number(written, bool(self.decimal_comma))
        # A table with both marks is read cell by cell: none of its cells is ambiguous.
        mixed = self.point and self.comma and not _is_number(number)
        return parse_number(written, True) if mixed else number


def _is_number(value: float | None) -> bool:
    return value is not None and not math.isnan(value)
