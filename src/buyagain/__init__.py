"""From a shop's order history: what each customer needs again, when, and their next basket."""

import importlib
from typing import TYPE_CHECKING, Any

from buyagain.errors import BuyAgainError

if TYPE_CHECKING:
    from buyagain.evaluation.backtest import evaluate
    from buyagain.ingest import read_catalogue, read_orders
    from buyagain.models.base import Model, PastProductsModel
    from buyagain.numeric.top_k import Scored
    from buyagain.ranking.rules import Rules
    from buyagain.recommender import Recommender, fit, load
    from buyagain.simulation import simulate
    from buyagain.workflows.fitting import update
    from buyagain.workflows.nightly import nightly, read_settings
    from buyagain.workflows.onboarding import init
    from buyagain.workflows.publishing import publish
    from buyagain.workflows.record import resume

__all__ = [
    "BuyAgainError", "Model", "PastProductsModel", "Recommender", "Rules", "Scored", "evaluate",
    "fit", "init", "load", "nightly", "publish", "read_catalogue", "read_orders", "read_settings",
    "resume", "simulate", "update",
]  # fmt: skip

# Imported on first use, so that `buyagain --help` loads no numerical library.
_HOMES = {
    "evaluation.backtest": ["evaluate"],
    "ingest": ["read_catalogue", "read_orders"],
    "models.base": ["Model", "PastProductsModel"],
    "numeric.top_k": ["Scored"],
    "ranking.rules": ["Rules"],
    "recommender": ["Recommender", "fit", "load"],
    "simulation": ["simulate"],
    "workflows.fitting": ["update"],
    "workflows.nightly": ["nightly", "read_settings"],
    "workflows.onboarding": ["init"],
    "workflows.publishing": ["publish"],
    "workflows.record": ["resume"],
}


def __getattr__(name: str) -> Any:
    if name == "spark":
        return importlib.import_module(f"{__name__}.spark")
    for home in (home for home, names in _HOMES.items() if name in names):
        return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
