"""Who has been forgotten, in a form that names nobody and can travel without the database."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from buyagain.ledger.histories import LONG_AGO
from buyagain.numeric.arrays import BoolArray, IntArray
from buyagain.output.frames import decoded

REMEMBERED_IDS = 200_000
FOR_EVER = 2**31 - 1


class Standing(StrEnum):
    ERASED = "erased"
    UNSEEN = "unseen"  # barred although nothing was held, which can be taken back
    RETURNED = "returned"  # they have opted in again, so only the earlier orders stay out
    LIFTED = "lifted"


BARRED = Standing.ERASED, Standing.UNSEEN


class Erasure(NamedTuple):
    standing: Standing
    day: int  # the last whose orders it covers
    changed: int  # of two versions, that with the higher number stands

    @property
    def out_through(self) -> int:
        """The last day whose orders stay out."""
        if self.standing in BARRED:
            return FOR_EVER
        return self.day if self.standing == Standing.RETURNED else LONG_AGO


@dataclass(frozen=True)
class ForgottenIds:
    """Erasures by keyed hashes of ids and addresses. It contains those who are barred."""

    erasures: Mapping[str, Erasure] = field(default_factory=dict)
    key: bytes = b""
    # Building a shard asks about the same ids before its merge and after.
    _found: dict[str, int] = field(default_factory=dict, init=False, repr=False, compare=False)

    def digest(self, id: str) -> str:
        """Return a keyed hash, which names a customer only to someone who knows the id already."""
        return blake2b(id.encode(errors="surrogatepass"), key=self.key, digest_size=16).hexdigest()

    def of(self, id: str) -> Erasure | None:
        return self.erasures.get(self.digest(id))

    def __bool__(self) -> bool:
        return bool(self.erasures)

    def __contains__(self, id: str) -> bool:
        return self._out_through(id) == FOR_EVER

    def _out_through(self, id: str) -> int:
        if (day := self._found.get(id)) is None:
            if len(self._found) >= REMEMBERED_IDS:
                self._found.clear()
            day = self._found[id] = one.out_through if (one := self.of(id)) else LONG_AGO
        return day

    @cached_property
    def has_returners(self) -> bool:
        return any(one.standing == Standing.RETURNED for one in self.erasures.values())

    def including(self, ids: Collection[str]) -> "ForgottenIds":
        added = dict.fromkeys(map(self.digest, ids), Erasure(Standing.ERASED, FOR_EVER, 0))
        return replace(self, erasures={**self.erasures, **added}) if added else self

    def out_through(self, people: pa.Table) -> IntArray:
        """Return the last day that stays out for each row, by its id and any of its addresses."""
        found = np.full(len(people), LONG_AGO)
        for row, name in names_in(people) if self else ():
            if (day := self._out_through(name)) != LONG_AGO:
                found[row] = max(found[row], day)
        return found

    def among(self, people: pa.Table) -> BoolArray:
        return np.asarray(self.out_through(people) == FOR_EVER)

    def returning(self, names: Collection[str], day: int, has_opted_in: bool) -> list[str]:
        """Return which of one person's barred names come back with an order or choice on a day.

        That takes an opt-in after the day of the erasure: this one, or one under another name.
        """
        own = {name: one for name in names if (one := self.of(name))}
        barred = {name: one for name, one in own.items() if one.standing in BARRED}
        if not barred or day <= max(one.day for one in barred.values()):
            return []
        latest = max(own.values(), key=lambda one: one.changed)
        return list(barred) if has_opted_in or latest.standing == Standing.RETURNED else []


def names_in(people: pa.Table) -> Iterator[tuple[int, str]]:
    """Yield each row's number with its id, in the first column, and with each of its addresses."""
    for name in {people.column_names[0], "email", "former"} & set(people.column_names):
        rows = np.flatnonzero(people[name].is_valid())
        texts = zip(rows.tolist(), decoded(people[name]).take(rows).to_pylist(), strict=True)
        yield from (
            ((n, one) for n, text in texts for one in text.split()) if name == "former" else texts
        )
