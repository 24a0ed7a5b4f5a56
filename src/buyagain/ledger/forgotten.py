"""Who has been forgotten, in a form that names nobody and can travel without the database."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from hashlib import blake2b

import numpy as np
import pyarrow as pa

from buyagain.numeric.arrays import BoolArray
from buyagain.output.frames import decoded

REMEMBERED_IDS = 200_000


@dataclass(frozen=True)
class ForgottenIds:
    """Keyed hashes of ids and addresses."""

    digests: frozenset[str] = frozenset()
    key: bytes = b""
    # Building a shard asks about the same ids before its merge and after.
    _verdicts: dict[str, bool] = field(default_factory=dict, init=False, repr=False, compare=False)

    def digest(self, id: str) -> str:
        """Return a keyed hash, which names a customer only to someone who knows the id already."""
        return blake2b(id.encode(errors="surrogatepass"), key=self.key, digest_size=16).hexdigest()

    def __bool__(self) -> bool:
        return bool(self.digests)

    def __contains__(self, id: str) -> bool:
        if (verdict := self._verdicts.get(id)) is None:
            if len(self._verdicts) >= REMEMBERED_IDS:
                self._verdicts.clear()
            verdict = self._verdicts[id] = self.digest(id) in self.digests
        return verdict

    def including(self, ids: Collection[str]) -> "ForgottenIds":
        return replace(self, digests=self.digests | set(map(self.digest, ids)))

    def among(self, people: pa.Table) -> BoolArray:
        """Mark the rows whose id, in the first column, or whose `email` is forgotten."""
        found = np.zeros(len(people), bool)
        for column in (people.column(0), people["email"]) if self else ():
            rows = np.flatnonzero(column.is_valid())
            ids = decoded(column).take(rows).to_pylist()
            found[rows] |= np.array([one in self for one in ids], bool)
        return found
