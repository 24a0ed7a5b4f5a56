"""What a user can say about how orders are to be read."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from buyagain.days import zone_named
from buyagain.errors import UsageError


@dataclass(frozen=True)
class Options:
    """The keywords of `read_orders`; all but the last are also flags. None means: work it out."""

    # A column's name, or "" to use no column for this.
    customer_column: str | None = None
    product_column: str | None = None
    date_column: str | None = None
    quantity_column: str | None = None
    amount_column: str | None = None
    order_column: str | None = None
    status_column: str | None = None

    format: str | None = None
    day_first: bool | None = None
    date_format: str | None = None
    decimal_comma: bool | None = None
    timezone: str | None = None
    encoding: str | None = None
    sku_map: Mapping[str, str] | str | Path | None = None
    guests: Sequence[str] = ()
    # What a shop's own statuses mean: "sale", "void" or "unpaid".
    statuses: Mapping[str, str] = field(default_factory=dict)
    query: str | None = None
    # A table of `product` and `name`, in which a line without a SKU can look its name up.
    known_products: Any = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        for name in sorted(keywords.keys() - known):
            raise UsageError(f"{name!r} is not a reading option. Choose from {', '.join(known)}.")
        return cls(**{name: value for name, value in keywords.items() if value is not None})

    def __post_init__(self) -> None:
        if isinstance(self.guests, str | int):
            object.__setattr__(self, "guests", [self.guests])
        if not isinstance(self.statuses, Mapping):
            pairs = (pair.rpartition("=") for pair in self.statuses)
            object.__setattr__(self, "statuses", {name: kind for name, _, kind in pairs})
        for name, kind in self.statuses.items():
            if not name or kind not in ("sale", "void", "unpaid"):
                raise UsageError(
                    f"{kind!r} is not a meaning of a status. Write --status 'NAME=sale', "
                    "'NAME=void' or 'NAME=unpaid'."
                )
        if self.timezone is not None:
            zone_named(self.timezone)
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise UsageError(
                f"{self.encoding!r} is not an encoding. Give a name such as cp1251 or shift_jis."
            ) from None

    def persistent(self, renamed: Mapping[str, str]) -> dict[str, Any]:
        """Return those options that later orders must share, given the SKU map as it was read."""
        guests = [str(guest) for guest in self.guests]
        persistent = {"timezone": self.timezone, "sku_map": renamed, "guests": guests}
        persistent["statuses"] = dict(self.statuses)
        return {name: value for name, value in persistent.items() if value}

    @property
    def columns(self) -> dict[str, str]:
        """The columns that the user named, by role."""
        return {
            name.removesuffix("_column"): value
            for name, value in vars(self).items()
            if name.endswith("_column") and value is not None
        }
