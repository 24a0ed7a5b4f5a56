"""Guard against a model folder that is lost or restored as a whole, and go on after any loss.

A file beside the settings holds a second copy of the folder's safeguards. The settings themselves
name the record, which tells a shop's first night from one in a fresh checkout.
"""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Self

import msgspec

from buyagain.days import DateLike, to_date
from buyagain.messages.candidates import Proposer
from buyagain.messages.policy import DEFAULT_POLICY, Policy
from buyagain.messages.record import LostRecordError, check_record, note_list, possible_messages
from buyagain.messages.shoppers import map_shoppers
from buyagain.progress import log
from buyagain.ranking.rules import NO_RULES
from buyagain.recommender import Recommender, load
from buyagain.reminders.listing import day_for
from buyagain.state import open_state
from buyagain.state.erasures import witness_of
from buyagain.state.facts import Message
from buyagain.state.location import (
    POINTER_FILE,
    SQLITE_FILE,
    OtherDatabaseError,
    read_pointer,
    write_pointer,
)
from buyagain.state.messages import MessageLog, assume_sent
from buyagain.state.store import State
from buyagain.statistics.training_data import known_on
from buyagain.storage import folder as folders
from buyagain.storage import safeguards
from buyagain.storage.safeguards import REFUSALS_FILE, WITNESS_FILE, Refusals, Safeguard, Witness
from buyagain.workflows.settings import Record


class SecondCopy(Safeguard):
    name: str = ""  # of the record, where `init` has begun one
    witness: Witness = msgspec.field(default_factory=Witness)
    refusals: Refusals = msgspec.field(default_factory=Refusals)

    def merge(self, other: Self) -> None:
        self.name = self.name or other.name
        self.witness.merge(other.witness)
        self.refusals.merge(other.refusals)


def copy_beside(config: Path) -> Path:
    return config.with_name(f"{config.name}.safeguard")


def _resume_command(record: Record, folder: Path) -> str:
    return shlex.join(["buyagain", "--config", str(record.config), "resume", str(folder)])


@contextmanager
def second_copy(record: Record | None, folder: Path) -> Iterator[None]:
    """Have the folder and the file beside the settings agree, before the block and after it."""
    if record:
        _exchange(record, folder)
    try:
        yield
    finally:
        if record:
            _exchange(record, folder)


def _exchange(record: Record, folder: Path) -> None:
    path = copy_beside(record.config)
    kept = safeguards.read(path, SecondCopy)
    if kept.witness.identity or kept.refusals.latest:
        folders.create(folder)
        with safeguards.changing(folder / REFUSALS_FILE, Refusals) as refusals:
            refusals.merge(kept.refusals)
        with safeguards.changing(folder / WITNESS_FILE, Witness) as witness:
            if len({witness.identity, kept.witness.identity} - {""}) > 1:
                raise LostRecordError("is another shop's", _resume_command(record, folder))
            witness.merge(kept.witness)
    with safeguards.changing(path, SecondCopy) as kept:
        kept.witness.merge(safeguards.read(folder / WITNESS_FILE, Witness))
        kept.refusals.merge(safeguards.read(folder / REFUSALS_FILE, Refusals))


def check_name(record: Record | None, model: Recommender) -> None:
    """Refuse a database that is not the one which the settings name, nor the first since `init`."""
    if record and record.name and model.path:
        with open_state(model.path, model.database) as state:
            if not state.setting(f"record {record.name}"):
                if safeguards.read(copy_beside(record.config), SecondCopy).name != record.name:
                    raise LostRecordError(
                        "is not in this folder", _resume_command(record, model.path)
                    )
                state.store(f"record {record.name}", "known")


def resume(
    folder: str | Path,
    database: str | None = None,
    policy: Policy = DEFAULT_POLICY,
    *,
    at: DateLike | None = None,
    record: Record | None = None,
) -> int | None:
    """Go on although the record of messages is lost. Whoever may have had one counts as having
    had it. Return how many those are, or None if nothing was lost."""
    path, is_lost = Path(folder), False
    folders.current_version(path)
    try:
        with second_copy(record, path):
            pass
    except LostRecordError:
        assert record is not None
        copy_beside(record.config).unlink()  # its refusals have been taken over
        is_lost = True
    with _reopened(path, database) as state, state.database.exclusive("remind"):
        model = load(path, database)
        try:
            check_record(state)
            check_name(record, model)
        except LostRecordError:
            is_lost = True
        if not is_lost:
            return None
        with witness_of(state) as witness:
            last, serial, is_blank = witness.day, witness.serial, not witness.day
        last = last or day_for(model, at) - 1
        count = _assume_sent(model, state, policy, last)
        with state.writing() as connection:
            state.count(connection, "lists", at_least=serial + 1)
        if record and record.name:
            state.store(f"record {record.name}", "known")
        with second_copy(record, path):
            note_list(state, last)
    log.info("What was due by %s counts as sent.", to_date(last))
    if is_blank:
        log.warning("Erasures may be lost too. Run `forget` again for anyone who had asked.")
    return count


def _reopened(path: Path, database: str | None) -> State:
    """Open the folder's database, giving up the one that it had if that is not to be had."""
    with suppress(OtherDatabaseError):
        return open_state(path, database)
    if pointer := read_pointer(path):
        (path / POINTER_FILE).unlink()
        try:
            return open_state(path, database or os.environ.get("BUYAGAIN_DATABASE") or pointer.url)
        except BaseException:
            write_pointer(path, pointer)
            raise
    for file in path.glob(f"{SQLITE_FILE}*"):
        log.warning(
            "Set another shop's database aside as %s.", file.rename(path / f"other-{file.name}")
        )
    return open_state(path, database)


def _assume_sent(model: Recommender, state: State, policy: Policy, day: int) -> int:
    timing, statistics, possible = model.fitted_timing(), model.statistics, list[Message]()
    work = partial(possible_messages, Proposer(statistics, timing, policy, NO_RULES), day)
    for shard in model.lookup_in(state).shards():
        known = known_on(shard.histories, day + 1, statistics.settings, undo_returns=False)
        possible += chain.from_iterable(map_shoppers(work, shard, known, timing, statistics))
    earlier = MessageLog(state, day, model.renamed).of(one.customer for one in possible)
    told = {
        (m.customer, m.kind, i.product, i.last_day)
        for own in earlier.values()
        for m in own
        for i in m.items
    }
    unknown = [
        m
        for m in possible
        if any((m.customer, m.kind, i.product, i.last_day) not in told for i in m.items)
    ]
    assume_sent(state, day, unknown)
    return len(unknown)
