"""A yes or no to e-mail, and the one rule for when a yes undoes a no."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

DAY_MICROSECONDS = 86_400_000_000
# The time of a yes that has none, which therefore undoes nothing.
UNDATED = 0


class Choice(NamedTuple):
    subscribed: bool
    at: int  # in microseconds from 1970
    day: int  # the one after the choice, as its source wrote that

    @classmethod
    def timed(cls, subscribed: bool, at: int) -> "Choice":
        return cls(subscribed, at, at // DAY_MICROSECONDS + 1)

    @property
    def has_time(self) -> bool:
        return self.at % DAY_MICROSECONDS != 0

    def undoes(self, refusal: "Choice") -> bool:
        """A yes must be surely later: on a later day, unless both have a time of day."""
        is_comparable = self.has_time and refusal.has_time
        return (
            self.subscribed and self.at > refusal.at and (is_comparable or self.day > refusal.day)
        )


def choices_in(contacts: pa.Table) -> Iterator[tuple[str, str | None, Choice]]:
    """Yield the person, address and choice of each row of CONTACTS that has one."""
    rows = contacts.filter(contacts["subscribed"].is_valid())
    at = pc.if_else(rows["is_doubted"].fill_null(False), None, rows["at"].cast(pa.int64()))
    times = at.fill_null(UNDATED), rows["day"].cast(pa.int32()).fill_null(0)
    columns = rows["person"], rows["email"], rows["subscribed"], *times
    for person, email, *choice in zip(*(own.to_pylist() for own in columns), strict=True):
        yield person, email, Choice(*choice)
