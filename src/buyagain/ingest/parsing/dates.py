"""Dates as people write them, and the calendar day on which an order falls."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import DataError
from buyagain.ingest.parsing.cells import as_text, elementwise, regex_replace, to_mask
from buyagain.output.frames import as_array, decoded, encoded

# The time of day, and whatever zone follows it.
_TIME_OF_DAY = (
    r"(?i)(?:T|,? +(?:at |um |à |- )?)(?P<hour>\d{1,2}):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,]\d+)?)?\s*(?P<half>[ap]\.?m\b\.?)?\s*(?P<zone>Z|[A-Z]{2,4})?\s*"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?: [A-Z]{3,4}| ?[\[(].*[\])])?$"
)
_THREE_NUMBERS = re.compile(r"(\d{1,4}) ?[-/. 年] ?(\d{1,2}) ?[-/. 月] ?(\d{1,4})[.日]?", re.ASCII)
_DAY_OR_MONTH_FIRST = r"^'?\d\d? ?[-/. ] ?\d\d? ?[-/. ] ?\d\d"
# English, German, French, Spanish, Italian, Portuguese and Dutch, by their first letters.
_MONTHS = [
    *("jan|ene|gen|jän", "feb|f[eé]v", "mar|mär|mrz|maa|mrt", "apr|avr|abr", "ma[iyg]|mei"),
    *("jun|juin|giu", "jul|juil|lug", "aug|ao[uû]|ago", "sep|set", "o[ckut]t", "nov", "d[eéi][cz]"),
]
_HOUR_AND_MINUTE = r"[ T](?P<hour>\d\d?):(?P<minute>\d\d)[\d:.,]*\s*(?P<half>[apAP]?)"
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_SPREADSHEET_ZERO = date(1899, 12, 30)


def dates_or_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return typed dates and times as they are, and anything else as text to be read later."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    typed = pa.types.is_date(kind) or pa.types.is_timestamp(kind)
    return as_array(decoded(column)) if typed else as_text(column)


@lru_cache(maxsize=2**16)
def parse_day(written: str, day_first: bool) -> date | None:
    """Return the date in text that has no time of day, or None."""
    written = written.lstrip("'")
    with suppress(ValueError, OverflowError):
        if parts := _THREE_NUMBERS.fullmatch(written):
            first, second, third = parts.groups()
            if len(first) == 4:
                return date(int(first), int(second), int(third))
            day, month = (first, second) if day_first else (second, first)
            return date(_year(third), int(month), int(day))
        if compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)(T?\d{6}Z?|\.0)?", written):
            return date(*map(int, compact.groups()[:3]))
        if serial := re.fullmatch(r"([2-7]\d{4})([.,]\d+)?", written):
            return _SPREADSHEET_ZERO + timedelta(int(serial[1]))
        return _with_month_name(written.lower())
    return None


def _with_month_name(written: str) -> date:
    words, numbers = re.findall(r"[^\W\d]{3,}", written), re.findall(r"\d+", written)
    months = [n for word in words for n, name in enumerate(_MONTHS, 1) if re.match(name, word)]
    first, second = numbers
    day, year = (second, first) if len(first) == 4 else (first, second)
    if not months:
        raise ValueError(written)
    # The last, because a weekday comes first and "mardi" is not March.
    return date(_year(year), months[-1], int(day))


def _year(digits: str) -> int:
    if len(digits) not in (2, 4):
        raise ValueError(digits)
    return int(digits) if len(digits) == 4 else int(digits) + (2000 if digits < "69" else 1900)


def _strip_time_of_day(values: pa.Array) -> pa.Array:
    """Cut the time of day out of stamps."""
    if pc.all(pc.match_substring_regex(values, r"^\d{4}-\d\d-\d\d([ T]\d\d:|$)")).as_py():
        return pc.utf8_slice_codeunits(values, 0, 10)
    # Unix puts the year after the time: Mon Jan 6 10:15:00 UTC 2025.
    return regex_replace(
        regex_replace(values, r"( \d\d:\d\d:\d\d.*)( \d{4})$", r"\2\1"), _TIME_OF_DAY, ""
    )


def minute_of_day(column: pa.Array) -> pa.Array | None:
    """Return the time of day as written, which tells two orders apart. Midnight stands for none."""
    if pa.types.is_date(column.type):
        return None
    if pa.types.is_timestamp(column.type):
        ticks = np.asarray(column.view(pa.int64()).fill_null(0))
        minutes, rows = ticks // (60 * _TICKS_PER_SECOND[column.type.unit]) % (24 * 60), None
    else:
        clock, rows = pc.extract_regex(column.dictionary, _HOUR_AND_MINUTE), column.indices
        hour, minute = (
            np.asarray(pc.struct_field(clock, name).cast(pa.int16()).fill_null(0))
            for name in ("hour", "minute")
        )
        half = pc.ascii_lower(pc.struct_field(clock, "half"))
        hour = np.where(
            to_mask(pc.equal(half, "")), hour, hour % 12 + 12 * to_mask(pc.equal(half, "p"))
        )
        minutes = hour * 60 + minute
    if not minutes.any():
        return None
    known = pa.array(minutes.astype(np.int16), mask=minutes == 0)
    return known if rows is None else known.take(rows)


@dataclass
class DateParser:
    """Parses the dates of one table, in a format inferred from all of them."""

    day_first: bool | None = None
    pattern: str | None = None
    timezone: str | None = None
    # Whether a time that names no zone is the shop's own already. If not, it is taken as UTC.
    local: bool = False
    # What the export is known to write, in case the dates do not say.
    usually_day_first: bool | None = None
    # Dates written like 01/02/2025, and the dates in other formats that stand among them.
    ambiguous: set[str] = field(default_factory=set)
    unambiguous: set[date] = field(default_factory=set)

    def observe(self, column: pa.Array) -> None:
        if pa.types.is_dictionary(column.type) and self.day_first is None and not self.pattern:
            values = column.dictionary
            ambiguous = pc.match_substring_regex(values, _DAY_OR_MONTH_FIRST)
            if ambiguous.true_count:
                self.ambiguous.update(
                    _strip_time_of_day(values.filter(ambiguous)).unique().to_pylist()
                )
                others = (
                    _strip_time_of_day(values.filter(pc.invert(ambiguous))).unique().to_pylist()
                )
                self.unambiguous.update(filter(None, (parse_day(text, True) for text in others)))

    def infer_format(self, label: str) -> None:
        """Choose between day first and month first, or refuse if the dates do not say."""
        readings = {
            text: (parse_day(text, True), parse_day(text, False)) for text in self.ambiguous
        }
        by_day = sorted(text for text, (day, month) in readings.items() if day and not month)
        by_month = sorted(text for text, (day, month) in readings.items() if month and not day)
        either = sorted(text for text, (day, month) in readings.items() if day != month)
        fix = "Say which with --day-first or --month-first."
        if by_day and by_month:
            raise DataError(
                f"{label} has dates with the day first, like {by_day[0]!r}, and with the month "
                f"first, like {by_month[0]!r}. Correct them, or leave one kind out. {fix}"
            )
        if either and not by_day and not by_month and self.usually_day_first is None:
            raise DataError(
                f"Every date in {label}, such as {either[0]!r}, could have the day or the month "
                f"first. {fix}"
            )
        swappable = len(self.unambiguous) > 2 and all(day.day <= 12 for day in self.unambiguous)
        if swappable and (by_day or by_month) and len(either) == len(by_day + by_month):
            raise DataError(
                f"In {label}, only days up to the 12th are real dates, and the rest are text like "
                f"{either[0]!r}: a spreadsheet has probably swapped day and month in the former. "
                "Use the original export. If the dates are right, add --day-first or --month-first."
            )
        if self.day_first is None:
            self.day_first = bool(by_day or (self.usually_day_first and not by_month))
        self._refuse_if_year_first(label)

    def _refuse_if_year_first(self, label: str) -> None:
        """25-01-06 and 25-02-13 are five weeks apart rather than seven years."""
        short = sorted(text for text in self.ambiguous if re.fullmatch(r"\d\d\D\d\d\D\d\d", text))
        pairs = [(parse_day(t, bool(self.day_first)), parse_day(f"20{t}", True)) for t in short]
        both = [(usual, other) for usual, other in pairs if usual and other]
        if len(both) > max(1, len(short) / 2):
            usual, other = (max(days) - min(days) for days in zip(*both, strict=True))
            if other < usual:
                pattern = short[0][2].join(["%y", "%m", "%d"])
                raise DataError(
                    f"The dates in {label}, such as {short[0]!r}, may have the year first. If so, "
                    f"add --date-format {pattern}; if not, --day-first or --month-first."
                )

    def read(self, column: pa.Array) -> pa.Array:
        """Return each cell's day in the shop's time zone, or null if it is not a date."""
        if pa.types.is_date(column.type):
            return column.cast(pa.date32(), safe=False)
        if pa.types.is_timestamp(column.type):
            return self._read_stamps(column)
        values = column.dictionary
        if self.pattern:
            values = elementwise(self._by_pattern, pa.string())(values)
        written = encoded(_strip_time_of_day(values))
        days = elementwise(lambda text: parse_day(text, bool(self.day_first)), pa.date32())
        dates = days(written.dictionary).take(written.indices)
        if self.timezone:
            dates = pc.coalesce(self._in_zone(self._instants(values, dates)), dates)
        if dates.null_count:
            dates = pc.coalesce(dates, self._in_zone(_unix_times(values)))
        return dates.take(column.indices)

    def _by_pattern(self, written: str) -> str | None:
        assert self.pattern
        clock = re.search(_TIME_OF_DAY, written)
        with suppress(ValueError, re.error):
            return datetime.strptime(written, self.pattern).isoformat()
        with suppress(ValueError, re.error):
            if clock:
                day = datetime.strptime(written[: clock.start()], self.pattern).date()
                return f"{day}{clock[0]}"
        return None

    def _read_stamps(self, stamps: pa.Array) -> pa.Array:
        if stamps.type.tz:
            return self._in_zone(stamps) if self.timezone else stamps.cast(pa.date32())
        dates = stamps.cast(pa.date32())
        if not self.timezone or self.local:
            return dates
        # Midnight with no zone is how frames and workbooks hold a plain date.
        timed = pc.not_equal(stamps, pc.floor_temporal(stamps, unit="day"))
        return pc.if_else(timed, self._in_zone(stamps), dates)

    def _instants(self, values: pa.Array, dates: pa.Array) -> pa.Array:
        """Return the moments that stamps name, or null where a stamp is a local day already."""
        clock = pc.extract_regex(values, _TIME_OF_DAY)

        def part(name: str) -> pa.Array:
            return pc.struct_field(clock, name).fill_null("")

        hour, minute, second, hours, minutes = (
            np.asarray(pc.utf8_lpad(part(name), 1, "0").cast(pa.int64()))
            for name in ("hour", "minute", "second", "hours", "minutes")
        )
        after_noon = to_mask(pc.starts_with(part("half"), "p", ignore_case=True))
        hour = np.where(to_mask(pc.equal(part("half"), "")), hour, hour % 12 + 12 * after_noon)
        seconds = hour * 3600 + minute * 60 + second
        ahead = (hours * 3600 + minutes * 60) * np.where(
            to_mask(pc.equal(part("sign"), "-")), -1, 1
        )
        zoned = to_mask(pc.not_equal(part("sign"), ""))
        zoned |= to_mask(pc.match_substring_regex(part("zone"), "(?i)^(Z|UTC|GMT)$"))
        bare = to_mask(pc.equal(part("zone"), "")) & (seconds > 0) & (not self.local)
        offsets = pa.array(seconds - ahead, pa.duration("s"), mask=~(zoned | bare))
        return pc.add(dates.cast(pa.timestamp("s")), offsets)

    def _in_zone(self, instants: pa.Array) -> pa.Array:
        """Return the shop's day at each UTC moment."""
        zone = ZoneInfo(self.timezone or "UTC")
        seconds = instants.cast(pa.timestamp("s", instants.type.tz), safe=False).view(pa.int64())
        # No zone's day begins within a quarter of an hour, so few moments need looking up.
        quarters = encoded(pc.divide(seconds, 900))

        def day(quarter: int) -> date | None:
            with suppress(ValueError, OverflowError, OSError):
                return datetime.fromtimestamp(quarter * 900, UTC).astimezone(zone).date()
            return None

        days = pa.array(map(day, quarters.dictionary.to_pylist()), pa.date32())
        return days.take(quarters.indices)


def _unix_times(values: pa.Array) -> pa.Array:
    """Read seconds since 1970, or their thousandths, millionths or billionths."""
    found = pc.extract_regex(values, r"^(?P<seconds>1\d{9}|[2-9]\d{8})(?:\d{3}){0,3}(?:\.\d+)?$")
    return pc.struct_field(found, "seconds").cast(pa.int64()).cast(pa.timestamp("s"))
