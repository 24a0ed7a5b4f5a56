"""Shopify's order payloads as events, by the rules of its export, so that an order counts once."""

import pyarrow as pa

from buyagain.ingest.connectors.shopify_order import Item, Order
from buyagain.ingest.customers.identity import customer_id, email_id, is_product
from buyagain.ingest.options import Learned
from buyagain.ingest.products.add_ons import without_price
from buyagain.ingest.products.names import ProductNames
from buyagain.ledger.records import Kind
from buyagain.service.context import Context
from buyagain.state import Event, Line


def events_of(order: Order, context: Context) -> list[Event]:
    """Return the order and its refunds, or nothing if it is a test or has no buyer."""
    email = email_id(order.buyer_email)
    customer = buyer_of(context, email, *order.phones)
    goods = [(sale, id) for sale in order.sales() if (id := _product_of(sale.item, context))]
    if customer is None or order.test or not goods:
        return []
    lines = [
        Line(
            id, units, paid, order.is_renewal or None, item.name, str(item.variant_id or "") or None
        )
        for (item, units, paid), id in goods
        if units
    ]
    sale = Event(
        customer,
        order.name,
        context.clock.day_of_event(order.processed_at or order.created_at),
        lines,
        order.kind if lines else Kind.VOID,
        updated_at=order.updated_at,
        email=email if email == customer else None,
        shop_id=order.id,
        consent=order.buyer_accepts_marketing,
    )
    events, products = [sale], {sale.item.id: id for sale, id in goods}
    for refund in order.refunds:
        items = [item for item in refund.refund_line_items if item.line_item_id in products]
        if items:  # without lines it would stand for the whole order, not for its postage
            day = context.clock.day_of_event(refund.created_at)
            back = [Line(products[item.line_item_id], item.quantity) for item in items]
            events.append(Event(customer, str(refund.id), day, back, Kind.RETURN, order.name))
    return events


def buyer_of(context: Context, email: str | None, *phones: str | None) -> str | None:
    """Return a buyer's id as an export would give it, in the model's spelling."""
    id = customer_id(email, *phones, shared=_learned(context).shared_contacts)
    return id and context.lookup().stored_id(id)


def _learned(context: Context) -> Learned:
    return Learned(**context.recommender.contents.reading.get("learned", {}))


def _product_of(item: Item, context: Context) -> str | None:
    """Return the SKU, or else the id that the name has in the model, or else the name."""
    sku, name = (item.sku or "").strip(), (item.name or "").strip()
    learned, key = _learned(context), sku or without_price(name)
    is_charge = key in learned.add_ons or not is_product(name)
    if is_charge and key not in learned.goods:
        return None
    if sku or not name:
        return sku or None
    names = ProductNames(context.recommender.catalogue.table)
    return str(names.ids_of_names(pa.array([name]))[0])
