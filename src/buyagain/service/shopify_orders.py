"""Shopify's order payloads as events, by the rules of its export, so that an order counts once."""

from collections import Counter
from datetime import datetime
from typing import Annotated

import pyarrow as pa
from msgspec import Meta, Struct

from buyagain.ingest.customers.identity import customer_id, email_id, is_product, phone_spellings
from buyagain.ingest.formats.shopify import FORMAT, is_renewal, units_and_amount
from buyagain.ingest.options import Learned
from buyagain.ingest.products.add_ons import without_price
from buyagain.ingest.products.names import ProductNames
from buyagain.ledger.records import Kind
from buyagain.service.context import Context
from buyagain.service.schemas import Amount, Id, Quantity, When
from buyagain.state import Event, Line

ShopId = Annotated[int, Meta(ge=0, le=2**63 - 1)]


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


class RefundedItem(Struct):
    line_item_id: int
    quantity: Quantity


class Refund(Struct):
    id: int
    created_at: When
    refund_line_items: list[RefundedItem] = []


class Address(Struct):
    phone: str | None = None


class Customer(Struct):
    email: str | None = None
    phone: str | None = None


class Order(Struct):
    name: Id
    created_at: When
    line_items: list[Item]
    id: ShopId | None = None
    processed_at: When | None = None  # an imported order's true date
    customer: Customer | None = None
    updated_at: Annotated[datetime, Meta(tz=True)] | None = None
    cancelled_at: str | None = None
    financial_status: str | None = None
    email: str | None = None
    phone: str | None = None
    billing_address: Address | None = None
    shipping_address: Address | None = None
    buyer_accepts_marketing: bool | None = None
    source_name: str | None = None
    tags: str | None = None
    refunds: list[Refund] = []
    test: bool = False


def events_of(order: Order, context: Context) -> list[Event]:
    """Return the order and its refunds, or nothing if it is a test or has no buyer."""
    addresses = filter(None, [order.billing_address, order.shipping_address])
    account = order.customer or Customer()
    email = email_id(order.email) or email_id(account.email)
    customer = buyer_of(
        context, email, order.phone, *(one.phone for one in addresses), account.phone
    )
    if customer is None or order.test:
        return []
    goods = [
        (item, product) for item in order.line_items if (product := _product_of(item, context))
    ]
    products = {item.id: product for item, product in goods}
    refunds, refunded = [], Counter[int | None]()
    for refund in order.refunds:
        items = [item for item in refund.refund_line_items if item.line_item_id in products]
        for item in items:
            refunded[item.line_item_id] += round(item.quantity)
        if items:  # without lines it would stand for the whole order, not for its postage
            day = context.clock.day_of_event(refund.created_at)
            back = [Line(products[item.line_item_id], item.quantity) for item in items]
            refunds.append(Event(customer, str(refund.id), day, back, Kind.RETURN, order.name))
    renewed = is_renewal(order.source_name, order.tags)
    lines = [_line_of(item, product, refunded[item.id], renewed) for item, product in goods]
    lines = [line for line in lines if line.quantity]
    kind = FORMAT.kind_of(order.financial_status or "") or Kind.SALE
    sale = Event(
        customer,
        order.name,
        context.clock.day_of_event(order.processed_at or order.created_at),
        lines,
        Kind.VOID if order.cancelled_at or not lines else kind,
        updated_at=order.updated_at,
        email=email if email == customer else None,
        shop_id=order.id,
        consent=order.buyer_accepts_marketing,
    )
    return [sale, *refunds] if goods else []


def _line_of(item: Item, product: str, refunded: int, renewed: bool) -> Line:
    left = None if item.current_quantity is None else item.current_quantity + refunded
    # The allocations include the line's own discount.
    discount = sum(one.amount for one in item.discount_allocations) or item.total_discount or 0
    units, paid = units_and_amount(item.quantity, left, item.price, discount)
    variant = str(item.variant_id) if item.variant_id else None
    return Line(product, units, paid, renewed or None, item.name, variant)


def buyer_of(context: Context, email: str | None, *phones: str | None) -> str | None:
    """Return a buyer's id as an export would give it, with a phone in the model's spelling."""
    learned = _learned(context)
    if (id := customer_id(email, *phones, shared=learned.shared_contacts)) is None:
        return None
    spellings = phone_spellings(id, learned.phone_region)
    held = filter(context.recommender.ledger.find, [id, *spellings])
    return next(held, id) if len(spellings) > 1 else id


def _learned(context: Context) -> Learned:
    return Learned(**context.recommender.contents.reading.get("learned", {}))


def _product_of(item: Item, context: Context) -> str | None:
    """Return the SKU, or else the id that the name has in the model, or else the name."""
    sku, name = (item.sku or "").strip(), (item.name or "").strip()
    learned, key = _learned(context), sku or without_price(name)
    is_charge = key in learned.add_ons or not is_product(name)
    if item.gift_card or (is_charge and key not in learned.goods):
        return None
    if sku or not name:
        return sku or None
    names = ProductNames(context.recommender.catalogue.table)
    return str(names.ids_of_names(pa.array([name]))[0])
