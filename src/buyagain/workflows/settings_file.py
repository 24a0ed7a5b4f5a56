"""The settings file, in TOML: which keys it may hold, and what they come to for each command.

A key is a flag without its dashes, `orders` for ORDERS, or `folder` for MODEL. At the top it
serves every command that has it; in a table such as [fit], that command alone.
"""

import glob
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from buyagain.errors import UsageError
from buyagain.keys import Key, built, keys_in, keys_of
from buyagain.workflows.settings import (
    DuePolicy,
    Fit,
    ProfilePolicy,
    Publish,
    Record,
    Remind,
    Shop,
    Update,
)

DEFAULT_FILE = Path("buyagain.toml")
STEPS = {"fit": Fit, "update": Update, "remind": Remind, "publish": Publish}
# Only the command line reads these. They are named here so that any other key is a mistake.
OTHER_TABLES = """customers demo due evaluate experiment forget inspect products recommend
    resume serve simulate together"""
OTHER_KEYS = """against against-date by-customer calendar catalogue control customer customers days
    folds force goal history horizon host json learn lift log-requests models name origin plan
    port product public report run-outs seed serve share shuffle since sparse start storefront
    treatment undo web-shop window within workers"""
# These say what a reminder would hold, or to whom it may go, so they go by [remind] as well.
LIKE_REMIND = dict.fromkeys(["customers", "products", "resume"], keys_of(DuePolicy))
LIKE_REMIND["publish"] = keys_of(ProfilePolicy, "dry-run")


def as_texts(value: Any) -> list[str]:
    """Return a value of the file as it would have been typed, once for each time."""
    if isinstance(value, dict):
        return [f"{name}={item}" for name, item in value.items()]
    return [str(item) for item in (value if isinstance(value, list) else [value])]


class SettingsFile:
    def __init__(self, path: Path | None) -> None:
        """Without a path there are no settings."""
        self.path = path or DEFAULT_FILE
        try:
            self.top = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot read the settings in {path}: {error}.") from None
        self.check(
            [], keys_of(*STEPS.values(), OTHER_KEYS, "record"), [*STEPS, *OTHER_TABLES.split()]
        )

    @property
    def record(self) -> Record:
        return Record(self.path, str(self.top.get("record", "")) or None)

    def record_of(self, folder: Path) -> Record | None:
        """Return what the file knows of a folder's record, if that is the folder that it names."""
        named = self.values("remind").get("folder")
        is_it = named is not None and Path(self._located(str(named))).resolve() == folder.resolve()
        return self.record if is_it else None

    def _table(self, names: Sequence[str]) -> dict[str, Any]:
        table = self.top
        for name in names:
            table = own if isinstance(own := table.get(name), dict) else {}
        return {key.replace("_", "-"): value for key, value in table.items()}

    def check(
        self, table: Sequence[str], keys: Iterable[str], tables: Collection[str] = ()
    ) -> None:
        """Refuse a table that holds anything other than these keys and tables."""
        known, place = sorted(set(keys)), "".join(f" [{name}]" for name in table)
        for key, value in self._table(table).items():
            if key not in known and not (key in tables and isinstance(value, dict)):
                names = ", ".join(known)
                raise UsageError(f"{self.path}{place} sets {key!r}, which is not among: {names}.")

    def values(self, *command: str) -> dict[str, Any]:
        """Return the values for a command such as ("fit",) or ("experiment", "create"), by key."""
        top = self._table([]).items()
        found = {k: v for k, v in top if not (k in OTHER_TABLES.split() and isinstance(v, dict))}
        if shared := LIKE_REMIND.get(command[0]):
            found |= {k: v for k, v in self.values("remind").items() if k in shared}
        suppressed = as_texts(found.get("suppress", [])) if shared else []
        for depth in range(len(command)):
            found |= self._table(command[: depth + 1])
        if suppressed:  # a further list never lets anyone back in
            found["suppress"] = [*dict.fromkeys(suppressed + as_texts(found["suppress"]))]
        return found

    def shop(self) -> Shop:
        """Return the typed settings, with paths that start from the file's own folder."""
        for name, group in STEPS.items():
            self.check([name], keys_of(group, "window since" * (name == "remind")))
        steps = [self.values(name) for name in STEPS]
        shared = {key: own[key] for own in steps for key in ("database", "folder") if key in own}
        if "folder" not in shared:
            raise UsageError(f'{self.path} names no model folder. Add the line: folder = "model"')
        return Shop(self.record, *map(self.typed, STEPS.values(), (own | shared for own in steps)))

    def typed(self, group: Any, values: Mapping[str, Any]) -> Any:
        given = (one for one in keys_in(group) if one.key in values)
        return built(group, {one.field: self._converted(one, values[one.key]) for one in given})

    def _converted(self, one: Key, value: Any) -> Any:
        import msgspec

        texts = as_texts(value)
        if one.metavar in ("FILE", "MODEL", "ORDERS"):
            texts = [self._located(text) for text in texts]
        if one.is_list or one.type is Path:
            return tuple(texts) if one.is_list else Path(*texts)
        try:
            return msgspec.convert(",".join(texts), one.type, strict=False)
        except msgspec.ValidationError as error:
            raise UsageError(f"{self.path} sets {one.key} to {value!r}. {error}.") from None

    def _located(self, name: str) -> str:
        if found := re.fullmatch(r"(sqlite:///)([^/].*)", name):
            return f"{found[1]}{self.path.parent / found[2]}"
        if not name or re.match(r"[\w+]{2,}:", name):  # a URL
            return name
        path = self.path.parent / Path(name).expanduser()
        is_pattern = re.search(r"[*?[]", name) and not path.exists()
        return str(Path(glob.escape(str(self.path.parent)), name) if is_pattern else path)
