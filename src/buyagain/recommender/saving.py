"""Writing a model into its folder, without the customers whom that folder has forgotten."""

from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from buyagain.recommender.builder import LedgerBuilder
from buyagain.recommender.lookup import ForgottenIds
from buyagain.state import open_state
from buyagain.statistics.training_data import TrainingData
from buyagain.storage import folder
from buyagain.storage.version import Contents, write_version


class Saved(NamedTuple):
    contents: Contents
    version: str


def save(
    contents: Contents, path: Path, database: str | None, forgotten: Collection[str] = ()
) -> Saved:
    """Make `contents` the folder's live version, and have the folder bar the `forgotten` too."""
    with folder.writing(path):
        with open_state(path, database, create=bool(forgotten)) or nullcontext() as state:
            if state and forgotten:
                state.forget(sorted(forgotten))
            gone = ForgottenIds.of(state).among(contents.ledger)
        if gone:
            contents = without(contents, gone)
        with folder.new_version(path) as directory:
            write_version(contents, directory)
        return Saved(contents, folder.current_version(path))


def without(contents: Contents, customers: Collection[str]) -> Contents:
    """Return a copy from which some customers are gone."""
    contents = LedgerBuilder.of(None, old=contents, without=customers).renewed(contents)
    statistics = contents.statistics
    data = TrainingData(contents.ledger, statistics.catalogue, statistics.day, statistics.settings)
    for mode, model in contents.models.items():
        if model.keeps_customers:
            contents.models[mode] = replace(model)
            contents.models[mode].fit(data, mode)
    return contents
