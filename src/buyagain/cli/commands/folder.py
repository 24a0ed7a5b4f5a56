"""The commands that change a model folder: `fit`, `update` and `forget`."""

from typing import Annotated

import typer

import buyagain
from buyagain.cli.console import note
from buyagain.cli.options import flag, refuse
from buyagain.days import to_date
from buyagain.errors import ServiceError
from buyagain.keys import keys_of
from buyagain.workflows.settings import Fit, OnModel, Reading, Update


def fit(context: typer.Context, settings: Fit) -> None:
    """Learn from orders, or again from those that the folder holds, and write a model folder."""
    from buyagain.workflows.fitting import fit_folder

    _refuse_idle_reading(context, settings)
    newest = to_date(fit_folder(settings).day - 1)
    note(f"Saved the model in {settings.folder}, with orders through {newest}.")


def update(context: typer.Context, own: Update) -> None:
    """Add new orders and live events to a model. Without ORDERS, ask its shop what changed."""
    if (
        not own.orders
        and own.sources.reading.options
        and not buyagain.load(own.folder).contents.sources
    ):
        _refuse_idle_reading(context, own)
    model = buyagain.update(own.folder, own.orders or None, own.database, **own.sources.keywords)
    note(f"Updated {own.folder}, with orders through {to_date(model.day - 1)}.")


def _refuse_idle_reading(context: typer.Context, own: Update) -> None:
    if not (own.orders or own.sources.products or own.sources.promotions):
        refuse(context, keys_of(Reading) - {"sku-map"}, "while no file is read")


def forget(
    on: OnModel,
    customer: Annotated[list[str], flag("An id or e-mail address. Repeat for several.", "ID")],
) -> None:
    """Remove a customer from the model, its database and what was published, for good."""
    from buyagain.recommender.lifecycle import forgetting

    removed, unknown, not_reached = forgetting.forget(on.folder, customer, on.database)
    if removed:
        people = "1 customer" if len(removed) == 1 else f"{len(removed):,} customers"
        note(f"Forgot {people}. Later fits, updates and lists leave them out.")
    for name in unknown:
        note(f"Nothing is held about {name!r}: check the id. It is kept out of later fits anyway.")
    if not_reached:
        raise ServiceError("Not everything that was published has been removed yet.")
