"""The commands that change a model folder: `fit`, `update` and `forget`."""

from typing import Annotated

import typer

import buyagain
from buyagain.cli.console import note
from buyagain.cli.options import flag, refuse
from buyagain.days import to_date
from buyagain.errors import ServiceError, UsageError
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
    context: typer.Context,
    on: OnModel,
    customer: Annotated[list[str], flag("An id or e-mail address. Repeat for several.", "ID")],
    force: Annotated[bool, flag("Also bar one under which nothing is held.")] = False,
    undo: Annotated[bool, flag("Take back such a bar. An erasure cannot be undone.")] = False,
) -> None:
    """Remove a customer from the model, its database and what was published, for good."""
    from buyagain.recommender.lifecycle import forgetting
    from buyagain.workflows.record import second_copy

    with second_copy(context.obj.record_of(on.folder), on.folder):
        if undo:
            refuse(context, ["force"], "with --undo")
            forgetting.lift_bar(on.folder, customer, on.database)
            note("The bar is lifted. Their orders count once an export or pull has them.")
            return
        removed, unknown, not_reached = forgetting.forget(on.folder, customer, on.database, force)
    if removed:
        people = "1 customer" if len(removed) == 1 else f"{len(removed):,} customers"
        note(f"Forgot {people}. Later fits, updates and lists leave them out.")
    elif not unknown:
        note("They were forgotten already.")
    for name, similar in unknown.items():
        guess = f" Did you mean {' or '.join(map(repr, similar))}?" * bool(similar)
        barred = " It is barred all the same, until --undo." * force
        note(f"Nothing is held about {name!r}.{guess}{barred}")
    if not_reached:
        raise ServiceError("Not everything that was published has been removed yet.")
    if unknown and not force:
        raise UsageError("Check the spelling. To keep it out of later orders anyway, add --force.")
