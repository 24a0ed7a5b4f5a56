"""What became of every line that was read."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from buyagain.errors import DataError
from buyagain.numeric.arrays import BoolArray
from buyagain.output.frames import decoded

EXAMPLES = 5
MAX_UNREADABLE = 0.05

# The reasons for dropping a line that mean an error in the file, each with its fix.
ADVICE_FOR_UNREADABLE = {
    "malformed row": "Put quotes around cells that hold the separator",
    "no date": "Choose another --date-column or, if only an order's first line has a date, "
    "name the --order-column",
    "order not found": "Export the orders and their lines for the same period",
    "unreadable date": "Write dates as YYYY-MM-DD, or describe them with --date-format",
    "unreadable quantity": "Correct the numbers, or choose another --quantity-column",
    "id rounded by a spreadsheet": "Export the orders again, without saving them in a spreadsheet",
}

# What was read in a way that the user may want to overrule, with the values concerned.
FINDINGS = {
    "not a product": "Left out as charges or add-ons: {}. If one is a product, add "
    "--keep-product ID.",
    "possible add-on": "Kept as products, though they look like add-ons: {}. To leave one out, add "
    "--add-on ID.",
    "baskets": "Read the column {} as a list of several products. If it is not, add "
    "--item-separator ''.",
    "possible baskets": "The column {} may hold several products in a cell. If so, add "
    "--item-separator and what stands between them.",
    "shared": "Many buyers share {}, so their orders go by phone number, if they have one. To "
    "keep them as one customer, add --customer-column NAME.",
    "possibly shared": "Many buyers seem to share {}. If so, fit with --guest ID --replace.",
    "split address": "Not joined into one customer, as it could be a household: {}, each under "
    "several ids. If an address is always one person, add --customer-column ''.",
    "split phone": "Not joined into one customer, as the country is not certain: {}, each also "
    "written with a prefix. Name the shop's country with --phone-region.",
    "unknown status": "Counted as sales, though the status is unknown: {}. If one is no sale, add "
    "--status 'NAME=void' or 'NAME=unpaid'; 'NAME=sale' confirms it.",
    "unreadable amount": "Kept without an amount, since the price is unreadable: {}.",
    "unused quantity": "No quantity was found, so each line counts as 1. If it is among the "
    "columns {}, add --quantity-column NAME.",
    "unused status": "No status was found, so cancelled orders count too. If it is among the "
    "unused columns {}, add --status-column NAME.",
    "unused amount": "No amount was found. If a line's is among the unused columns {}, add "
    "--amount-column NAME.",
}
# These name customers, so only `inspect` shows their values.
_PERSONAL = ("shared", "possibly shared", "split address", "split phone")
VALUES_SHOWN = 10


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
    # Lines by a key of FINDINGS and a value.
    findings: Counter[tuple[str, str]] = field(default_factory=Counter)

    def note(self, finding: str, marked: BoolArray, values: pa.Array) -> None:
        """Count the values of the marked rows under a finding."""
        if marked.any():
            counts = decoded(values.filter(marked)).drop_null().value_counts().to_pylist()
            self.findings.update({(finding, str(c["values"])): c["counts"] for c in counts})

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

    def merged(self) -> SourceReport:
        """Return the sources as one, under the first's name."""
        first, examples = (
            self.sources[0],
            {reason: self.examples(reason) for reason in self.dropped},
        )
        dropped, findings = Counter(self.dropped), Counter[tuple[str, str]]()
        for source in self.sources:
            findings.update(source.findings)
        total = replace(first, lines=self.lines, kept=self.kept, returns=self.returns)
        return replace(total, dropped=dropped, examples=examples, findings=findings)

    def all_notes(self, personal: bool = False) -> list[str]:
        """Return the notes, and a sentence for each kind of finding."""
        notes, found = list(self.notes), self.merged().findings if self.sources else Counter()
        for finding, sentence in FINDINGS.items():
            values = [
                f"{value[:60]!r}" + (f" ({count:,} line{'s' * (count > 1)})" if count else "")
                for (kind, value), count in found.most_common()
                if kind == finding
            ]
            if values and finding in _PERSONAL and not personal:
                values = [f"{len(values):,} id{'s' * (len(values) > 1)} (see `buyagain inspect`)"]
            if len(values) > VALUES_SHOWN:
                values[VALUES_SHOWN:] = [f"and {len(values) - VALUES_SHOWN:,} more"]
            notes += [sentence.format(", ".join(values))] if values else []
        return notes

    def reasons(self) -> str:
        return ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.items())

    def no_orders(self) -> DataError:
        reasons = f": {self.reasons()}" if self.dropped else ""
        labels = ", ".join(source.label for source in self.sources[:3])
        empty = [role for role in ("customer", "product") if f"no {role}" in self.dropped]
        fix = f", or choose another --{empty[0]}-column" if empty else ""
        return DataError(f"No orders were found in {labels}{reasons}. Check the export{fix}.")

    def summary(self) -> str:
        """Return the short form, which names no customer."""
        if not self.sources:
            return "\n".join(self.notes)
        formats = " and ".join(dict.fromkeys(source.format for source in self.sources))
        parts = [f"{self.kept:,} kept"]
        if self.returns:
            parts.append(f"{self.returns:,} returned")
        if self.dropped:
            parts.append(f"{sum(self.dropped.values()):,} dropped ({self.reasons()})")
        return "\n".join(
            [f"Read {self.lines:,} lines as {formats}: {', '.join(parts)}.", *self.all_notes()]
        )

    __str__ = summary
