"""Every model by name."""

import importlib
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from buyagain.errors import UsageError
from buyagain.models import plugins
from buyagain.settings import Settings

if TYPE_CHECKING:
    from buyagain.models.base import Model

AUTO = "auto"
# What a backtest calls the lists of the shop's present system.
PRESENT = "present"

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
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def model_names() -> list[str]:
    """Return the built-in models, and those from other packages whose name is free."""
    return list(dict.fromkeys([AUTO, *MODELS, *(n for n in plugins.installed() if n != PRESENT)]))


def model_class(name: str) -> type["Model"]:
    if not isinstance(name, str):
        raise UsageError(
            f"A model is given by name, not as {name!r}. Install your own under the entry point "
            f"group {plugins.GROUP}."
        )
    if name not in MODELS:
        if name == AUTO or name not in model_names():
            raise UsageError(
                f"There is no model {name!r}. Choose from: {', '.join(model_names())}."
            )
        return plugins.load(name)  # type: ignore[no-any-return]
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
                chosen[key] = _like(default, options[key])
            except (KeyError, TypeError, ValueError, OverflowError):
                raise UsageError(
                    f"The setting {key} is {options[key]!r}. Give a value like {default!r}."
                ) from None
    return owner(**chosen)


def _like(default: Any, value: Any) -> Any:
    if default is None:
        return None if value is None else float(value)
    if isinstance(default, bool):
        return _FLAGS[str(value).lower()]
    if isinstance(default, tuple) and isinstance(value, str):
        items = filter(None, map(str.strip, value.split(",")))
        return tuple(_like(default[0], item) if default else item for item in items)
    return () if value is None and default == () else type(default)(value)
