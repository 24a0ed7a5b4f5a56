"""A Shopify order, in the shape of its webhook. The connector's orders are put into it too."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from buyagain.ingest.formats.shopify import FORMAT, SUBSCRIPTION_SOURCE, SUBSCRIPTION_TAG
from buyagain.ledger.records import Kind

ShopId = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Quantity = Annotated[float, Meta(ge=0, le=1e9)]
Amount = Annotated[float, Meta(ge=0, le=1e12)]
When = Annotated[str, Meta(max_length=40)]


class Discount(Struct):
    amount: Amount


class Item(Struct):
    quantity: Quantity
    id: int | None = None
    sku: str | None = None
    name: str | None = None
    price: Amount | None = None
    total_discount: Amount | None = None
    current_quantity: Quantity | None = None
    gift_card: bool | None = None
    variant_id: int | None = None
    discount_allocations: list[Discount] = []
    vendor: str | None = None
    requires_shipping: bool | None = None
    selling_plan: object = None  # only a pull has it


class RefundedItem(Struct):
    line_item_id: int
    quantity: Quantity


class Refund(Struct):
    id: int
    created_at: When
    refund_line_items: list[RefundedItem] = []


class Contact(Struct):
    """A customer's account, or an address."""

    email: str | None = None
    phone: str | None = None


class Sale(NamedTuple):
    item: Item
    units: float  # after edits, but before refunds
    amount: float | None


class Order(Struct):
    name: Annotated[str, Meta(min_length=1, max_length=250)]
    created_at: When
    line_items: list[Item]
    id: ShopId | None = None
    processed_at: When | None = None  # an imported order's true date
    customer: Contact | None = None
    updated_at: Annotated[datetime, Meta(tz=True)] | None = None
    cancelled_at: str | None = None
    financial_status: str | None = None
    email: str | None = None
    phone: str | None = None
    billing_address: Contact | None = None
    shipping_address: Contact | None = None
    buyer_accepts_marketing: bool | None = None
    source_name: str | None = None
    tags: str | None = None
    refunds: list[Refund] = []
    test: bool = False

    @property
    def buyer_email(self) -> str | None:
        return self.email or (self.customer and self.customer.email) or None

    @property
    def phones(self) -> list[str | None]:
        """The order's own, the billing address's, and the shipping address's or the account's."""
        contacts = self.billing_address, self.shipping_address, self.customer
        billing, shipping, account = (one.phone if one else None for one in contacts)
        return [self.phone, billing, shipping or account]

    @property
    def kind(self) -> Kind:
        paid = FORMAT.kind_of(self.financial_status or "") or Kind.SALE
        return Kind.VOID if self.cancelled_at else paid

    @property
    def is_renewal(self) -> bool:
        signs = (SUBSCRIPTION_SOURCE, self.source_name), (SUBSCRIPTION_TAG, self.tags)
        return any(re.fullmatch(pattern, text or "", re.I) for pattern, text in signs)

    def sales(self) -> Iterator[Sale]:
        """An edit lowers a line's current quantity as a refund does, and its discount is for all
        that was first ordered."""
        refunded, stands = Counter[int | None](), self.kind != Kind.VOID
        for line in (line for refund in self.refunds for line in refund.refund_line_items):
            refunded[line.line_item_id] += round(line.quantity)
        for item in (item for item in self.line_items if not item.gift_card):
            units = ordered = item.quantity
            if stands and item.current_quantity is not None:
                units = min(ordered, item.current_quantity + refunded[item.id])
            # The allocations include the line's own discount.
            off = sum(one.amount for one in item.discount_allocations) or item.total_discount or 0
            each = None if item.price is None else max(0, item.price - off / (ordered or 1))
            yield Sale(item, units, None if each is None else each * units)
