"""Any table with a row per order line and the usual names for its columns."""

from buyagain.ingest.formats.format import Format

PRODUCT_ID = "sku|product_sku|item_sku|product_code|item_code|stock_code"
NAME = "product_name|item_name|product_title|product_description|item_description|description"

FORMAT = Format(
    name="plain",
    title="plain orders",
    signature=(),
    columns={
        "customer": "customer_id|customer_number|customer_no|customer_code|customer|client_id"
        "|user_id|userid|household_id|household_key|member_id|member_number|buyer_id|shopper_id"
        "|account_id|cust_id|client|user|household|member|buyer",
        "email": "email|customer_email|email_address|buyer_email|billing_email",
        "phone": "phone|customer_phone|phone_number|mobile|telephone",
        "product": f"product_id|{PRODUCT_ID}|product|item_id|article_id|item_number|item|article"
        "|variant_id|upc|ean|gtin|barcode|asin",
        "name": f"{NAME}|product|item|title",
        "variant": "variant|variant_name|variant_title",
        "variant_id": "variant_id",
        "category": "category|product_category|item_category",
        "date": "date|order_date|purchase_date|transaction_date|invoice_date|sale_date|ordered_at"
        "|purchased_at|order_datetime|transaction_datetime|transaction_timestamp|order_timestamp"
        "|order_time|datetime|timestamp|created_at|date_created|event_time|event_date|day|time",
        "quantity": "quantity|qty|units|product_quantity|item_quantity|quantity_ordered|order_qty",
        "amount": "amount|line_total|line_amount|sales_value|net_sales|sales|revenue|total_price"
        "|total",
        "price": "unit_price|price|item_price|product_price",
        "order": "order_id|order_number|order_no|order|transaction_id|invoice_id|invoice_number"
        "|invoice_no|invoice|basket_id|receipt_id",
        "status": "order_status|financial_status|status",
        "subscription": "subscription|is_subscription",
        "consent": "accepts_marketing|accepts_email_marketing|marketing_consent|consent",
        "age": "age|customer_age",
        "gender": "gender|customer_gender|sex",
    },
    identity=("customer", "email", "phone"),
    void=r"cancell?ed|void(ed)?|failed|declined|rejected|returned|(fully[ _-])?refunded",
    verbatim=True,
    whole_orders=False,
    local_time=False,
)
