"""The API page and its OpenAPI document."""

import json

import pyarrow as pa
import pytest
from playwright.sync_api import expect

import buyagain
from buyagain.service.routes.api_texts import FIELDS, examples


@pytest.fixture
def document(service):
    return service.anonymous.get("/v1/openapi.json").json()


def operations(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            yield method, path, operation


def test_every_example_works_as_it_stands(service, document):
    statuses = {}
    for method, path, operation in operations(document):
        query = {p["name"]: p["example"] for p in operation.get("parameters", ()) if "example" in p}
        content = operation.get("requestBody", {}).get("content")
        body = content and content["application/json"]["example"]
        if "/webhooks/" not in path:
            answer = service.client.request(method, path, params=query, json=body)
            statuses[method, path] = answer.status_code

    assert len(statuses) >= 19
    assert set(statuses.values()) == {200, 204}, statuses


def test_examples_come_from_the_model_but_tell_nothing_of_its_customers_or_sales():
    orders = {
        "customer": ["ann@example.com"] * 4,
        "product": ["a retired", "b seldom sold", "c bestseller", "c bestseller"],
        "date": ["2024-01-01", "2024-01-01", "2024-01-01", "2024-02-01"],
    }
    products = pa.table({"product": orders["product"][:3], "available": [False, True, True]})
    model = buyagain.fit(pa.table(orders), products=products, model="frequency", modes=["basket"])

    bodies, values = examples(model)

    assert values == {"customer": "example-customer", "product": "b seldom sold", "mode": "basket"}
    assert bodies["/v1/orders"]["date"] == "2024-02-01"
    assert not [word for word in ("ann@", "retired", "bestseller") if word in json.dumps(bodies)]


def test_fields_are_explained_wherever_they_stand(document):
    schemas = document["components"]["schemas"]
    fields = [pair for schema in schemas.values() for pair in schema["properties"].items()]
    for *_, operation in operations(document):
        fields += [(one["name"], one) for one in operation.get("parameters", ())]

    assert {"mode", "at", "evidence", "runs_out", "durable"} <= FIELDS.keys() <= dict(fields).keys()
    assert all("description" in field for name, field in fields if name in FIELDS)
    assert schemas["Consent"]["properties"]["at"]["description"] != FIELDS["at"]


def test_the_page_opens_with_a_slash_says_where_the_key_is_and_runs_an_example(service, page):
    page.goto(f"{service.url}/v1/docs/")
    expect(page.locator(".info")).to_contain_text("api-key")
    page.get_by_role("button", name="Authorize").first.click()
    page.get_by_label("auth-bearer-value").first.fill(service.key)
    page.get_by_role("button", name="Apply credentials").first.click()
    page.get_by_role("button", name="Close").first.click()

    page.get_by_text("Bought together", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response(lambda answer: "bought-together" in answer.url) as answer:
        page.get_by_role("button", name="Execute").click()

    assert answer.value.json()["partners"]
