"""Which orders count, by a status in any language."""

import pytest

from buyagain.errors import UsageError
from buyagain.ingest import read_orders
from buyagain.ingest.formats import FORMATS
from buyagain.ledger.records import Kind

WOOCOMMERCE = "Order Number,Order Status,Order Date,Email (Billing),SKU,Quantity\n"
# Processing, on hold, completed; cancelled, refunded; pending payment, failed, draft.
MEANINGS = [Kind.SALE] * 3 + [Kind.VOID] * 2 + [Kind.UNPAID] * 3
TRANSLATIONS = [
    "Processing,On hold,Completed,Cancelled,Refunded,Pending payment,Failed,Draft",
    "wc-processing,wc-on-hold,wc-completed,wc-cancelled,wc-refunded,wc-pending,wc-failed,"
    "wc-checkout-draft",
    "In Bearbeitung,In Wartestellung,Abgeschlossen,Storniert,Rückerstattet,Zahlung ausstehend,"
    "Fehlgeschlagen,Entwurf",
    "IN BEARBEITUNG,Wartend,Fertiggestellt,Storniert/Abgebrochen,Erstattet,Ausstehende Zahlung,"
    "fehlgeschlagen,Entwurf",
    "Procesando,En espera,Completado,Cancelado,Reembolsado,Pendiente de pago,Fallido,Borrador",
    "En cours,En attente,Terminée,Annulée,Remboursée,Attente paiement,Échouée,Brouillon",
    "In lavorazione,In sospeso,Completato,Annullato,Rimborsato,In attesa di pagamento,Fallito,"
    "Bozza",
    "Processando,Aguardando,Concluído,Cancelado,Reembolsado,Pagamento pendente,Malsucedido,"
    "Rascunho",
    "In behandeling,In de wacht,Afgerond,Geannuleerd,Terugbetaald,Wachtend op betaling,Mislukt,"
    "Concept",
]


def export(statuses):
    return WOOCOMMERCE + "".join(
        f"{n},{status},2025-01-06,a@x.org,P{n},1\n" for n, status in enumerate(statuses)
    )


@pytest.mark.parametrize("statuses", TRANSLATIONS)
def test_woocommerce_statuses_in_the_shops_language(write, bought, statuses):
    assert [row[1] for row in bought(write(export(statuses.split(","))))] == ["P0", "P1", "P2"]
    lines = bought.orders.lines.table().sort_by("order")
    assert lines["kind"].to_pylist() == MEANINGS
    assert bought.report.dropped == {"not paid": 3, "cancelled or refunded": 2}
    assert not bought.report.all_notes()


@pytest.mark.parametrize(
    ("format", "status", "kind"),
    [
        *[("plain", s, Kind.SALE) for s in ("Partially refunded", "pending", "Awaiting shipment")],
        *[("plain", s, Kind.SALE) for s in ("Teilweise erstattet", "Paid - awaiting stock")],
        *[("plain", s, Kind.VOID) for s in ("Cancelled by customer", "FULLY_REFUNDED", "returned")],
        *[("plain", s, Kind.UNPAID) for s in ("Not paid", "payment_failed", "Awaiting Payment")],
        *[("plain", s, None) for s in ("Refund requested", "Not cancelled", "Delivery failed")],
        *[("plain", s, None) for s in ("Refund completed", "Cancellation pending", "7")],
        ("shopify", "pending", Kind.SALE),
        ("magento", "closed", Kind.VOID),
        ("magento", "pending_paypal", Kind.UNPAID),
        ("bigcommerce", "Awaiting Payment", Kind.SALE),
        ("odoo", "Quotation Sent", Kind.UNPAID),
        ("odoo", "Sales Order", Kind.SALE),
    ],
)
def test_what_a_status_means(format, status, kind):
    assert FORMATS[format].kind_of(status) == kind


def test_an_unknown_status_is_named_until_it_is_explained(write, bought):
    path = write(export(["Completed", "Roasting", "Roasting", "Lost"]))
    assert len(bought(path)) == 4
    assert "unknown: 'Roasting' (2 lines), 'Lost' (1 line)" in bought.report.summary()

    assert len(bought(path, statuses=["lost=void", "Roasting=sale"])) == 3
    assert not bought.report.all_notes()
    remembered = bought.orders.persistent_options
    assert len(bought(path, **remembered, statuses={"Completed": "unpaid"})) == 2
    with pytest.raises(UsageError, match="NAME=void"):
        read_orders(path, statuses={"Lost": "gone"})


def test_either_of_two_statuses_can_rule_an_order_out(write, bought):
    path = write(
        "customer,product,date,status,payment_status\na,x,2025-01-06,shipped,paid\n"
        "a,y,2025-01-06,shipped,refunded\na,z,2025-01-06,cancelled,failed\n"
    )
    assert [row[1] for row in bought(path)] == ["x"]
    assert bought.report.dropped == {"cancelled or refunded": 2}
    assert len(bought(path, status_column="")) == 3


def test_estado_is_a_status_or_a_region(write, bought):
    text = "cliente,producto,fecha,estado\na,x,2025-01-06,{}\na,y,2025-01-06,{}\n"
    assert len(bought(write(text.format("Entregado", "Anulado")))) == 1
    assert len(bought(write(text.format("Jalisco", "Sonora")))) == 2
    assert not bought.report.all_notes()
