"""Any table with a row per order line and the usual names for its columns.

After the English names come German, Spanish, Portuguese, French, Italian and Dutch ones.
"""

from buyagain.ingest.formats.format import PHONES, Format

SKU = "variant_sku|sku|product_sku|item_sku|product_code|item_code|stock_code"

FORMAT = Format(
    name="plain",
    title="plain orders",
    signature=(),
    columns={
        "customer": "customer_id|customer_number|customer_no|customer_code|customer|client_id"
        "|user_id|userid|household_id|household_key|member_id|member_number|buyer_id|shopper_id"
        "|account_id|cust_id|buyer_user_id|client|user|household|member|buyer"
        "|Kundennummer|Kundennr|Kunden-ID|ID cliente|ID de cliente|ID del cliente|ID do cliente"
        "|cliente ID|código cliente|código de cliente|código do cliente|número de cliente"
        "|ID client|code client|numéro client|numéro de client|N° client|codice cliente"
        "|klantnummer|klantnr|klant-ID",
        "email": "email|customer_email|email_address|buyer_email|billing_email|E-Mail-Adresse"
        "|Kunden-E-Mail|correo|correo electrónico|email del cliente|email do cliente|email cliente"
        "|courriel|adresse e-mail|e-mail client|indirizzo email|e-mailadres|mail",
        "phone": "phone|customer_phone|phone_number|mobile|telephone|Telefon|Telefonnummer"
        "|teléfono|telefone|celular|telefoon|telefoonnummer",
        "other_phone": "billing_phone|billing_telephone",
        "shipping_phone": "shipping_phone|shipping_telephone|delivery_phone",
        "customer_name": "Kunde|Kundenname|cliente|nombre del cliente|nome do cliente|comprador"
        "|nom du client|nome cliente|klant|klantnaam",
        "buyer_name": "customer_name|billing_name|buyer_name|full_name|first_name|last_name",
        "product": f"product_id|{SKU}|product|item_id|article_id|item_number|item|article"
        "|variant_id|upc|ean|gtin|barcode|asin"
        "|Artikelnummer|Artikelnr|Art.-Nr.|Produktnummer|Produkt-ID|ID producto|ID de producto"
        "|ID del producto|código producto|código de producto|código del producto|ID produto"
        "|ID do produto|código do produto|UGS|ID produit|code produit|code article"
        "|référence produit|référence article|codice prodotto|codice articolo|ID prodotto"
        "|artikelcode|productcode|productnummer",
        "name": "product_name|item_name|product_title|product_description|item_description"
        "|description|product|item|title"
        "|Artikel|Produkt|Artikelname|Produktname|Artikelbezeichnung|Bezeichnung|producto|artículo"
        "|nombre del producto|nombre producto|produto|artigo|nome do produto|produit|nom du produit"
        "|désignation|prodotto|articolo|nome prodotto|productnaam|artikelnaam|descripción"
        "|descrição|descrizione|omschrijving",
        "variant": "variant|variant_name|variant_title|Variante",
        "variant_id": "variant_id|variation_id",
        "category": "category|product_category|item_category|Kategorie|categoría|catégorie",
        "date": "date|order_date|purchase_date|transaction_date|invoice_date|sale_date|ordered_at"
        "|purchased_at|order_datetime|transaction_datetime|transaction_timestamp|order_timestamp"
        "|order_time|datetime|timestamp|created_at|date_created|event_time|event_date|day|time"
        "|created_date|created_on|created|placed_at|date_ordered|order_purchase_timestamp"
        "|Bestelldatum|Auftragsdatum|Kaufdatum|Rechnungsdatum|besteldatum|orderdatum|Datum"
        "|fecha del pedido|fecha de pedido|fecha pedido|fecha de compra|fecha de venta|fecha"
        "|data do pedido|data pedido|data da compra|data da venda|data da encomenda"
        "|date de commande|date de la commande|date commande|date d'achat|date de vente"
        "|data ordine|data dell'ordine|data di acquisto|data acquisto|data",
        "quantity": "quantity|qty|units|product_quantity|item_quantity|quantity_ordered|order_qty"
        "|Menge|Anzahl|cantidad|quantidade|quantité|quantità|aantal",
        "amount": "amount|line_total|line_amount|sales_value|net_sales|sales|revenue|total_price"
        "|Betrag|Gesamtpreis|Umsatz|importe|montant|importo|bedrag",
        "total": "total|Summe|Gesamt|valor total|totale|totaal",
        "price": "unit_price|price|item_price|product_price|price_each|Einzelpreis|Stückpreis|Preis"
        "|precio unitario|precio|preço unitário|valor unitário|preço|prix unitaire|prix"
        "|prezzo unitario|prezzo|stukprijs|prijs",
        "order": "order_id|order_number|order_no|order|transaction_id|invoice_id|invoice_number"
        "|invoice_no|invoice|basket_id|receipt_id|order_ref|order_reference|sales_order_id"
        "|sale_id|purchase_id"
        "|Bestellnummer|Bestellnr|Bestell-ID|Auftragsnummer|Bestellung|Rechnungsnummer"
        "|número de pedido|número del pedido|número do pedido|número de orden|Nº pedido|N° pedido"
        "|Nº de pedido|ID pedido|ID del pedido|ID do pedido|pedido ID|pedido|numéro de commande"
        "|N° de commande|N° commande|ID commande|commande|numero ordine|numero d'ordine|ID ordine"
        "|ordine|bestelnummer|ordernummer|bestelling",
        "status": "order_status|status|Bestellstatus|estado del pedido|estado de la orden"
        "|status do pedido|estado do pedido|statut|statut de la commande|état de la commande"
        "|stato ordine|stato dell'ordine|bestelstatus",
        "payment_status": "financial_status|payment_status|Zahlungsstatus|estado del pago"
        "|status do pagamento|statut du paiement|stato pagamento|stato del pagamento|betaalstatus",
        # In an address, these name a region.
        "status_or_region": "state|estado|état|stato",
        "subscription": "subscription|is_subscription",
        "consent": "accepts_marketing|accepts_email_marketing|marketing_consent|consent"
        "|email_marketing_consent",
        "refusal": "unsubscribed|is_unsubscribed|opted_out|opt_out|email_opt_out|do_not_email",
        "age": "age|customer_age",
        "gender": "gender|customer_gender|sex",
    },
    identity=("customer", "email", *PHONES),
    verbatim=True,
    whole_orders=False,
    local_time=False,
)
