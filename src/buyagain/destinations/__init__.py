"""Where reminders and customers' lists go. A new place is a module here and a line below."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from buyagain.destinations.destination import Destination, Publisher, Sender
from buyagain.destinations.klaviyo import Klaviyo
from buyagain.destinations.shopify import ShopifyShelf
from buyagain.destinations.webhook import Webhook
from buyagain.errors import UsageError

Kind = TypeVar("Kind", bound=Destination)

# By name, or by the scheme of a URL.
DESTINATIONS: Mapping[str, type[Destination]] = {
    "klaviyo": Klaviyo,
    "shopify": ShopifyShelf,
    "https": Webhook,
    "http": Webhook,
}


def sender(target: str) -> Sender:
    return _opened(target, Sender, "Reminders can be sent to")  # type: ignore[type-abstract]


def publisher(target: str) -> Publisher:
    return _opened(target, Publisher, "Lists can be published to")  # type: ignore[type-abstract]


def target_of(name: str, shops: Iterable[str]) -> str:
    """A platform's name stands for the shop on it that the orders come from."""
    return next((url for url in shops if url.startswith(f"{name.lower()}://")), name.lower())


def _opened(target: str, kind: type[Kind], purpose: str) -> Kind:
    fitting = {name: one for name, one in DESTINATIONS.items() if issubclass(one, kind)}
    if (name := target.partition("://")[0].lower()) not in fitting:
        names = dict.fromkeys("an https URL" if "http" in name else name for name in fitting)
        raise UsageError(f"{purpose} {' or '.join(names)}, and not to {name[:20]!r}.")
    return fitting[name](target)
