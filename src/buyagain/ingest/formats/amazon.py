"""Amazon's seller reports. Most name no buyer, and are recognised in order to say so."""

from buyagain.ingest.formats.format import Format

FORMAT = Format(
    name="amazon",
    title="an Amazon seller report",
    signature=("amazon-order-id|order-item-id|buyer-phone-number", "purchase-date", "sku"),
    columns={
        "order": "amazon-order-id|order-id",
        "email": "buyer-email",
        "date": "purchase-date",
        "status": "order-status",
        "product": "sku",
        "name": "product-name",
        "quantity": "quantity|quantity-purchased|quantity-shipped",
        "amount": "item-price",
    },
    unpaid="pending",
    order_fields=(),
    whole_orders=False,
    no_customer_advice="This Amazon seller report does not say who bought, and an order id or a "
    "postcode is not a customer, so repeat purchases cannot be found in it. Use a report with "
    "buyer-email.",
)
