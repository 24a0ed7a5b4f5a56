"""Days are counted from 1970-01-01, as Arrow's date32 counts them."""

from datetime import date, datetime
from typing import TypeAlias
from zoneinfo import ZoneInfo

from buyagain.errors import UsageError

DateLike: TypeAlias = date | str

WEEK = 7
_EPOCH = date(1970, 1, 1).toordinal()


def to_day(value: DateLike) -> int:
    """Return the day number of a date, or of ISO text such as 2025-03-31."""
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            raise UsageError(f"{value!r} is not a date. Write it as YYYY-MM-DD.") from None
    return value.toordinal() - _EPOCH


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise UsageError(
            f"{name!r} is not a time zone. Give a name such as Europe/London."
        ) from None


def to_date(day: int) -> date:
    return date.fromordinal(int(day) + _EPOCH)
