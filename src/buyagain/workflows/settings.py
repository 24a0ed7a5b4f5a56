"""One description of a shop. Each field is a key of the settings file, and a flag."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from buyagain.errors import UsageError
from buyagain.keys import DATABASE, key
from buyagain.messages.policy import DEFAULT_POLICY, Policy
from buyagain.ranking.rules import NO_RULES, Rules

ORDERS = (
    "Files, folders, globs, shopify://NAME, woocommerce://HOST, or a database URL with --query."
)
TODAY = "The day, if not today."

# An annotation names the only fields of a group that have any bearing.
_DUE = "lead_days", "min_probability", "max_lapse_risk"
DuePolicy: TypeAlias = Annotated[Policy, _DUE]
ProfilePolicy: TypeAlias = Annotated[
    Policy, (*_DUE, "max_products", "consent_checked_elsewhere", "suppress_files")
]
ProductRules: TypeAlias = Annotated[
    Rules, ("exclude", "unavailable", "categories", "exclude_categories")
]


def _column(meaning: str) -> Any:
    return key(None, f"The column that gives {meaning}.", "NAME")


@dataclass(frozen=True)
class Reading:
    """The options of `read_orders`."""

    customer_column: str | None = _column("who bought")
    product_column: str | None = _column("what was bought")
    date_column: str | None = _column("when it was bought")
    quantity_column: str | None = _column("how many were bought")
    amount_column: str | None = _column("what the whole line cost")
    order_column: str | None = _column("the order's id")
    status_column: str | None = _column("whether the order was cancelled")
    format: str | None = key(None, "The kind of export, or 'plain'. Recognised by default.", "NAME")
    day_first: bool | None = key(None, "How to read 01/02/2025.", flag="--day-first/--month-first")
    date_format: str | None = key(None, "An unusual date format, like %y-%m-%d.", "PATTERN")
    decimal_comma: bool | None = key(
        None, "How to read 1,234.", flag="--decimal-comma/--decimal-point"
    )
    timezone: str | None = key(None, "The shop's zone, like Europe/Oslo, for UTC stamps.", "ZONE")
    encoding: str | None = key(None, "For text not in UTF-8, UTF-16 or Windows-1252.", "NAME")
    sku_map: str | None = key(None, "Renamed or replaced SKUs, in columns 'old' and 'new'.", "FILE")
    guests: Collection[str] = key((), "A customer id that guests share.", "ID", "guest")
    statuses: Collection[str] = key(
        (), "Your own status: sale, void or unpaid.", "NAME=KIND", "status"
    )
    add_ons: Collection[str] = key((), "Leave out this SKU or name.", "ID", "add-on")
    keep_products: Collection[str] = key((), "Keep this SKU or name.", "ID", "keep-product")
    item_separator: str | None = key(None, "What separates the items in one cell.", "TEXT")
    phone_region: str | None = key(None, "The country of local numbers, like GB.", "CODE")
    query: str | None = key(None, "The SELECT that gives the orders in a database.", "SQL")

    @property
    def options(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value not in (None, ())}


@dataclass(frozen=True)
class Sources:
    """What is read beside the orders, and how."""

    products: Collection[str] = key((), "A catalogue: product, name, category and more.", "FILE")
    promotions: str | None = key(None, "Days of sales, past and planned: start and end.", "FILE")
    reading: Reading = Reading()

    @property
    def keywords(self) -> dict[str, Any]:
        given = {"products": list(self.products) or None, "promotions": self.promotions or None}
        return given | {"reading": self.reading.options}


@dataclass(frozen=True)
class Learning:
    features: Collection[str] = key((), "Further columns to learn from; '' for none.", "A,B")
    threshold: float | None = key(None, "List again only what over this share of buyers buy twice.")
    lookback_days: int | None = key(None, "Count only purchases this recent.", "DAYS")
    pairs: Collection[str] = key((), "Any other setting of the model.", "NAME=VALUE", "set")

    @property
    def keywords(self) -> dict[str, Any]:
        found: dict[str, Any] = {"threshold": self.threshold, "lookback_days": self.lookback_days}
        found["features"] = ",".join(self.features) if self.features else None
        for pair in self.pairs:
            name, equals, value = pair.partition("=")
            if not equals:
                raise UsageError(
                    f"--set {pair} has no value. Write it as NAME=VALUE, like tau=100."
                )
            found[name.strip().replace("-", "_")] = value
        return {name: value for name, value in found.items() if value is not None}


@dataclass(frozen=True)
class Engine:
    engine: str = key("local", "local or spark.", "NAME")
    master: str | None = key(None, "Spark's master, if not spark-submit's or local[*].", "URL")

    @property
    def is_spark(self) -> bool:
        if self.engine not in ("local", "spark"):
            raise UsageError(f"There is no engine {self.engine!r}. Choose local or spark.")
        if self.master and self.engine == "local":
            raise UsageError(f"--master {self.master} is for Spark. Add --engine spark.")
        return self.engine == "spark"


@dataclass(frozen=True)
class OnModel:
    folder: Path = key(..., "The model folder.", "MODEL", flag="")
    database: str | None = key(None, DATABASE, "URL")


@dataclass(frozen=True)
class Update(OnModel):
    orders: Collection[str] = key((), ORDERS, "ORDERS", flag="")
    sources: Sources = Sources()


@dataclass(frozen=True)
class Fit(Update):
    """What is None takes its default in a new fit, and stays as it was in a refit."""

    folder: Path = key(..., "The model folder to write.", "MODEL", flag="--out")
    model: str | None = key(None, "The model to fit, if not auto.", "NAME")
    until: str | None = key(None, "Use only the days before this.", "DATE")
    mode: Collection[str] = key((), "Fit only again or only basket.")
    due: bool | None = key(None, "Also learn due dates, as by default.")
    replace: bool = key(False, "Give up the orders that the folder holds already.")
    learning: Learning = Learning()
    engine: Engine = Engine()


@dataclass(frozen=True)
class Remind(OnModel):
    out: str | None = key(None, "The list: .csv, .parquet, .jsonl or a database URL.", "FILE")
    send: str | None = key(None, "Send each reminder to klaviyo, or to a webhook's URL.", "WHERE")
    dry_run: bool = key(False, "Send and record nothing.")
    at: str | None = key(None, TODAY, "DATE")
    shop_url: str | None = key(None, "The shop's address, for links.", "URL")
    policy: Policy = DEFAULT_POLICY
    rules: Rules = NO_RULES


@dataclass(frozen=True)
class Publish(OnModel):
    to: Collection[str] = key((), "shopify or klaviyo.", "NAME")
    k: int = key(8, "Products in each list for Shopify.", flag="-k")
    at: str | None = key(None, TODAY, "DATE")
    rewrite: bool = key(False, "Also write what has not changed.")
    dry_run: bool = key(False, "Only count what would be written.")
    policy: ProfilePolicy = DEFAULT_POLICY
    rules: Rules = NO_RULES


@dataclass(frozen=True)
class Record:
    """What a settings file knows of its model's record of messages."""

    config: Path
    name: str | None


@dataclass(frozen=True)
class Shop:
    """The settings of each step of a night."""

    record: Record
    fit: Fit
    update: Update
    remind: Remind
    publish: Publish
