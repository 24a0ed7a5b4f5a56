"""Who may be reminded, of what, and how often."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from buyagain.errors import UsageError
from buyagain.ingest.customers.identity import id_spellings
from buyagain.timing.reminding import COOLDOWN_DAYS, MAX_LEAD_DAYS, MAX_PRODUCTS

MAX_DAYS = 3650


class LeftOut(StrEnum):
    """Why someone with a product due is not on the list."""

    UNSUBSCRIBED = "unsubscribed"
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
    OVER_LIMIT = "over the day's limit"
    HELD_OUT = "held out, to measure the lift"


@dataclass(frozen=True)
class Policy:
    # Remind this many days before the product runs out. By default 7, and up to 14 for long cycles.
    lead_days: int | None = None
    # After a reminder, a customer gets none for this many days.
    cooldown_days: int = COOLDOWN_DAYS
    max_products: int = MAX_PRODUCTS
    # The most customers on one day's list; the likeliest to reorder come first.
    limit: int | None = None
    # Of a reorder within 28 days. Unless it is given, a low one within the product's cycle applies.
    min_probability: float | None = None
    # It applies once a product is well overdue.
    max_lapse_risk: float = 0.8
    holdout: float = 0.1
    # The newest order in the model may be this many days old.
    max_age_days: int = 3
    # Days on which the shop took no orders, each as DATE or FIRST..LAST.
    closed: Collection[str] = ()
    consent_checked_elsewhere: bool = False
    # Customer ids and e-mail addresses, in any case.
    suppress: Collection[str] = frozenset()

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
        keys = [self.suppress] if isinstance(self.suppress, str) else self.suppress
        object.__setattr__(self, "suppress", frozenset(str(k).strip().casefold() for k in keys))

    def exclusion(
        self, customer: str, email: str | None, consent: bool | None, unsubscribed: bool
    ) -> LeftOut | None:
        """Return why this person may not be written to, if there is a reason."""
        if unsubscribed:
            return LeftOut.UNSUBSCRIBED
        if not (consent or self.consent_checked_elsewhere):
            return LeftOut.NO_CONSENT
        keys = [email, *id_spellings(customer)] if self.suppress else []
        if any(key and key.strip().casefold() in self.suppress for key in keys):
            return LeftOut.SUPPRESSED
        return None
