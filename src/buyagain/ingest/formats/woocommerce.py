"""WooCommerce, through the plugin Advanced Order Export: a row per line."""

from buyagain.ingest.formats.format import Format

FORMAT = Format(
    name="woocommerce",
    title="a WooCommerce order export",
    signature=("Order Number|Order ID", "Email (Billing)|Phone (Billing)|Quantity (- Refund)"),
    columns={
        "order": "Order Number|Order ID",
        "email": "Email (Billing)|Customer User Email",
        "phone": "Phone (Billing)",
        "shipping_phone": "Phone (Shipping)",
        "buyer_name": "Last Name (Billing)|Full Name (Billing)|First Name (Billing)",
        "date": "Order Date",
        "status": "Order Status",
        "product": "SKU",
        "name": "Item Name|Product Name",
        "variant_id": "Variation Id",
        "category": "Category",
        "quantity": "Quantity (- Refund)|Quantity",
        "price": "Item Cost",
    },
    net_quantities="Quantity (- Refund)",
    unpaid="(wc-)?pending|pendi?ente",
)
