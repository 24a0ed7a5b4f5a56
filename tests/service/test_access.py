import stat
import time

import jwt
import pytest

from buyagain.errors import UsageError
from buyagain.service.keys import load_keys
from buyagain.state import open_state
from tests.service.running import ORIGIN, serving


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def own_calls(customer):
    """Everything that a customer's own token may do."""
    named, product = {"customer": customer}, {"product": "P00001"}
    return [
        ("GET", "/v1/recommendations", {"params": named}),
        ("POST", "/v1/recommendations", {"json": named}),
        ("GET", "/v1/due", {"params": named}),
        ("POST", "/v1/due", {"json": named}),
        ("POST", "/v1/hidden", {"json": named | {"product": "P00002"}}),
        ("DELETE", "/v1/hidden", {"params": named | product}),
        ("POST", "/v1/widget", {"json": named | {"view": 1}}),
        ("POST", "/v1/widget/events", {"json": named | {"view": 1, "events": []}}),
    ]


def shop_calls(customer):
    named = {"customer": customer}
    bodies = {
        "orders": named | {"order": "1", "lines": [{"product": "P00001"}]},
        "refunds": named | {"order": "1", "refund": "2"},
        "stock": {"unavailable": ["P00001"]},
        "forget": named,
        "consent": named | {"consent": True},
        "tokens": named,
        "batch": {"requests": [named]},
    }
    return [("POST", f"/v1/{name}", {"json": body}) for name, body in bodies.items()]


HISTORY = {"json": {"history": [{"product": "P00001", "date": "2025-04-01"}]}}
# These show no customer, but what the shop sells.
SALES = [
    ("GET", "/metrics", {}),
    ("GET", "/v1/metrics", {}),
    ("GET", "/v1/bought-together", {"params": {"product": "P00001"}}),
    ("POST", "/v1/bought-together", {"json": {"product": "P00001"}}),
    ("POST", "/v1/recommendations", HISTORY),
    ("POST", "/v1/due", HISTORY),
]


def statuses(service, calls, headers):
    answers = [
        service.anonymous.request(m, path, headers=headers, **more) for m, path, more in calls
    ]
    return {answer.status_code for answer in answers}, {
        key for a in answers if a.is_error for key in a.json()
    }


def stored(service, customer):
    with open_state(service.folder) as state:
        return state.customer(customer), state.out_of_stock()


def claims(customer, seconds=60):
    return {"sub": customer, "exp": int(time.time()) + seconds}


FAULTY = {
    "missing": lambda *_: {},
    "wrong key": lambda key, _: bearer(key[:-1]),
    "another scheme": lambda key, _: {"Authorization": f"Basic {key}"},
    "expired": lambda key, who: bearer(jwt.encode(claims(who, -30), key)),
    "never expiring": lambda key, who: bearer(jwt.encode({"sub": who}, key)),
    "good for a year": lambda key, who: bearer(jwt.encode(claims(who, 365 * 86_400), key)),
    "for nobody": lambda key, _: bearer(jwt.encode(claims(""), key)),
    "signed with another key": lambda key, who: bearer(jwt.encode(claims(who), key[::-1])),
    "unsigned": lambda _, who: bearer(jwt.encode(claims(who), None, "none")),
}


@pytest.mark.parametrize("fault", FAULTY)
def test_without_a_good_key_or_token_nothing_is_read_or_written(service, customer, fault):
    service.client.post("/v1/hidden", json={"customer": customer, "product": "P00001"})
    before, calls = stored(service, customer), own_calls(customer) + shop_calls(customer) + SALES

    refused = statuses(service, calls, FAULTY[fault](service.key, customer))

    assert refused == ({401}, {"status_code", "detail"})
    assert before[0].hidden == {"P00001"} and stored(service, customer) == before


def test_another_customers_token_reads_and_writes_nothing(service, customer, newcomer):
    service.client.post("/v1/hidden", json={"customer": customer, "product": "P00001"})
    before, calls = stored(service, customer), own_calls(customer) + shop_calls(customer)

    assert statuses(service, calls, bearer(service.token(newcomer)))[0] == {403}
    assert stored(service, customer) == before


def test_a_token_is_good_for_its_customers_reads_and_feedback_alone(service, customer):
    token, before = bearer(service.token(customer)), stored(service, customer)

    assert statuses(service, shop_calls(customer), token)[0] == {403}
    assert stored(service, customer) == before
    unnamed = service.anonymous.get("/v1/recommendations", headers=token).json()["recommendations"]
    assert unnamed and unnamed == list(service.listed(customer).values())
    assert statuses(service, own_calls(customer), token)[0] == {200, 204}


def test_sales_counts_need_a_token_unless_the_service_is_public(service, customer, model_folder):
    assert statuses(service, SALES, bearer(service.token(customer)))[0] == {200}
    with serving(model_folder, "--public") as public:
        assert statuses(public, SALES, {})[0] == {200}
        assert statuses(public, own_calls(customer) + shop_calls(customer), {})[0] == {401}


def test_a_shops_own_token_may_have_a_numeric_id_and_a_clock_that_is_a_little_off(service):
    def holder(**changes):
        token = jwt.encode(claims("17") | changes, service.key)
        return load_keys(service.folder).customer_of(token.encode())

    now = int(time.time())
    assert holder(sub=17) == holder(nbf=now + 5, iat=now + 5) == holder(exp=now - 3) == "17"
    assert holder(sub=True) is holder(sub=1.5) is holder(sub=["17"]) is holder(nbf=now + 60) is None


def test_only_ascii_letters_fold_in_a_tokens_address(service):
    service.order("kim's", "kim@example.com", "P00001", date="2025-04-01").raise_for_status()

    def is_known(address):
        answer = service.anonymous.get(
            "/v1/recommendations", headers=bearer(service.token(address))
        )
        return answer.json()["known"]

    assert is_known("KIM@Example.com")
    assert not is_known("\N{KELVIN SIGN}im@example.com")


def test_a_token_runs_out(service, customer):
    made = service.client.post("/v1/tokens", json={"customer": customer, "seconds": 1}).json()
    time.sleep(1)

    assert statuses(service, own_calls(customer), bearer(made["token"]))[0] == {401}


def test_a_shop_can_sign_its_own_tokens(service, customer):
    token = bearer(jwt.encode(claims(customer) | {"iat": int(time.time()) + 5}, service.key))

    assert service.anonymous.get("/v1/recommendations", headers=token).json()["known"]


def test_every_published_route_is_either_known_to_be_open_or_tested_here(service):
    paths = service.anonymous.get("/v1/openapi.json").json()["paths"]
    published = {(method.upper(), path) for path in paths for method in paths[path]}

    assert published - {call[:2] for call in own_calls("1") + shop_calls("1") + SALES} == {
        ("GET", "/ready"),
        ("POST", "/recommend"),
        ("POST", "/v1/webhooks/shopify"),
    }
    assert service.anonymous.post("/shop/token", json={"customer": "1"}).status_code == 404


@pytest.mark.parametrize(
    "origin", [ORIGIN, "https://shop.example.com.example.org", "https://shop-example.com"]
)
def test_only_a_named_origin_may_call_from_a_browser(service, origin):
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    preflight = service.anonymous.options("/v1/hidden", headers={"Origin": origin, **asking})
    refusal = service.anonymous.get("/v1/recommendations", headers={"Origin": origin})

    for answer in (preflight, refusal):
        allowed = answer.headers.get("access-control-allow-origin")
        assert allowed == (ORIGIN if origin == ORIGIN else None)


def test_the_key_is_made_once_and_only_its_owner_can_read_it(tmp_path, monkeypatch):
    monkeypatch.delenv("BUYAGAIN_API_KEY", raising=False)
    keys = load_keys(tmp_path)

    assert load_keys(tmp_path) == keys
    assert [(file.name, stat.S_IMODE(file.stat().st_mode)) for file in tmp_path.iterdir()] == [
        ("api-key", 0o600)
    ]
    assert keys.accepted[0].decode() not in repr(keys)


def test_an_old_key_and_its_tokens_work_while_it_is_still_listed(tmp_path, monkeypatch):
    old, new = "o" * 32, "n" * 32

    def keys(text):
        monkeypatch.setenv("BUYAGAIN_API_KEY", text)
        return load_keys(tmp_path)

    token = keys(old).token_for("ann")[0].encode()
    both = keys(f"{new} {old}")
    assert both.is_key(old.encode()) and both.customer_of(token) == "ann"
    assert keys(new).customer_of(token) is None
    assert keys(new).customer_of(both.token_for("bo")[0].encode()) == "bo"
    for weak in ("", "hunter2"):
        with pytest.raises(UsageError, match="shorter than 32"):
            keys(weak)
