"""Tiendanube's sales export, and Nuvemshop's, as it is called in Brazil."""

from buyagain.ingest.formats.format import Format

_ORDER = "Número de orden|Número de venta|Número do Pedido"
_PAYMENT = "Estado del pago|Status do Pagamento"
_QUANTITY = "Cantidad del producto|Quantidade Comprada"

FORMAT = Format(
    name="tiendanube",
    title="a Tiendanube sales export",
    signature=(_ORDER, _PAYMENT, _QUANTITY),
    columns={
        "order": _ORDER,
        "email": "Email",
        "phone": "Teléfono|Telefone",
        "buyer_name": "Nombre del comprador|Nome do comprador",
        "date": "Fecha|Data",
        "status": "Estado de la orden|Estado de la venta|Status do Pedido",
        "payment_status": _PAYMENT,
        "product": "SKU",
        "name": "Nombre del producto|Nome do Produto",
        "ships": "Producto Físico|Produto Físico",
        "quantity": _QUANTITY,
        "price": "Precio del producto|Valor do Produto",
    },
    unpaid="pendi?ente",
    day_first=True,
)
