"""From a shop's order history: what each customer needs again, when, and their next basket."""

import importlib
from typing import TYPE_CHECKING, Any

from buyagain.errors import BuyAgainError

if TYPE_CHECKING:
    from buyagain.cli.nightly import nightly
    from buyagain.evaluation.backtest import evaluate
    from buyagain.ingest import read_catalogue, read_orders
    from buyagain.models.base import Model, PastProductsModel
    from buyagain.numeric.top_k import Scored
    from buyagain.ranking.rules import Rules
    from buyagain.recommender import Recommender, fit, load
    from buyagain.simulation import simulate
    from buyagain.workflows.onboarding import init
    from buyagain.workflows.publishing import publish

__all__ = [
    "BuyAgainError",
    "Model",
    "PastProductsModel",
    "Recommender",
    "Rules",
    "Scored",
    "evaluate",
    "fit",
    "init",
    "load",
    "nightly",
    "publish",
    "read_catalogue",
    "read_orders",
    "simulate",
]

# Imported on first use, so that `buyagain --help` loads no numerical library.
_HOMES = {
    "Model": "models.base",
    "PastProductsModel": "models.base",
    "Recommender": "recommender",
    "Rules": "ranking.rules",
    "Scored": "numeric.top_k",
    "evaluate": "evaluation.backtest",
    "fit": "recommender",
    "init": "workflows.onboarding",
    "load": "recommender",
    "nightly": "cli.nightly",
    "publish": "workflows.publishing",
    "read_catalogue": "ingest",
    "read_orders": "ingest",
    "simulate": "simulation",
}


def __getattr__(name: str) -> Any:
    if name == "spark":
        return importlib.import_module(f"{__name__}.spark")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
