"""Squarespace's order export. It resembles Shopify's, but numbers orders in `Order ID`."""

from buyagain.ingest.formats.format import Format

FORMAT = Format(
    name="squarespace",
    title="a Squarespace order export",
    signature=("Order ID", "Lineitem quantity", "Lineitem variant|Amount Refunded"),
    columns={
        "order": "Order ID",
        "email": "Email",
        "phone": "Billing Phone",
        "shipping_phone": "Shipping Phone",
        "buyer_name": "Billing Name",
        "date": "Created at",
        "status": "Fulfillment Status",
        "payment_status": "Financial Status",
        "cancelled_at": "Cancelled at|Canceled at",
        "product": "Lineitem sku",
        "name": "Lineitem name",
        "variant": "Lineitem variant",
        "ships": "Lineitem requires shipping",
        "quantity": "Lineitem quantity",
        "price": "Lineitem price",
    },
    order_fields=(*Format.order_fields, "cancelled_at"),
)
