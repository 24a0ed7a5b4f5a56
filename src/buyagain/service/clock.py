"""Which day it is in the shop."""

from datetime import UTC, datetime, time

from buyagain.days import to_day, zone_named
from buyagain.errors import UsageError

YEAR_DAYS = 365


class Clock:
    """Without a time zone, today is this machine's and a timestamp's day is as written."""

    def __init__(self, timezone: str | None, at: str | None) -> None:
        self.fixed_day = None if at is None else to_day(at)
        self.zone = zone_named(timezone) if timezone else None

    def today(self) -> int:
        return to_day(datetime.now(self.zone)) if self.fixed_day is None else self.fixed_day

    def moment(self, text: str) -> datetime:
        """Return what the shop's wall clock showed at an ISO 8601 date or time."""
        try:
            moment = datetime.fromisoformat(text)
            if moment.tzinfo is None:
                return moment
            return (moment.astimezone(self.zone) if self.zone else moment).replace(tzinfo=None)
        except (ValueError, OverflowError):
            raise UsageError(
                f"{text!r} is not a date. Write it as 2025-03-31 or 2025-03-31T14:05:00+01:00."
            ) from None

    def instant(self, text: str | None) -> datetime:
        """Return when something happened: now, unless an earlier time is given."""
        now = datetime.now(UTC)
        if text is None:
            return now
        self.day_of_event(text)
        moment = datetime.fromisoformat(text)
        if moment.tzinfo is None and moment.time() == time.min:  # midnight UTC stands for a day
            return moment.replace(tzinfo=UTC)
        return min(
            now, (moment if moment.tzinfo else moment.replace(tzinfo=self.zone)).astimezone(UTC)
        )

    def day_of_event(self, text: str) -> int:
        """Return the shop's day, refusing a date that cannot be right."""
        day = to_day(self.moment(text))
        # A day's grace, as the shop may lie east of this machine.
        if day > max(self.today(), to_day(datetime.now(self.zone))) + 1:
            raise UsageError(f"The date {text} is in the future. Send events once they happen.")
        if day <= YEAR_DAYS:
            raise UsageError(f"The date {text} looks like a missing one. Give the event's own day.")
        return day
