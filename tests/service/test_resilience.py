"""Model swaps, crashes and outages, each with real processes."""

import itertools
import os
import shutil
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import date, timedelta

import httpx
import psutil
import pytest

import buyagain
from buyagain.days import to_date
from tests.service.running import serving

QUERY = {"query_time": "2025-05-01T10:00:00", "transaction_history": []}
KEY = {"BUYAGAIN_API_KEY": "k" * 32}


@contextmanager
def under_load(*asks):
    """Yield the growing list of statuses that threads get, each repeating one request."""
    statuses, done = [], threading.Event()

    def repeat(ask):
        while not done.wait(0.002):
            statuses.append(ask().status_code)

    with ThreadPoolExecutor() as threads:
        running = [threads.submit(repeat, ask) for ask in asks]
        try:
            yield statuses
        finally:
            done.set()
    for thread in running:
        thread.result()


def test_twenty_swaps_under_load_fail_no_request(service, customer):
    model, numbers = buyagain.load(service.folder), itertools.count()

    with under_load(
        lambda: service.anonymous.post("/recommend", json=QUERY, headers={"Connection": "close"}),
        lambda: service.client.get("/v1/recommendations", params={"customer": customer}),
        lambda: service.order(str(next(numbers)), customer, "P00001", date="2025-04-01"),
    ) as statuses:
        for _ in range(20):
            model.save(service.folder)
            service.wait_for_current_version()

    assert len(statuses) > 100 and set(statuses) == {200}
    assert not service.events("model refused")


@pytest.mark.parametrize("damage", ["flipped byte", "missing file", "pointer"])
def test_a_damaged_version_is_refused_and_the_old_one_serves_on(service, customer, damage):
    before, refused = service.listed(customer), len(service.events("model refused"))
    model, pointer = buyagain.load(service.folder), service.folder / "CURRENT"
    broken = service.folder / "versions" / str(int(model.version) + 1)
    shutil.copytree(broken.with_name(model.version), broken)
    if damage == "flipped byte":
        content = bytearray((broken / "ledger.0.arrow").read_bytes())
        content[len(content) // 2] ^= 1
        (broken / "ledger.0.arrow").write_bytes(content)
    elif damage == "missing file":
        next(broken.glob("sums*")).unlink()

    draft = service.folder / "next"
    draft.write_text("?" if damage == "pointer" else broken.name)
    draft.replace(pointer)
    service.wait_until(lambda: len(service.events("model refused")) == refused + 2)

    assert "damaged" in service.events("model refused")[-1]["cause"]
    assert before and all(
        after == before for after in service.on_every_worker(lambda: service.listed(customer))
    )
    assert service.anonymous.get("/ready").json()["model_version"] == model.version
    assert 'buyagain_model_loads_total{outcome="refused"}' in service.client.get("/metrics").text
    model.save(service.folder)
    service.wait_for_current_version()


def test_workers_share_the_models_memory_and_let_old_versions_go(service):
    live = str(service.folder / "versions" / (service.folder / "CURRENT").read_text().strip())

    def mapped(worker):
        maps = psutil.Process(worker["process"]).memory_maps()
        return [one for one in maps if one.path.startswith(str(service.folder / "versions"))]

    for worker in service.events("ready"):
        service.wait_until(lambda: all(one.path.startswith(f"{live}/") for one in mapped(worker)))  # noqa: B023
        assert any(
            "ledger" in one.path and one.shared_clean + one.shared_dirty for one in mapped(worker)
        )
        assert not any(one.anonymous for one in mapped(worker))


def test_a_write_that_waits_for_a_lock_holds_up_no_answer(service, customer):
    with (
        ThreadPoolExecutor(8) as threads,
        closing(sqlite3.connect(service.folder / "state.db")) as other,
    ):
        other.execute("BEGIN IMMEDIATE")
        writes = [threads.submit(service.order, str(n), customer, "P00001") for n in range(8)]
        for answer in service.on_every_worker(
            lambda: service.client.post("/recommend", json=QUERY)
        ):
            assert answer.status_code == 200
        assert all(service.on_every_worker(lambda: service.listed(customer)))
        assert not any(write.done() for write in writes)
        other.rollback()
        assert [write.result().json()["status"] for write in writes] == ["recorded"] * 8


def test_kill_9_during_a_stream_of_orders_loses_none_that_was_acknowledged(model_folder, database):
    acknowledged, numbers = [], itertools.count()
    environment = {"BUYAGAIN_DATABASE": database or ""}

    def stream(server):
        with suppress(httpx.TransportError):
            for number in numbers:
                server.order(
                    f"{number}", f"buyer {number}", "P00001", date="2025-04-20"
                ).raise_for_status()
                acknowledged.append(f"buyer {number}")

    with serving(model_folder, environment=environment) as server, ThreadPoolExecutor() as threads:
        streams = [threads.submit(stream, server) for _ in range(4)]
        server.wait_until(lambda: len(acknowledged) >= 60)
        server.kill()
        for one in streams:
            one.result()

    recovered = buyagain.load(model_folder, database).recommend(acknowledged, frame="arrow")
    assert recovered["customer"].to_pylist() == acknowledged


def test_replicas_share_postgresql_and_outlast_its_outage(
    model_folder, postgres_server, postgres_url, tmp_path
):
    environment = KEY | {"BUYAGAIN_DATABASE": postgres_url}
    with serving(model_folder, environment=environment) as first:
        seller = first.anonymous.post("/recommend", json=QUERY).json()["recommended_products"][0]
        first.client.post("/v1/stock", json={"unavailable": [seller]})
        [best] = first.listed("C000001", k=1)
        with ExitStack() as stack:
            with postgres_server.stopped():
                # A replica on another machine, which starts in the middle of the outage.
                copy = shutil.copytree(model_folder, tmp_path / "copy")
                second = stack.enter_context(serving(copy, environment=environment))
                for server in (first, second):
                    failures = [
                        server.order("1", "C000001", best),
                        server.client.get("/v1/due?customer=C000001"),
                    ]
                    assert [failure.status_code for failure in failures] == [503, 503]
                    assert "again later" in failures[0].json()["detail"]
                    assert len(server.listed(history=[], mode="basket")) == 10
                    assert server.client.get("/v1/bought-together?product=P00001").is_success
                    assert server.anonymous.get("/ready").json()["database_up"] is False
                posted = first.anonymous.post("/recommend", json=QUERY).json()[
                    "recommended_products"
                ]
                assert len(posted) == 30 and seller not in posted

            assert best in second.listed("C000001")
            assert second.order("1", "C000001", best).json() == {"status": "recorded"}
            assert first.order("1", "C000001", best).json() == {"status": "duplicate"}
            browser = {"Authorization": f"Bearer {second.token('C000001')}"}
            answer = first.anonymous.get("/v1/recommendations", headers=browser).json()
            assert answer["at"] == date.today().isoformat()
            assert answer["recommendations"] and best not in [
                row["product"] for row in answer["recommendations"]
            ]
            assert seller not in second.listed(history=[], mode="basket")
            first.wait_until(lambda: first.events("database up"))
            assert postgres_server.password not in first.log() + second.log()


def test_update_a_dying_worker_and_shutdown_lose_nothing(model_folder, run):
    today = to_date(buyagain.load(model_folder).day)
    with serving(model_folder, "--at", today) as server:
        assert server.url.startswith("http://127.0.0.1:")
        assert (
            "access-control-allow-origin"
            not in server.anonymous.get("/ready", headers={"Origin": "https://a.example"}).headers
        )
        assert server.client.post("/v1/webhooks/shopify", json={}).status_code == 401

        # A product that the model does not know yet, which only an update can bring in.
        server.order("1", "ann", "new tea", date=(today - timedelta(1)).isoformat())
        assert server.listed("ann") == {}
        assert run("update", model_folder).code == 0
        server.wait_until(lambda: server.events("model loaded"))
        assert server.listed("ann")["new tea"]["times_bought"] == 1

        os.kill(server.events("ready")[0]["process"], signal.SIGKILL)
        server.wait_until(lambda: len(server.events("ready")) == 2)
        server.wait_until(server.is_ready)

        with (
            ThreadPoolExecutor() as threads,
            closing(sqlite3.connect(model_folder / "state.db")) as other,
        ):
            other.execute("BEGIN IMMEDIATE")
            in_flight = threads.submit(server.order, "2", "ann", "P00001")
            time.sleep(0.5)
            server.process.terminate()
            time.sleep(0.5)
            other.rollback()
            assert in_flight.result().json() == {"status": "recorded"}
        assert server.process.wait() == 0
        assert server.events("stopped")


def test_a_replaced_folder_is_followed_and_no_worker_outlives_its_parent(model_folder, tmp_path):
    fresh = shutil.copytree(model_folder, tmp_path / "fresh")
    with serving(model_folder) as server:
        shutil.rmtree(model_folder)
        assert server.order("1", "ann", "P00001").status_code == 503
        assert server.anonymous.post("/recommend", json=QUERY).status_code == 200
        fresh.rename(model_folder)
        assert server.order("1", "ann", "P00001").json() == {"status": "recorded"}
        assert len(buyagain.load(model_folder).history("ann").products) == 1

        server.process.kill()
        deadline = time.monotonic() + 30
        while server.is_ready():
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_ready_tells_when_writes_fail_and_when_they_work_again(service, newcomer):
    def is_up():
        return service.anonymous.get("/ready").json()["database_up"]

    refusal = "CREATE TRIGGER full BEFORE UPDATE ON counters BEGIN SELECT RAISE(FAIL, 'full'); END"
    with closing(sqlite3.connect(service.folder / "state.db", timeout=30)) as database:
        database.execute(refusal)
        try:
            assert service.order("full", newcomer, "P00001").status_code == 503
            service.wait_until(lambda: not is_up())
        finally:
            database.execute("DROP TRIGGER full")
    service.wait_until(is_up)
