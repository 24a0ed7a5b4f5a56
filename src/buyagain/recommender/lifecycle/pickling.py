"""A pickled Recommender: it holds no password, and nobody who was forgotten before it was made."""

import pickle
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from buyagain.ledger.forgotten import ForgottenIds
from buyagain.ledger.ledger import Ledger, NewRecords
from buyagain.output.database_urls import parse_url, without_secrets
from buyagain.output.frames import FrameKind
from buyagain.progress import log
from buyagain.recommender.lifecycle.saving import stored_in
from buyagain.state.location import has_database
from buyagain.storage import folder
from buyagain.storage.version import Contents


@dataclass
class Erasures:
    """Whom an object has forgotten, until a folder remembers them. A pickle names none of them."""

    ids: set[str] = field(default_factory=set)
    # Those whose ids were left behind by pickling.
    hashed: ForgottenIds = field(default_factory=lambda: ForgottenIds(key=secrets.token_bytes(32)))

    def anonymous(self) -> "Erasures":
        return Erasures(set(), self.hashed.including(self.ids))

    def recognise(self, records: NewRecords | Ledger) -> None:
        """Recover the ids of those who turn up again, so that they can be kept out."""
        if not self.hashed:
            return
        people = records.addresses() if isinstance(records, Ledger) else records.people
        columns: list[pa.Array] = [people["customer"], people["email"]]
        columns += [records.contacts["person"], records.contacts["email"]]
        columns += [] if isinstance(records, Ledger) else [records.lines.ids("customer")]
        ids: Iterable[str] = (id for column in columns for id in column.drop_null().to_pylist())
        self.ids.update(id for id in ids if id in self.hashed)

    def recognise_in_folder(self, path: Path) -> None:
        """Before saving there. A folder can bar only those whose ids are known."""
        if self.hashed and (stored := stored_in(path, verify=False)):
            self.recognise(stored.ledger)
        if unnamed := self.hashed.erasures.keys() - map(self.hashed.digest, self.ids):
            log.warning(
                "%d id(s) were forgotten before this model was pickled. They are not in it, but to "
                "keep them out of later orders too, run: buyagain forget %s ID", len(unnamed), path,
            )  # fmt: skip


class Pickled(NamedTuple):
    # As bytes, or joblib would hand its workers read-only arrays, which no kernel is compiled for.
    contents: bytes
    erasures: Erasures
    path: Path | None
    version: str | None
    database: str | None
    frame_kind: FrameKind | None

    @classmethod
    def of(cls, contents: Contents, erasures: Erasures, options: dict[str, Any]) -> "Pickled":
        path, database = options["path"], options["database"]
        if path and has_database(path):
            database = None  # the folder knows where it is, and BUYAGAIN_DATABASE the password
        elif database:
            database = without_secrets(parse_url(database, "The database must be a URL."))
        options = options | {"path": path and path.absolute(), "database": database}
        return cls(pickle.dumps(contents, pickle.HIGHEST_PROTOCOL), erasures.anonymous(), **options)

    def restored(self) -> tuple[Contents, dict[str, Any]]:
        """Return the contents, and the keywords of a Recommender."""
        contents, options = pickle.loads(self.contents), self._asdict()
        del options["contents"], options["erasures"]
        if self.path and not folder.is_model(self.path):
            log.warning(
                "This pickled model's folder, %s, is not here. It answers without the folder's "
                "live orders, stock and hidden products, and still holds anyone who was forgotten "
                "after it was pickled.", self.path,
            )  # fmt: skip
            options |= {"path": None, "version": None}
            contents = replace(contents, ancestor="")
        return contents, options
