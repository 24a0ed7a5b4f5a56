"""Writing a model into its folder: no order that is there is lost, and nobody forgotten returns."""

import time
from collections.abc import Collection, Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import DamagedModelError, UsageError
from buyagain.ledger.catalogue import Catalogue
from buyagain.ledger.choices import Choice, choices_in
from buyagain.ledger.forgotten import ForgottenIds
from buyagain.ledger.ledger import Ledger, NewRecords
from buyagain.ledger.records import stacked
from buyagain.progress import log
from buyagain.recommender.events import last_taken
from buyagain.recommender.lifecycle.builder import LedgerBuilder
from buyagain.state import open_state
from buyagain.statistics.training_data import TrainingData
from buyagain.storage import folder
from buyagain.storage.safeguards import keep_refusals
from buyagain.storage.version import Contents, read_manifest, read_version, write_version

if TYPE_CHECKING:
    from buyagain.state.store import State

# Replicas that share PostgreSQL may serve older copies of the folder, which need older events.
SHARED_EVENT_SECONDS = 30 * 86_400


class Saved(NamedTuple):
    contents: Contents
    version: str


def stored_in(path: Path, replacing: bool = False, verify: bool = True) -> Contents | None:
    """Return what a new model for a folder must keep of it. `replacing` keeps only its contacts."""
    folder.check_destination(path)
    if not (path / folder.CURRENT).exists():
        return None
    try:
        stored, _ = read_version(path, verify=verify, models=False)
    except DamagedModelError:
        log.warning("The model that was in %s is damaged, so its orders cannot be kept.", path)
        return None
    if not replacing:
        return stored
    statistics = replace(stored.statistics, catalogue=Catalogue.of(pa.array([], pa.string())))
    ledger = Ledger(contacts=lambda: stored.ledger.contacts)
    return Contents(ledger, statistics, {}, None, ancestor=stored.ancestor)


def save(
    contents: Contents,
    path: Path,
    database: str | None,
    forgotten: Collection[str] = (),
    replacing: bool = False,
) -> Saved:
    """Make `contents` the folder's live version, and have the folder bar the `forgotten` too."""
    with (
        folder.writing(path),
        open_state(path, database, create=bool(forgotten)) or nullcontext() as state,
    ):
        if state and forgotten:
            from buyagain.state import erasures

            erasures.forget(state, sorted(forgotten))
        if _fingerprint(path) != contents.ancestor and (stored := stored_in(path, replacing)):
            contents = _joined(stored, contents, state)
        if state and (gone := forgotten_in(contents.ledger, state.forgotten())):
            contents = without(contents, gone)
        keep_refusals(path, refusals_in(contents.ledger.contacts, state))
        with folder.new_version(path) as directory:
            write_version(contents, directory)
        prune_events(path, state)
        return Saved(replace(contents, ancestor=_fingerprint(path)), folder.current_version(path))


def refusals_in(contacts: pa.Table, state: "State | None") -> Iterator[tuple[str, Choice]]:
    if state:
        from buyagain.state.events import choices

        contacts = stacked([contacts, choices(state)])
    for person, email, choice in choices_in(contacts.filter(~pc.field("subscribed"))):
        yield from ((name, choice) for name in {person, email or person})


def _fingerprint(path: Path) -> str:
    with suppress(DamagedModelError, OSError, ValueError, KeyError, TypeError):
        return str(read_manifest(path, folder.current_version(path))["fingerprint"])
    return "none"


def _joined(stored: Contents, ours: Contents, state: "State | None") -> Contents:
    """Return our fitted parts with both ledgers, for another program has saved meanwhile."""
    new = NewRecords(contacts=ours.ledger.contacts, persistent_options=ours.reading)
    for shard in ours.ledger.shards():
        new.lines.add(shard.lines)
    new.people = stacked([shard.people for shard in ours.ledger.shards()])
    check_same_shop(stored.ledger, new)
    watermark = max(
        ours.event_watermark, stored.event_watermark, key=lambda w: last_taken(w, state)
    )
    old = replace(stored, event_watermark=watermark)
    return LedgerBuilder.of(new, ours.statistics.catalogue, state, old=old).renewed(ours)


def check_same_shop(stored: Ledger, new: NewRecords) -> None:
    """Refuse to mix two shops, or one shop's orders under two kinds of id."""
    if stored.line_count and new.line_count and not new.shares_a_customer(stored):
        raise UsageError(
            "The model folder holds the orders of quite other customers, which would be lost or "
            "mixed with these. Add to them with `update`, or give them up with --replace."
        )


def forgotten_in(ledger: Ledger, forgotten: ForgottenIds) -> list[str]:
    if not forgotten:
        return []
    tables = chain(map(ledger.table, range(len(ledger))), [ledger.contacts])
    return [id for own in tables for id in own.column(0).filter(forgotten.among(own)).to_pylist()]


def prune_events(path: Path, state: "State | None") -> None:
    """Delete the events that every kept version holds, so that going back to one loses none."""
    if state is None:
        return
    from buyagain.state.events import prune

    with suppress(OSError, ValueError, KeyError):  # a damaged older version delays this
        manifests = (read_manifest(path, version) for version in folder.versions(path))
        through = min(last_taken(manifest["event_watermark"], state) for manifest in manifests)
        if not state.is_local:  # sequence numbers follow the clock, in microseconds
            through = min(through, int(time.time() - SHARED_EVENT_SECONDS) * 1_000_000)
        prune(state, through)


def learn_from_feedback(contents: Contents, state: "State | None", until: int | None) -> None:
    """After a fit, learn the widget's order from its log, if the folder has one."""
    if state is None:
        return
    from buyagain import feedback

    if feedback.learn(state, contents.ledger, contents.statistics.catalogue, until):
        log.info("%s", feedback.load_policy(state).summary())


def without(contents: Contents, customers: Collection[str]) -> Contents:
    """Return a copy from which some customers are gone."""
    contents = LedgerBuilder.of(None, old=contents, without=customers).renewed(contents)
    statistics = contents.statistics
    data = TrainingData(contents.ledger, statistics.catalogue, statistics.day, statistics.settings)
    for mode, model in contents.models.items():
        if model.keeps_customers or model.is_plugin:  # which may keep them without saying so
            contents.models[mode] = replace(model)
            contents.models[mode].fit(data, mode)
    return contents
