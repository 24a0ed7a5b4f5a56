"""What a user can say about how orders are to be read."""

import codecs
import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from buyagain.days import zone_named
from buyagain.errors import UsageError
from buyagain.settings import column_key


@dataclass
class Learned:
    """What a reading was told or worked out, and a small later export could not show again.

    A reading adds to it. A model stores it, so it holds nothing about a customer.
    """

    columns: dict[str, str] = field(default_factory=dict)  # the user's choice for a role
    statuses: dict[str, str] = field(default_factory=dict)  # the user's, by their lower case
    basket_columns: dict[str, str] = field(default_factory=dict)  # each one's layout, or ""
    add_ons: list[str] = field(default_factory=list)
    goods: list[str] = field(default_factory=list)  # products that only look like add-ons
    shared_contacts: list[str] = field(default_factory=list)  # digests, of the shop's own address
    phone_region: str | None = None


@dataclass(frozen=True)
class Options:
    """The keywords of `read_orders`, which are also flags. None means: work it out."""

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
    add_ons: Sequence[str] = ()
    keep_products: Sequence[str] = ()
    item_separator: str | None = None
    phone_region: str | None = None
    query: str | None = None
    # The further columns of a customer list to keep.
    features: Sequence[str] = ()

    # A model gives the rest, so that later orders get the ids that it has.
    learned: Learned = field(default_factory=Learned)
    # Returns a table of `customer` and `email`. It is called only if ids may need joining.
    known_customers: Callable[[], Any] | None = None
    # A table of `product` and `name`, in which a line without a SKU can look its name up.
    known_products: Any = None
    # By URL, what each connected shop left to remember. A reading adds to it.
    sources: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Ask those shops only for what has changed since.
    changes_only: bool = False

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        for name in sorted(keywords.keys() - known):
            raise UsageError(f"{name!r} is not a reading option. Choose from {', '.join(known)}.")
        return cls(**{name: value for name, value in keywords.items() if value is not None})

    def __post_init__(self) -> None:
        for name in ("guests", "add_ons", "keep_products", "features"):
            if isinstance(getattr(self, name), str | int):
                object.__setattr__(self, name, [getattr(self, name)])
        object.__setattr__(self, "features", list(map(column_key, self.features)))
        if isinstance(self.learned, Mapping):
            object.__setattr__(self, "learned", Learned(**copy.deepcopy(self.learned)))
        object.__setattr__(self, "sources", dict(self.sources))
        self.learned.columns |= self.columns
        if self.phone_region is not None:
            from phonenumbers import SUPPORTED_REGIONS

            object.__setattr__(self, "phone_region", self.phone_region.upper())
            if self.phone_region not in SUPPORTED_REGIONS:
                raise UsageError(
                    f"{self.phone_region!r} is not a region. Give two letters, such as GB or US."
                )
        if not isinstance(self.statuses, Mapping):
            pairs = (pair.rpartition("=") for pair in self.statuses)
            object.__setattr__(self, "statuses", {name: kind for name, _, kind in pairs})
        for name, kind in self.statuses.items():
            if not name or kind not in ("sale", "void", "unpaid"):
                raise UsageError(
                    f"{kind!r} is not a meaning of a status. Write --status 'NAME=sale', "
                    "'NAME=void' or 'NAME=unpaid'."
                )
            self.learned.statuses[name.casefold()] = kind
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
        persistent: dict[str, Any] = {
            "timezone": self.timezone,
            "sku_map": renamed,
            "guests": guests,
        }
        persistent["sources"] = self.sources
        persistent["learned"] = {name: v for name, v in asdict(self.learned).items() if v}
        return {name: value for name, value in persistent.items() if value}

    @property
    def is_first_reading(self) -> bool:
        """Whether the orders are a shop's whole history, rather than what is new to a model."""
        return self.known_products is None or not len(self.known_products)

    @property
    def columns(self) -> dict[str, str]:
        """The columns that the user named, by role."""
        return {
            name.removesuffix("_column"): value
            for name, value in vars(self).items()
            if name.endswith("_column") and value is not None
        }
