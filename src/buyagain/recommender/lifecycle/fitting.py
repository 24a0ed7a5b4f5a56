"""Fitting: all that is learned from the orders."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from buyagain.days import DateLike, to_day
from buyagain.errors import DataError
from buyagain.models.base import Model
from buyagain.models.registry import AUTO, create, shared_settings
from buyagain.numeric.arrays import IntArray
from buyagain.progress import log
from buyagain.recommender.core import Recommender
from buyagain.recommender.lifecycle import named_features
from buyagain.recommender.lifecycle.builder import LedgerBuilder, read, reading_options
from buyagain.recommender.lifecycle.compiling import compile_ahead
from buyagain.recommender.lifecycle.off_sale import note_off_sale
from buyagain.recommender.lifecycle.promotions import promotion_days
from buyagain.recommender.lifecycle.saving import check_same_shop, learn_from_feedback, stored_in
from buyagain.settings import FITTED_MODES, Mode, Settings, checked_mode
from buyagain.similarity.cooccurrence import BoughtTogether
from buyagain.state import open_state
from buyagain.statistics.availability import with_listing, with_pauses
from buyagain.statistics.sums import REPEATERS
from buyagain.statistics.training_data import TrainingData
from buyagain.storage.version import Contents
from buyagain.timing import fit_timing
from buyagain.timing.seasons import NO_PROMOTIONS


def fit(
    orders: Any,
    *,
    products: Any = None,
    promotions: Any = None,
    model: str = AUTO,
    until: DateLike | None = None,
    modes: Collection[str] = FITTED_MODES,
    due: bool = True,
    out: str | Path | None = None,
    database: str | None = None,
    reading: Mapping[str, Any] | None = None,
    replace: bool = False,
    **settings: Any,
) -> Recommender:
    """Learn from orders: files, a frame, what `read_orders` returned, or None for those in `out`.

    `products` is a catalogue, `promotions` a calendar of sales, and `until` the first day not to
    learn from. To save time, `modes` may name just "again" or "basket", and `due=False` leaves out
    due dates. With `out`, the model is saved there, and also learns from the folder's live events
    and, unless `replace` is set, from the orders that it holds.
    `settings` are those of `Settings`, such as `features=["segment"]`, and of the model.
    """
    from buyagain.ingest import Orders

    wanted, path = fitted_modes(modes), None if out is None else Path(out)
    old, shared, reading, days = starting_point(path, replace, model, settings, reading, promotions)
    orders = Orders() if orders is None else read(orders, reading)
    log.info("%s", orders.report)
    if old:
        check_same_shop(old.ledger, orders)
    compile_ahead(orders.line_count + (old.ledger.line_count if old else 0), [model], due)
    state = None if out is None else open_state(out, database, create=False)
    cutoff = None if until is None else to_day(until)
    builder = LedgerBuilder.of(orders, products, state, cutoff, old, reading=reading)
    data = builder.training_data(named_features.checked(builder, shared, products is not None))
    contents = learn(data, model, wanted, settings, due=due, promotions=days)
    note_origin(contents, builder, old)
    recommender = Recommender(contents, database=database, frame_kind=orders.frame_kind)
    if out is not None:
        recommender.save(out)
        learn_from_feedback(recommender.contents, state, cutoff)
    return recommender


def starting_point(
    out: Path | None,
    replace: bool,
    model: str,
    settings: Mapping[str, Any],
    reading: Any,
    sales: Any,
) -> tuple[Contents | None, Settings, dict[str, Any], IntArray]:
    """Return what a fit keeps of its folder, and its settings, reading options and sale days."""
    shared = shared_settings([model], settings)
    old = None if out is None else stored_in(out, replace)
    if old and not replace and "features" not in settings:  # a refit keeps the folder's
        shared = dataclasses.replace(shared, features=old.statistics.settings.features)
    reading = reading_options(old, reading) | {"features": shared.features}
    return old, shared, reading, promotion_days(sales, reading, old)


def note_origin(contents: Contents, builder: LedgerBuilder, old: Contents | None) -> None:
    """Record in a new fit where its ledger came from."""
    contents.reading, contents.event_watermark = builder.reading, builder.events.watermark
    if old is not None:
        contents.ancestor = old.ancestor
        kept = builder.ledger.line_count - builder.new.line_count
        if len(old.ledger) and builder.new.line_count and kept > 0:
            log.warning(
                "Kept %s order line(s) that the model folder has and these orders lack. "
                "--replace gives them up.", f"{kept:,}",
            )  # fmt: skip


def fitted_modes(modes: Collection[str]) -> list[Mode]:
    named = {checked_mode(mode) for mode in ([modes] if isinstance(modes, str) else modes)}
    return sorted({"basket" if mode == "discover" else mode for mode in named})


def learn(
    data: TrainingData,
    name: str,
    modes: Iterable[Mode],
    options: Mapping[str, Any],
    *,
    due: bool = True,
    promotions: IntArray = NO_PROMOTIONS,
) -> Contents:
    """Fit a model for each mode, and the due dates, on whichever engine stands behind `data`."""
    statistics = data.statistics()
    if not statistics.sums.any():
        raise DataError("No purchase is left to learn from. See why with: buyagain inspect ORDERS")
    if not statistics.column(REPEATERS).any():
        log.warning(
            "Nobody in these orders bought a product on more than one day, so there are no repeats "
            "to learn from, and lists rest on guesses. Give orders from a longer period."
        )
    contents = Contents(data.ledger, with_listing(with_pauses(statistics, data.sample)), {}, None)
    own = {name: value for name, value in options.items() if name not in vars(data.settings)}
    contents.options = {
        n: list(v) if isinstance(v, list | tuple) else str(v)
        for n, v in own.items()
        if v is not None
    }
    note_off_sale(contents)
    for mode in modes:
        shared = next(iter(contents.models.values()), None)
        if name != AUTO and shared and not shared.per_mode:
            contents.models[mode] = shared
        else:
            contents.models[mode], why = fit_model(data, name, mode, options)
            if why:
                contents.choices[mode] = why
                log.info("Mode %s: %s", mode, why)
    named_features.warn_if_unused(data, contents.models.values())
    if due:
        contents.timing = fit_timing(data, promotions)
    if "basket" in contents.models and contents.models["basket"].per_mode:
        contents.together = BoughtTogether.fit(data.sample, len(data.catalogue))
    return contents


def fit_model(
    data: TrainingData, name: str, mode: Mode, options: Mapping[str, Any]
) -> tuple[Model, str]:
    """Return a fitted model and, from `auto`, why it was chosen."""
    if name == AUTO:
        from buyagain.models.auto import choose

        return choose(data, mode, options)
    model = create(name, options)
    model.fit(data, mode)
    return model, ""
