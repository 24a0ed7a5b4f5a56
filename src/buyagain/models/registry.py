"""Every model by name."""

import importlib
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from buyagain.errors import UsageError
from buyagain.settings import Settings

if TYPE_CHECKING:
    from buyagain.models.base import Model

AUTO = "auto"

# Where each is defined. A module is imported when its model is asked for, to keep starts quick.
MODELS = {
    "rcp": "paper.RepeatCustomerProbability",
    "atd": "paper.AggregateTimeDistribution",
    "pg": "paper.PoissonGamma",
    "mpg": "paper.ModifiedPoissonGamma",
    "bgnbd": "bgnbd.BetaGeometric",
    "frequency": "baselines.Frequency",
    "decayed": "baselines.Decayed",
    "popular": "baselines.Popular",
    "itemknn": "itemknn.ItemKNN",
    "als": "als.ALS",
    "tifuknn": "tifuknn.TIFUKNN",
    "logistic": "logistic.Logistic",
    "retailhero": "retailhero.RetailHero",
    "boosted": "boosted.Boosted",
}
# These need only the sums, so any model folder can answer with them.
SIMPLE = ("rcp", "atd", "pg", "mpg", "frequency", "decayed", "popular")


def model_class(name: str) -> type["Model"]:
    if name not in MODELS:
        raise UsageError(f"There is no model {name!r}. Choose from: {', '.join([AUTO, *MODELS])}.")
    module, _, attribute = MODELS[name].partition(".")
    found: type[Model] = getattr(importlib.import_module(f"{__package__}.{module}"), attribute)
    return found


def create(name: str, options: Mapping[str, Any] | None = None) -> "Model":
    """Return an unfitted model, given those of the options that are its own."""
    return _configured(model_class(name), options or {})  # type: ignore[no-any-return]


def shared_settings(names: Iterable[str], options: Mapping[str, Any]) -> Settings:
    """Return the settings that all models share, refusing an option that nothing here takes."""
    models = [m for name in names for m in ([*SIMPLE, "boosted"] if name == AUTO else [name])]
    known = {key for owner in (Settings, *map(model_class, models)) for key in _defaults(owner)}
    for key in options.keys() - known:
        raise UsageError(
            f"There is no setting {key!r} here. Choose from: {', '.join(sorted(known))}."
        )
    return _configured(Settings, options)  # type: ignore[no-any-return]


def _defaults(owner: Any) -> dict[str, Any]:
    return {field.name: field.default for field in fields(owner) if field.init}


def _configured(owner: Any, options: Mapping[str, Any]) -> Any:
    """Build `owner`, reading each option as its default's type, since a flag gives text."""
    chosen = {}
    for key, default in _defaults(owner).items():
        if key in options:
            try:
                kind = float if default is None else type(default)
                chosen[key] = None if options[key] is default is None else kind(options[key])
            except (TypeError, ValueError, OverflowError):
                raise UsageError(
                    f"The setting {key} is {options[key]!r}. Give a value like {default!r}."
                ) from None
    return owner(**chosen)
