"""What a destination does: send reminders, or hold a value for each customer, or both."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

# One message: id, kind, customer, email, phone, date, products, cart_url and items.
Message: TypeAlias = Mapping[str, Any]
# So many rejections, with nothing accepted, mean that the fault is not in the addresses.
MANY_REJECTED = 10


class Person(NamedTuple):
    customer: str
    email: str | None
    phone: str | None
    shop_id: int | None


class Destination(ABC):
    name: str  # for messages, so without any secret

    @abstractmethod
    def __init__(self, target: str) -> None:
        """Check the target, which is a name or a URL, and find the secrets."""


class Sender(Destination):
    @abstractmethod
    def check_sending(self) -> None:
        """Test the connection and its permissions, without sending anything."""

    @abstractmethod
    def send(self, message: Message, metric: str) -> None:
        """Deliver a message, perhaps again. `metric` is the title of its kind.

        Raise RejectedError if it can never be taken.
        """


class Publisher(Destination):
    # A customer's list of products to buy again, or when they will order and what is due.
    content: Literal["shelf", "outlook"]
    batch_size: int

    @abstractmethod
    def check_publishing(self) -> None:
        """Test the connection and its permissions, without writing anything."""

    @abstractmethod
    def address(self, person: Person) -> str | None:
        """Return what the destination knows a person by, if it can know them."""

    @abstractmethod
    def write(self, values: Mapping[str, Any]) -> None:
        """Store a value at each address. Raise RejectedError if one of them is at fault."""

    @abstractmethod
    def remove(self, addresses: Sequence[str]) -> None:
        """Delete what was written. Raise RejectedError if one of the addresses does not exist."""
