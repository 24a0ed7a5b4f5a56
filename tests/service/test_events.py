import subprocess
from datetime import date, timedelta

import pytest

import buyagain


def times_bought(service, customer):
    """What the service holds of a customer, asked on a later day so that today's orders show."""
    listed = service.listed(customer, k=200, at=(service.today + timedelta(1)).isoformat())
    return {product: row["times_bought"] for product, row in listed.items()}


def test_an_order_changes_the_next_answer_on_every_worker(service, customer):
    before = list(service.listed(customer))

    assert service.order("A-1", customer, before[0]).json() == {"status": "recorded"}

    for after in service.on_every_worker(lambda: list(service.listed(customer))):
        assert len(after) == 10 and before[0] not in after
    basket = service.listed(customer, mode="basket", k=200)
    assert basket[before[0]]["reason"].endswith("last today")


def test_an_order_counts_once_however_often_it_is_sent(service, newcomer):
    yesterday = (service.today - timedelta(1)).isoformat()
    sent = service.on_every_worker(
        lambda: service.order("#7/2", newcomer, "P00003", date=yesterday)
    )
    # Moved to another day, it would count twice if the first copy had stayed.
    moved = service.order("#7/2", newcomer, "P00003", date=f"{service.today}T23:30:00-05:00")

    assert [one.json()["status"] for one in sent] == ["recorded"] + ["duplicate"] * (len(sent) - 1)
    assert moved.json() == {"status": "recorded"}
    assert times_bought(service, newcomer) == {"P00003": 1}


def test_refunds_and_cancellations_undo_purchases(service, newcomer):
    def refund(name, **more):
        body = {"refund": name, "order": "B", "customer": newcomer, **more}
        return service.client.post("/v1/refunds", json=body).json()["status"]

    lines = [{"product": "P00001", "quantity": 2}, {"product": "P00002"}]
    service.order("B", newcomer, lines=lines)
    service.order("C", newcomer, "P00009")
    one = [{"product": "P00001", "quantity": 1}]

    assert [refund("R1", lines=one), refund("R1", lines=one)] == ["recorded", "duplicate"]
    assert times_bought(service, newcomer).keys() == {"P00001", "P00002", "P00009"}
    refund("R2", lines=one)
    assert times_bought(service, newcomer).keys() == {"P00002", "P00009"}
    refund("R3")
    assert times_bought(service, newcomer).keys() == {"P00009"}
    service.order("C", newcomer, cancelled=True)
    service.order("C", newcomer, "P00009")  # a late retry
    assert times_bought(service, newcomer) == {}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"date": (date.today() + timedelta(30)).isoformat()}, "in the future"),
        ({"date": "0001-01-01T00:00:00Z"}, "a missing one"),
        ({"lines": []}, "no lines"),
        ({"lines": [{"product": "P00001", "quantity": -1}]}, "quantity"),
        ({"lines": [{"product": "P00001"}, {"product": "a\0b"}]}, "NUL"),
    ],
)
def test_a_faulty_order_is_refused_whole(service, newcomer, change, named):
    refusal = service.order("D", newcomer, "P00001", **change)

    assert refusal.status_code == 400 and named in refusal.json()["detail"]
    assert times_bought(service, newcomer) == {}


def test_stock_holds_on_every_worker_and_route_and_in_python(service, customer):
    query = {"query_time": service.today.isoformat()}

    def lists():
        posted = service.client.post("/recommend", json=query).json()["recommended_products"]
        return posted, list(service.listed(customer, mode="basket", k=30))

    before = lists()
    gone = {before[0][0], before[1][0]}
    service.client.post("/v1/stock", json={"unavailable": [*gone]}).raise_for_status()
    try:
        during = service.on_every_worker(lists)
        python = buyagain.load(service.folder).recommend(
            customer, at=service.today, mode="basket", k=30, frame="arrow"
        )
    finally:
        service.client.post("/v1/stock", json={"available": [*gone]}).raise_for_status()

    for posted, stored in during:
        assert len(posted) == 30 and not gone & {*posted, *stored}
        assert stored == python["product"].to_pylist()
    assert lists() == before


def test_a_hidden_product_stays_away_until_that_is_taken_back(service, customer):
    before = list(service.listed(customer, k=6))
    browser = {"Authorization": f"Bearer {service.token(customer)}"}
    product = {"product": before[0]}

    assert service.anonymous.post("/v1/hidden", json=product, headers=browser).status_code == 204
    for after in service.on_every_worker(lambda: list(service.listed(customer, k=5))):
        assert after == before[1:]
    due = service.anonymous.get("/v1/due", headers=browser).json()["due"]
    assert due and before[0] not in [row["product"] for row in due]
    assert (
        service.anonymous.delete("/v1/hidden", params=product, headers=browser).status_code == 204
    )
    assert list(service.listed(customer, k=6)) == before


def test_a_forgotten_customer_leaves_no_trace_and_stays_forgotten(service, customer):
    service.order("E", customer, "P00001")

    assert service.client.post("/v1/forget", json={"customer": customer}).json() == {"found": True}

    assert not any(service.on_every_worker(lambda: service.listed(customer)))
    assert service.order("F", customer, "P00001").json() == {"status": "forgotten"}
    assert service.client.post("/v1/forget", json={"customer": customer}).json() == {"found": False}
    # Read by another process, as closing a SQLite file here would drop this one's locks on it.
    assert subprocess.run(["grep", "-rq", customer, service.folder]).returncode == 1
    service.wait_for_current_version()
