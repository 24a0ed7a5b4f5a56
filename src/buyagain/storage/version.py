"""One version of a model: a manifest, arrays, trees as LightGBM's text, and the ledger."""

import hashlib
import json
import weakref
import zlib
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from buyagain.days import to_date, to_day
from buyagain.errors import StorageError, UsageError
from buyagain.ledger.catalogue import Catalogue
from buyagain.ledger.ledger import Ledger
from buyagain.ledger.scratch import mapped, write_arrow
from buyagain.models.base import Model
from buyagain.numeric.parallel import thread_map
from buyagain.progress import track
from buyagain.settings import Mode
from buyagain.similarity.cooccurrence import BoughtTogether
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.sums import COLUMN_NAMES
from buyagain.statistics.training_data import TrainingData
from buyagain.storage import folder, format_1, format_2
from buyagain.storage.parts import read_part, write_part
from buyagain.timing.model import REVISION, Timing, Unlearned

FORMAT = 3
CATALOGUE = "products.arrow"
CONTACTS = "contacts.arrow"


@dataclass
class Contents:
    """All that a fit leaves."""

    ledger: Ledger
    statistics: ProductStatistics
    models: dict[Mode, Model]
    timing: Timing | Unlearned | None
    # For each mode, what `auto` chose and why.
    choices: dict[Mode, str] = field(default_factory=dict)
    # Options for reading that later orders must share, such as the time zone.
    reading: dict[str, Any] = field(default_factory=dict)
    # Marks the live events that the ledger already holds.
    event_watermark: str = ""
    # Left to first use where the fit had to be quick.
    together: BoughtTogether | None = None
    # Names the stored version whose ledger this one holds in full, if there is one.
    ancestor: str = ""
    # The day, and the number of order lines, that the fitted parts were learned on.
    fitted_on: Sequence[int] = ()
    # The model's own settings, as the fit was given them.
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.fitted_on = self.fitted_on or (self.statistics.day, self.ledger.line_count)

    @property
    def sources(self) -> dict[str, dict[str, Any]]:
        """The connected shops by URL, each with how far this ledger has followed it."""
        return dict(self.reading.get("sources", {}))

    @property
    def renamed(self) -> dict[str, str]:
        """Each old SKU's current one."""
        return dict(self.reading.get("sku_map", {}))


def shard_name(index: int) -> str:
    return f"ledger.{index}.arrow"


@dataclass(frozen=True)
class ShardFile:
    """A stored shard by its path, so that another machine can be asked to read it."""

    model: Path
    path: Path
    checksum: dict[str, int]
    # Testing the checksum reads the whole file, where the sums need a third of it.
    verify: bool = True

    def __call__(self) -> pa.Table:
        if self.verify:
            return _StoredFile(self.model, self.path, self.checksum).table()
        with self.path.open("rb") as file:
            return pa.ipc.open_file(mapped(file)).read_all()


def read_manifest(path: Path, version: str) -> dict[str, Any]:
    """Return a version's manifest as today's format has it, with its `fingerprint`."""
    text = (path / folder.VERSIONS / version / folder.MANIFEST).read_bytes()
    manifest: dict[str, Any] = json.loads(text) | {"fingerprint": hashlib.sha256(text).hexdigest()}
    if manifest["format"] > FORMAT:
        raise StorageError(
            f"{path} has format {manifest['format']}, from a newer buyagain; this one reads up to "
            f"{FORMAT}. Upgrade buyagain."
        )
    return format_1.upgraded(manifest) if manifest["format"] == 1 else manifest


def shard_files(path: Path, version: str) -> list[ShardFile]:
    directory = path.resolve() / folder.VERSIONS / version
    manifest = read_manifest(path, version)
    names = map(shard_name, range(manifest["ledger"]["shards"]))
    return [ShardFile(path, directory / name, manifest["files"][name]) for name in names]


def write_version(contents: Contents, directory: Path, stored: Sequence[ShardFile] = ()) -> None:
    """`stored` is the ledger, where another engine has put it in the directory already."""
    ledger, statistics = contents.ledger, contents.statistics

    def write_table(name: str, table: pa.Table) -> None:
        with (directory / name).open("wb") as file:
            write_arrow(table, file)

    unwritten = range(len(stored), len(ledger))
    shards = thread_map(lambda n: write_table(shard_name(n), ledger.table(n)), unwritten)
    with closing(shards):  # so that no thread still writes when a failed version is deleted
        list(track(shards, "Saving", len(unwritten)))
    write_table(CATALOGUE, statistics.catalogue.table)
    write_table(CONTACTS, ledger.contacts)
    written: dict[int, Any] = {}  # a model that serves both modes is written once
    for mode, model in contents.models.items():
        if id(model) not in written:
            written[id(model)] = write_part(model, directory, mode)
    manifest = {
        "format": FORMAT,
        "day": to_date(statistics.day).isoformat(),
        "ledger": {"shards": len(ledger), "lines": ledger.line_count},
        "choices": contents.choices,
        "reading": contents.reading,
        "event_watermark": contents.event_watermark,
        "fitted_on": contents.fitted_on,
        "options": contents.options,
        "settings": write_part(statistics.settings, directory, "settings"),
        "sum_columns": COLUMN_NAMES,
        "product_sums": write_part(statistics.sums, directory, "sums"),
        "models": {mode: written[id(model)] for mode, model in contents.models.items()},
        "timing": write_part(contents.timing, directory, "timing"),
        "together": write_part(contents.together, directory, "together"),
    }
    checksums = {file.path.name: file.checksum for file in stored}
    files = sorted(file for file in directory.iterdir() if file.name not in checksums)
    manifest["files"] = checksums | {
        f.name: checksum for f, checksum in zip(files, thread_map(checksum_of, files), strict=True)
    }
    (directory / folder.MANIFEST).write_text(json.dumps(manifest, indent=1))


def read_version(path: Path, *, verify: bool = False, models: bool = True) -> tuple[Contents, str]:
    """Return the live version and its name. All its files are opened now, so pruning is safe.

    Checksums are tested before a file is used: the ledger's only then, unless `verify` is set.
    A refit needs no `models`, so it can replace one whose package is gone.
    """
    while True:
        version = folder.current_version(path)
        try:
            return _read(path, path / folder.VERSIONS / version, verify, models), version
        except PermissionError:
            raise
        except (OSError, ValueError, KeyError, TypeError, AttributeError, UsageError) as error:
            if folder.current_version(path) == version:  # else it was replaced as we read
                cause = error if isinstance(error, OSError) else "its manifest cannot be understood"
                raise folder.damaged(path, cause) from error


def _read(path: Path, directory: Path, verify: bool, models: bool) -> Contents:
    manifest = read_manifest(path, directory.name)
    checksums, names = manifest["files"], list(map(shard_name, range(manifest["ledger"]["shards"])))
    files = {name: _StoredFile(path, directory / name, checksums[name]) for name in checksums}
    for name, file in files.items():
        if verify or not name.endswith(".arrow"):
            file.checked()
    day, shards = to_day(manifest["day"]), [files[name].table for name in names]
    contacts = files[CONTACTS].table if CONTACTS in files else partial(format_1.contacts, shards)
    if manifest["format"] < 3:
        contacts = partial(format_2.contacts, contacts)
    ledger = Ledger(shards, manifest["ledger"]["lines"], day - 1, contacts)
    catalogue = Catalogue(files[CATALOGUE].table())
    settings = read_part(manifest["settings"], directory)
    if manifest["sum_columns"] == COLUMN_NAMES:
        sums = read_part(manifest["product_sums"], directory)
        statistics = ProductStatistics(day, sums, catalogue, settings)
    else:
        statistics = TrainingData(ledger, catalogue, day, settings).statistics()
    fitted = {mode: read_part(own, directory) for mode, own in manifest["models"].items() if models}
    return Contents(
        ledger,
        statistics,
        fitted,
        _timing(manifest["timing"], directory),
        manifest["choices"],
        manifest["reading"],
        manifest["event_watermark"],
        read_part(manifest["together"], directory),
        manifest["fingerprint"],
        manifest.get("fitted_on", ()),
        manifest.get("options", _options_of(fitted.values(), bool(manifest["choices"]))),
    )


def _options_of(models: Iterable[Model], were_chosen: bool) -> dict[str, Any]:
    """Formats 1 and 2 kept settings in the models alone. `auto` may have set `trees` to 0."""
    given = ((f, getattr(model, f.name)) for model in models for f in fields(model) if f.init)
    found = {f.name: value for f, value in given if value != f.default}
    return {n: v for n, v in found.items() if not (were_chosen and (n, v) == ("trees", 0))}


def _timing(stored: Any, directory: Path) -> Timing | Unlearned | None:
    if stored is None:
        return None
    is_current = stored["fields"].get("revision") == REVISION
    timing: Timing | Unlearned = read_part(stored, directory) if is_current else Unlearned()
    return timing


def checksum_of(path: Path) -> dict[str, int]:
    with path.open("rb") as file:
        content = mapped(file)
        return {"size": content.size, "crc32": zlib.crc32(content)}


class _StoredFile:
    """Holds a file open, so that it can still be mapped once its version has been pruned."""

    def __init__(self, model: Path, path: Path, checksum: dict[str, int]) -> None:
        self._damage = folder.damaged(model, f"{path.name} is not as it was written")
        self._file = path.open("rb")
        weakref.finalize(self, self._file.close)
        self._checksum: int | None = checksum["crc32"]
        if path.stat().st_size != checksum["size"]:
            raise self._damage

    def checked(self) -> pa.Buffer:
        content, expected = mapped(self._file), self._checksum  # another thread may clear it
        if expected is not None and zlib.crc32(content) != expected:
            raise self._damage
        self._checksum = None
        return content

    def table(self) -> pa.Table:
        return pa.ipc.open_file(self.checked()).read_all()
