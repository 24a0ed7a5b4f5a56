"""What became of every line that was read."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from buyagain.arrays import BoolArray
from buyagain.errors import DataError

EXAMPLES = 5
MAX_UNREADABLE = 0.05

# The reasons for dropping a line that mean an error in the file, each with its fix.
ADVICE_FOR_UNREADABLE = {
    "malformed row": "Put quotes around cells that hold the separator",
    "no date": "Fill in the dates, or choose another --date-column",
    "unreadable date": "Write dates as YYYY-MM-DD, or describe them with --date-format",
    "unreadable quantity": "Correct the numbers, or choose another --quantity-column",
    "unreadable amount": "Correct the numbers, or leave them out with --amount-column ''",
    "id rounded by a spreadsheet": "Export the orders again, without saving them in a spreadsheet",
}


@dataclass(frozen=True)
class Example:
    source: str
    line: int
    value: str | None

    def __str__(self) -> str:
        return f"line {self.line}" + ("" if self.value is None else f" ({self.value[:60]!r})")


@dataclass
class SourceReport:
    """One file, sheet, frame or query. Its `lines` are `kept`, `returns` or `dropped`."""

    label: str
    format: str
    columns: dict[str, str]
    lines: int = 0
    kept: int = 0
    returns: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[Example]] = field(default_factory=dict)

    def drop(self, reason: str, marked: BoolArray, rows: pa.Array, values: pa.Array | None) -> None:
        positions = np.flatnonzero(marked)
        if not len(positions):
            return
        self.dropped[reason] += len(positions)
        examples = self.examples.setdefault(reason, [])
        for position in positions[: EXAMPLES - len(examples)]:
            value = None if values is None else values[position].as_py()
            shown = None if value is None else str(value)
            examples.append(Example(self.label, rows[position].as_py(), shown))

    def refuse_if_unreadable(self) -> None:
        errors = [
            reason for reason, _ in self.dropped.most_common() if reason in ADVICE_FOR_UNREADABLE
        ]
        unreadable = sum(self.dropped[reason] for reason in errors)
        if unreadable > MAX_UNREADABLE * (self.lines - self.dropped["empty row"]):
            found = "; ".join(
                f"{reason} on {', '.join(map(str, self.examples[reason]))}" for reason in errors
            )
            raise DataError(
                f"{unreadable:,} of {self.lines:,} lines in {self.label} cannot be read: {found}. "
                f"{ADVICE_FOR_UNREADABLE[errors[0]]}."
            )


@dataclass
class Report:
    """All the sources of one reading."""

    sources: list[SourceReport] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def lines(self) -> int:
        return sum(source.lines for source in self.sources)

    @property
    def kept(self) -> int:
        return sum(source.kept for source in self.sources)

    @property
    def returns(self) -> int:
        return sum(source.returns for source in self.sources)

    @property
    def dropped(self) -> dict[str, int]:
        return dict(sum((source.dropped for source in self.sources), Counter()).most_common())

    def examples(self, reason: str) -> list[Example]:
        return [e for source in self.sources for e in source.examples.get(reason, [])][:EXAMPLES]

    def reasons(self) -> str:
        return ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.items())

    def summary(self) -> str:
        """Return the short form, which names no customer."""
        formats = " and ".join(dict.fromkeys(source.format for source in self.sources))
        parts = [f"{self.kept:,} kept"]
        if self.returns:
            parts.append(f"{self.returns:,} returned")
        if self.dropped:
            parts.append(f"{sum(self.dropped.values()):,} dropped ({self.reasons()})")
        return "\n".join(
            [f"Read {self.lines:,} lines as {formats}: {', '.join(parts)}.", *self.notes]
        )

    __str__ = summary
