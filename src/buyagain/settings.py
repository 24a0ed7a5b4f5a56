"""The modes of answering, and the settings that all models share."""

import re
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from buyagain.errors import UsageError
from buyagain.stored import stored

Mode: TypeAlias = Literal["again", "basket", "discover"]
MODES: tuple[Mode, ...] = get_args(Mode)
# `discover` is `basket` without past products, so it needs no model of its own.
FITTED_MODES: tuple[Mode, ...] = ("again", "basket")


def checked_mode(mode: str, among: tuple[Mode, ...] = MODES) -> Mode:
    for known in among:
        if mode == known:
            return known
    raise UsageError(f"There is no mode {mode!r} here. Choose from: {', '.join(among)}.")


def column_key(name: str) -> str:
    """Return a further column's name as a model has it: "Pet Type" is pet_type."""
    return re.sub(r"\W+", "_", name.lower()).strip("_")


@stored(
    "settings",
    threshold="threshold",
    lookback_days="lookback_days",
    pooling="pooling",
    min_repeaters="min_repeaters",
    features="features",
)
@dataclass(frozen=True)
class Settings:
    """How product statistics are drawn from the orders."""

    # Mode `again` lists only products whose repeat customer probability is above this.
    # Unless it is given, that mode leaves out what is plainly not bought again.
    threshold: float | None = None
    # Only purchases this recent count; 0 takes them all.
    lookback_days: int = 0
    # Shrinkage: a product's category counts as this many of its own repeat buyers.
    pooling: float = 16.0
    # The paper's models list only products with this many repeat buyers.
    min_repeaters: int = 0
    # Further columns of the catalogue and of the customer list, for the rankers to learn from.
    features: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        names = dict.fromkeys(column_key(str(name)) for name in self.features)
        object.__setattr__(self, "features", tuple(names))
        if not 0 <= (self.threshold or 0) < 1:
            raise UsageError(f"The threshold is {self.threshold}. Give a share from 0 to below 1.")
        for name in ("lookback_days", "pooling", "min_repeaters"):
            if not 0 <= getattr(self, name) < float("inf"):
                raise UsageError(f"{name} is {getattr(self, name)}. Give a number from 0.")
