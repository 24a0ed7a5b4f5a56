"""Who may be reminded, of what, and how often."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from buyagain.errors import UsageError
from buyagain.keys import key

MAX_LEAD_DAYS, MAX_DAYS = 28, 3650


class LeftOut(StrEnum):
    """Why someone with a product due is not on the list."""

    UNSUBSCRIBED = "unsubscribed"
    NO_ADDRESS = "two addresses, and neither is newer"
    NO_CONSENT = "no recorded marketing consent"
    SUPPRESSED = "on the suppression list"
    LAPSED = "lapsed"
    UNLIKELY = "unlikely to reorder"
    DURABLE = "product seldom bought again"
    COOLDOWN = "reminded recently"
    REORDERED = "already reordered"
    SUBSCRIBED = "subscribed to the product"
    UNAVAILABLE = "product unavailable or hidden"
    REMINDED = "already reminded about that purchase"
    ASSUMED = "may have been reminded while the record was lost"
    OVER_LIMIT = "over the day's limit"
    HELD_OUT = "held out, to measure the lift"


@dataclass(frozen=True)
class Policy:
    lead_days: int | None = key(
        None, "Remind this many days before a product runs out. By default 7 to 14, by its cycle."
    )
    cooldown_days: int = key(14, "Days without a reminder after each one.")
    max_products: int = key(3, "The most products in one reminder.")
    limit: int | None = key(None, "The most customers a day, likeliest first.")
    min_probability: float | None = key(
        None, "The lowest chance of a reorder in 28 days. By default 0.02 within two cycles."
    )
    max_lapse_risk: float = key(0.8, "Leave out overdue customers likelier to have lapsed.")
    holdout: float = key(0.1, "The share of customers never reminded, to compare with.")
    max_age_days: int = key(3, "Refuse to run if the newest order is older.")
    closed: Collection[str] = key((), "Days without orders, as FIRST..LAST.", "DATES")
    consent_checked_elsewhere: bool = key(
        False, "Your e-mail tool checks consent.", flag="--consent-checked-elsewhere"
    )
    suppress: Collection[str] = ()  # customer ids and e-mail addresses, in any case
    suppress_files: Collection[str] = key((), "Ids or addresses to leave out.", "FILE", "suppress")

    def __post_init__(self) -> None:
        ranges = {
            "lead_days": (0, MAX_LEAD_DAYS),
            "cooldown_days": (1, MAX_DAYS),
            "max_products": (1, 100),
            "limit": (1, 10**9),
            "min_probability": (0, 1),
            "max_lapse_risk": (0, 1),
            "holdout": (0, 0.5),
            "max_age_days": (0, MAX_DAYS),
        }
        for name, (low, high) in ranges.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise UsageError(
                    f"The {name.replace('_', '-')} setting is {value}. "
                    f"Give a number from {low} to {high:,}."
                )

    def next_day(self, last: int) -> int:
        """Return the first day for another message, after one on day `last`."""
        return last + self.cooldown_days + 1


DEFAULT_POLICY = Policy()
