import csv
import io
import json
from collections import Counter
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import buyagain
from buyagain.days import to_date
from buyagain.service import settings
from tests.service.running import ORIGIN, serving


def history_of(shop, customer):
    rows = shop.orders().filter(pc.field("customer") == customer).drop_columns("customer")
    return [row | {"date": row["date"].isoformat()} for row in rows.to_pylist()]


@pytest.mark.parametrize("mode", ["again", "basket", "discover"])
def test_http_the_command_line_and_python_give_the_same_list(service, shop, run, customer, mode):
    day = (service.today + timedelta(3)).isoformat()
    asked = {"mode": mode, "k": 12, "at": day}
    python = buyagain.load(service.folder).recommend(customer, frame="arrow", **asked).to_pylist()
    flags = "--customer", customer, "--mode", mode, "-k", 12, "--at", day
    printed = csv.DictReader(io.StringIO(run("recommend", service.folder, *flags).out))
    got = service.client.get("/v1/recommendations", params={"customer": customer, **asked}).json()
    posted = service.listed(history=history_of(shop, customer)[::-1], **asked)

    products = [row["product"] for row in python]
    assert len(products) == 12
    assert [row["product"] for row in printed] == products == list(posted)
    assert (got["at"], got["known"]) == (day, True)
    for ours, theirs in zip(got["recommendations"], python, strict=True):
        assert all(ours[name] == theirs[name] for name in ("product", "score", "name", "reason"))


def test_the_retailhero_route_gives_the_list_that_python_does(service, shop, customer):
    lines, transactions = history_of(shop, customer), {}
    for line in lines:
        basket = {"datetime": f"{line['date']}T12:00:00", "purchase_sum": 0, "products": []}
        basket = transactions.setdefault(line["date"], basket)
        basket["purchase_sum"] += line["amount"]
        basket["products"].append({"product_id": line["product"], "quantity": line["quantity"]})
    query = {
        "query_time": f"{service.today}T08:00:00",
        "transaction_history": [*transactions.values()],
    }

    answer = service.anonymous.post("/recommend", json=query).json()

    python = buyagain.load(service.folder).recommend(
        customer, at=service.today, mode="basket", k=30, frame="arrow"
    )
    assert answer == {"recommended_products": python["product"].to_pylist()}


def test_only_what_was_bought_by_the_query_time_counts(service, customer):
    def ask(*times, **more):
        bought = [{"product_id": "P00150", "quantity": 0}, {"product_id": "unheard-of"}]
        history = [{"datetime": time, "products": bought} for time in times]
        query = {"query_time": "2025-03-01T12:00:00", "transaction_history": history, **more}
        return service.anonymous.post("/recommend", json=query).json()["recommended_products"]

    past = [f"2025-02-{day:02}T10:00:00" for day in (22, 1, 15, 8)]
    assert len(set(ask())) == 30
    assert ask(client_id=customer) == ask()
    assert "P00150" in ask(*past, age=959) and "P00150" not in ask()
    assert ask("2025-03-01T12:00:01", "2025-04-01T09:00:00") == ask()


def test_every_real_retailhero_request_gets_thirty_distinct_products(shared_data, tmp_path):
    queries = [
        line.split("\t")[0]
        for line in (shared_data / "retailhero/check_queries.tsv").read_text().splitlines()
    ]
    # Half of the customers, so that the rest bring products that the model never saw sold.
    orders = [
        {"customer": query["client_id"], "product": item["product_id"], "date": basket["datetime"]}
        for query in map(json.loads, queries[::2])
        for basket in query["transaction_history"]
        for item in basket["products"]
    ]
    catalogue = shared_data / "retailhero/products.csv"
    buyagain.fit(
        pa.Table.from_pylist(orders), products=catalogue, out=tmp_path / "model", due=False
    )
    known = {line.split(",")[0] for line in catalogue.read_text().splitlines()}

    with serving(tmp_path / "model") as server:
        answers = [server.anonymous.post("/recommend", content=query).json() for query in queries]

    assert len(answers) == 101
    for answer in answers:
        assert len(set(answer["recommended_products"]) & known) == 30


def test_rules_apply_before_the_cut_so_the_next_best_move_up(service, shop, customer):
    catalogue = shop.catalogue().to_pydict()
    category = dict(zip(catalogue["product"], catalogue["category"], strict=True))
    whole = list(service.listed(customer, k=200))
    first = category[whole[0]]

    def top(**rules):
        return list(service.listed(customer, k=5, **rules))

    assert top(exclude=whole[:2]) == whole[2:7]
    assert top(categories=[first]) == [one for one in whole if category[one] == first][:5]
    assert top(exclude_categories=[first]) == [one for one in whole if category[one] != first][:5]
    seen = Counter()
    alone = [one for one in whole if not seen.update([category[one]]) and seen[category[one]] == 1]
    assert top(per_category=1) == alone[:5]


def test_a_customer_with_no_orders_gets_nothing_again_and_bestsellers_otherwise(service, newcomer):
    answer = service.client.get("/v1/recommendations", params={"customer": newcomer}).json()

    assert answer == {"at": service.today.isoformat(), "known": False, "recommendations": []}
    assert len(service.listed(newcomer, mode="basket")) == 10


def test_a_batch_answers_as_single_requests_do(service, shop, customer, newcomer):
    questions = [
        {"customer": customer, "k": 3},
        {"customer": newcomer},
        {"history": history_of(shop, customer), "mode": "discover"},
    ]
    singly = [service.client.post("/v1/recommendations", json=one).json() for one in questions]

    assert service.client.post("/v1/batch", json={"requests": questions}).json() == {
        "answers": singly
    }
    assert [len(answer["recommendations"]) for answer in singly] == [3, 0, 10]


def test_due_dates_are_those_that_python_gives(service, shop, customer):
    asked = {"within": 14, "min_probability": 0.1}
    python = (
        buyagain.load(service.folder)
        .due(customer, at=service.today, frame="arrow", **asked)
        .to_pylist()
    )

    got = service.client.get("/v1/due", params={"customer": customer, **asked}).json()["due"]
    body = {"history": history_of(shop, customer), "exclude": [got[0]["product"]], "k": 2, **asked}
    posted = service.client.post("/v1/due", json=body).json()["due"]

    assert len(got) > 3
    for ours, theirs in zip(got, python, strict=True):
        assert ours["probability"] == theirs.pop("probability")
        assert all(str(ours[name]) == str(theirs[name]) for name in theirs.keys() - {"customer"})
    assert [row["product"] for row in posted] == [row["product"] for row in got[1:3]]


def test_bought_together_is_what_python_gives(service):
    python = buyagain.load(service.folder).bought_together("P00001", 4, frame="arrow")
    partners = python["partner"].to_pylist()

    got = service.client.get("/v1/bought-together?product=P00001&k=4").json()["partners"]
    body = {"product": "P00001", "k": 3, "exclude": partners[:1]}
    posted = service.client.post("/v1/bought-together", json=body).json()["partners"]

    assert len(partners) == 4
    assert [row["product"] for row in got] == partners
    assert [row["product"] for row in posted] == partners[1:]
    assert service.client.get("/v1/bought-together?product=none").status_code == 404


LINE = {"product": "P00001", "date": "2025-01-01"}
TOO_LONG = settings.MAX_HISTORY_LINES + 1
BASKET = {"datetime": "2025-01-01T10:00:00", "products": [{"product_id": "1"}] * TOO_LONG}


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("/v1/recommendations", {"history": [], "k": settings.MAX_K + 1}, "<= 200"),
        ("/v1/recommendations", {"history": [LINE] * TOO_LONG}, "<= 20000"),
        ("/recommend", {"query_time": "2025-05-01", "transaction_history": [BASKET]}, "20,000"),
        ("/v1/batch", {"requests": [{"history": []}] * (settings.MAX_BATCH + 1)}, "<= 100"),
        ("/v1/recommendations", {"history": [], "exclued": ["1"]}, "exclued"),
        ("/v1/recommendations", {"history": [], "customer": "1"}, "Give one"),
        ("/v1/recommendations", {}, "give `customer`"),
        ("/v1/recommendations", None, "no body"),
        ("/v1/recommendations", {"history": [LINE | {"date": "31/01/2025"}]}, "31/01/2025"),
        (
            "/v1/recommendations",
            {"history": [], "at": "2025-02-01"},
            "cannot answer for 2025-02-01",
        ),
        ("/v1/due", {"history": [LINE], "within": 365}, "365 days"),
        ("/v1/due", {"history": [LINE], "at": "9999-12-31"}, "too far ahead"),
        ("/v1/due", {"history": [LINE | {"date": str(to_date(n))} for n in range(4001)]}, "4,000"),
    ],
)
def test_a_mistake_is_refused_by_name(service, path, body, named):
    refusal = service.client.post(path, json=body)

    assert refusal.status_code == 400
    assert named in refusal.json()["detail"]


@pytest.mark.parametrize("query", ["k=201", "k=0", "mode=all", "exclude=P00001", "at=today"])
def test_a_bad_query_string_is_refused(service, query):
    refusal = service.client.get(f"/v1/recommendations?customer=1&{query}")

    assert refusal.status_code == 400
    assert query.partition("=")[0] in refusal.json()["detail"]


@pytest.mark.parametrize("announced", [True, False])
def test_a_large_body_is_refused(service, announced):
    body = b" " * (settings.MAX_BODY_BYTES + 1)

    refusal = service.anonymous.post("/recommend", content=body if announced else iter([body]))

    assert refusal.status_code == 413
    assert "2,097,152 bytes" in refusal.json()["detail"]


@pytest.mark.parametrize(
    ("method", "target", "body"),
    [
        ("GET", "/v1/recommendations?customer=C000001", None),
        ("GET", "/v1/recommendations?customer=C000001&mode=basket&k=3&at=2025-06-01", None),
        ("GET", "/v1/recommendations?customer=C000001&customer=C000002", None),
        ("GET", "/v1/recommendations?customer=null", None),
        ("GET", "/v1/recommendations?customer=", None),
        ("GET", "/v1/recommendations", None),
        ("POST", "/v1/recommendations", {"history": [LINE]}),
        ("POST", "/v1/recommendations", {"history": [{}]}),
        ("GET", "/v1/due?customer=C000001", None),
        ("GET", "/v1/due?customer=C000001&within=7&min_probability=0.2&k=2", None),
        ("GET", "/v1/due?customer=C000001&min_probability=nan", None),
        ("POST", "/v1/due", {"history": [LINE]}),
        ("POST", "/recommend", {"query_time": "2025-05-01"}),
        ("POST", "/recommend", None),
    ],
)
def test_the_fast_path_answers_as_litestar_does(service, method, target, body):
    short = service.client.request(method, target, json=body)
    # A request from a browser takes the long way, for its CORS headers.
    long = service.client.request(method, target, json=body, headers={"Origin": ORIGIN})

    assert (short.status_code, short.json()) == (long.status_code, long.json())
    assert short.headers["content-type"] == long.headers["content-type"]
