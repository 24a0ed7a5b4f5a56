"""`fit` and `update` on a model folder, and the refit that keeps how a model was made."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from buyagain.errors import UsageError
from buyagain.models.registry import AUTO, shared_settings
from buyagain.progress import log
from buyagain.recommender import Recommender, fit, load
from buyagain.recommender.lifecycle import named_features
from buyagain.recommender.lifecycle.builder import LedgerBuilder, read_changes
from buyagain.recommender.lifecycle.fitting import fitted_modes, learn
from buyagain.recommender.lifecycle.off_sale import suggest_sku_map
from buyagain.recommender.lifecycle.promotions import promotion_days
from buyagain.settings import FITTED_MODES
from buyagain.statistics.training_data import TrainingData
from buyagain.storage import folder as folders
from buyagain.storage.version import Contents
from buyagain.workflows.settings import Fit


def fit_folder(settings: Fit) -> Recommender:
    out, orders, is_spark = settings.folder, list(settings.orders), settings.engine.is_spark
    model, options = settings.model or AUTO, settings.learning.keywords
    shared_settings([model], options)  # refuse a mistake before Spark starts
    folders.check_destination(out)
    if not orders and (settings.replace or is_spark or not (out / folders.CURRENT).exists()):
        raise UsageError(f"No orders were given. Name them: buyagain fit ORDERS --out {out}")
    options |= settings.sources.keywords | {"model": model, "modes": settings.mode or FITTED_MODES}
    options |= {"until": settings.until, "due": settings.due is not False, "out": out}
    options |= {"database": settings.database, "replace": settings.replace}
    with ExitStack() as stack:
        engine: Callable[..., Recommender] = fit
        if is_spark:
            from buyagain import spark
            from buyagain.spark.sessions import command_session

            engine, options["session"] = (
                spark.fit,
                stack.enter_context(command_session(settings.engine.master)),
            )
        fitted = engine(orders or None, **options)
    suggest_sku_map(fitted.contents, out)
    return load(out, settings.database) if is_spark else fitted  # the session has ended


def update(
    folder: str | Path,
    orders: Any = None,
    database: str | None = None,
    refit: Callable[[Contents], Contents] | None = None,
    *,
    products: Any = None,
    promotions: Any = None,
    reading: Mapping[str, Any] | None = None,
) -> Recommender:
    """Add new orders and live events to a model folder, with other writers kept waiting.

    Without `orders`, its shops are asked what has changed. `refit` may replace what is saved.
    """
    path = Path(folder)
    folders.current_version(path)  # refuse any other folder before putting a lock in it
    with folders.writer_lock(path):
        model = load(path, database)
        if (read := read_changes(model.contents, orders, reading)) is not None:
            log.info("%s", read.report)
        model.update(read, products=products, promotions=promotions, reading=reading)
        if refit:
            model.hold(refit(model.contents))
        model.save(path)
    suggest_sku_map(model.contents, path)
    return model


def refitted(old: Contents, settings: Fit) -> Contents:
    """Learn again from the stored ledger, as the last fit did unless the settings say otherwise."""
    made_with = AUTO if old.choices else next(iter(old.models.values())).name
    model, statistics = settings.model or made_with, old.statistics
    options = vars(statistics.settings) | (old.options if model == made_with else {})
    options |= settings.learning.keywords
    shared = named_features.checked(
        LedgerBuilder.of(None, old=old), shared_settings([model], options), False
    )
    new = learn(
        TrainingData(old.ledger, statistics.catalogue, statistics.day, shared),
        model,
        fitted_modes(settings.mode or old.models),
        options,
        due=old.timing is not None if settings.due is None else settings.due,
        promotions=promotion_days(settings.sources.promotions or None, old.reading, old),
    )
    return replace(
        new, reading=old.reading, event_watermark=old.event_watermark, ancestor=old.ancestor
    )
