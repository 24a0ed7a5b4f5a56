"""The OpenAPI document, its page, the metrics and the log."""

import json
import logging
import subprocess
import sys
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from buyagain.service.logs import JsonLines
from tests.service.running import serving


def samples(service):
    families = text_string_to_metric_families(service.client.get("/v1/metrics").text)
    return {
        (one.name, *sorted(one.labels.values())): one.value
        for family in families
        for one in family.samples
    }


def test_metrics_add_up_over_workers(service):
    counted, before = ("buyagain_requests_total", "200", "GET /ready"), samples(service)

    asked = len(service.on_every_worker(lambda: service.client.get("/ready")))

    service.wait_until(lambda: samples(service)[counted] == before[counted] + asked)
    midnight = time.mktime(service.today.timetuple())
    age = samples(service)["buyagain_model_age_seconds",]
    assert age == pytest.approx(time.time() - midnight, abs=15 * 3600)
    assert before["buyagain_database_up",] == 1


def test_neither_log_nor_metrics_hold_an_id_a_key_or_a_token(service, customer, newcomer):
    token = service.token(customer)
    service.order("1", newcomer, "P00001")
    service.order("1", newcomer, "P00001", date=newcomer)
    service.anonymous.get(
        "/v1/due", params={"customer": customer}, headers={"Authorization": f"Bearer {token}"}
    )
    service.client.get(f"/v1/customers/{customer}")
    service.client.get(f"/v1/docs/{customer}")

    public = service.client.get("/metrics").text + service.log()

    assert '"route":"GET /v1/due"' in public
    for private in (customer, "zoë", "example.com", token, service.key):
        assert private not in public
    assert all(json.loads(line)["event"] for line in service.log().splitlines())


def test_a_logged_exception_gives_its_place_and_not_its_text():
    customer = "@".join(["ann", "example.com"])
    with pytest.raises(KeyError) as raised:
        {}[customer]
    record = logging.makeLogRecord(
        {"msg": "failed", "exc_info": (raised.type, raised.value, raised.tb)}
    )

    line = JsonLines().format(record)

    assert json.loads(line)["error"] == "KeyError" and "test_observing.py" in line
    assert customer not in line


def test_the_docs_page_works_offline(service, browser):
    with browser.new_page() as page:
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(f"{service.url}/v1/docs")
        page.get_by_text("Can it answer?").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        page.locator(".live-responses-table").get_by_text("newest_order").wait_for()

    assert f"{service.url}/ready" in fetched
    assert all(url.startswith(service.url) for url in fetched)


def test_schemathesis_finds_no_server_error(model_folder, tmp_path):
    """On a service of its own, as it reports orders and forgets customers at random."""
    with serving(model_folder) as server:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/v1/openapi.json"]
        command += ["--header", f"Authorization: Bearer {server.key}", "--seed", "1"]
        command += ["--checks", "not_a_server_error,response_schema_conformance"]
        command += ["--phases", "examples,fuzzing", "--max-examples", "20", "--no-color"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

        assert result.returncode == 0, result.stdout + server.log()
        assert samples(server)["buyagain_events_total", "recorded", "sale"] > 0
        assert not server.events("request failed")
