"""A webhook's order gets the ids that the model's export gave."""

from types import SimpleNamespace

import msgspec

import buyagain
from buyagain.days import to_day
from buyagain.ingest.connectors.shopify_order import Order
from buyagain.ledger.records import Kind
from buyagain.service.shopify_orders import events_of

HEADER = "Name,Email,Phone,Created at,Lineitem quantity,Lineitem name,Lineitem sku,Vendor\n"


def test_a_webhook_follows_what_the_fit_learned(tmp_path):
    lines = ["Chai Latte,,Shop", "Peace of Mind,POM,re:do"]
    (path := tmp_path / "orders.csv").write_text(
        HEADER
        + "".join(
            f"#{n},shop@x.org,+44 20 7946 001{n},2025-01-06,1,{line}\n"
            for n in range(5)
            for line in lines
        )
    )
    model = buyagain.fit(path, model="frequency", due=False)
    context = SimpleNamespace(recommender=model, clock=SimpleNamespace(day_of_event=to_day))
    context.lookup = lambda: model.lookup
    payload = {
        "name": "#9",
        "created_at": "2025-02-06",
        "financial_status": "expired",
        "email": "shop@x.org",
        "phone": "020 7946 0013",
        "line_items": [
            {"quantity": 1, "name": "CHAI LATTE"},
            {"quantity": 1, "name": "Peace of Mind", "sku": "POM"},
        ],
    }

    (event,) = events_of(msgspec.convert(payload, Order), context)

    assert (event.customer, event.email, event.kind) == ("+442079460013", None, Kind.UNPAID)
    assert [line.product for line in event.lines] == ["Chai Latte"]
