import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from urllib.parse import quote

import pytest
from filelock import FileLock

from buyagain.days import to_day
from buyagain.errors import UsageError
from buyagain.ledger.people import merge_people
from buyagain.ledger.records import PEOPLE, Kind
from buyagain.state import DatabaseUnavailableError, Event, Line, erasures, events, open_state
from buyagain.state.facts import lines_of, people_of
from tests.live import record

DAY = to_day("2025-03-01")


def order(id="1001", customer="ann", quantity=1.0, day=DAY, **fields):
    return Event(customer, id, day, [Line("tea", quantity, 4.5)], **fields)


def at(hour):
    return datetime(2025, 3, 2, hour, tzinfo=UTC)


@pytest.fixture
def state(tmp_path, database):
    with open_state(tmp_path, database) as state:
        yield state


@pytest.fixture
def other_worker(state, tmp_path, database):
    with open_state(tmp_path, database) as other:
        yield other


def test_an_order_counts_once_and_another_worker_sees_it_at_once(state, other_worker):
    assert other_worker.customer("ann").events == []

    assert record(state, [order(), order()]) == ["recorded", "duplicate"]
    assert record(other_worker, [order()]) == ["duplicate"]

    (line,) = lines_of(other_worker.customer("ann").events).to_pylist()
    assert (line["order"], line["product"], line["amount"]) == ("1001", "tea", 4.5)
    assert line["date"] == date(2025, 3, 1)
    assert other_worker.customer("bob").events == []


def test_racing_writers_store_each_order_once(state, other_worker):
    def send(number):
        return record((state, other_worker)[number % 2], [order(str(number // 4))])[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(send, range(40))).count("recorded") == 10
    assert len({number for batch in events.since(state) for number, _ in batch}) == 10


def test_a_late_copy_does_not_replace_a_newer(state):
    record(state, [order(quantity=1.0, updated_at=at(9)), order(quantity=3.0, updated_at=at(11))])

    assert record(state, [order(quantity=2.0, updated_at=at(10))]) == ["duplicate"]
    _, stored = state.customer("ann").events
    assert (stored.lines[0].quantity, stored.seen) == (3, DAY + 1)
    [[_, (sequence, _)]] = events.since(state)
    assert state.customer("ann", after=sequence - 1).events == [stored]
    assert state.customer("ann", after=sequence).events == []


def test_a_retry_does_not_undo_a_cancellation_and_a_refund_may_share_an_orders_id(state):
    refund = Event("ann", "1001", DAY, kind=Kind.RETURN, refers_to="1000")
    outcomes = record(state, [order(), order(kind=Kind.VOID), order(), refund])

    assert outcomes == ["recorded", "recorded", "duplicate", "recorded"]
    assert {event.kind for event in state.customer("ann").events} == set(Kind) - {Kind.UNPAID}


def test_an_id_that_a_database_cannot_hold_is_refused_with_its_whole_batch(state):
    for bad in ("", "a\0b", "\ud800", "é" * 501):
        with pytest.raises(UsageError, match="cannot be stored"):
            record(state, [order(), order(customer=bad)])
        assert state.customer(bad).events == []
    assert list(events.since(state)) == []

    awkward = "x'); DROP TABLE events; -- %s :name"
    record(state, [order(awkward, awkward)])
    assert state.customer(awkward).events[0].id == awkward


def test_stock_and_hidden_products_reach_other_workers(state, other_worker):
    assert other_worker.out_of_stock() == set()
    state.set_stock({"tea": False, "jam": False})
    state.set_stock({"jam": True})
    for product in ("tea", "tea", "jam"):
        state.hide("ann", product)
    state.hide("ann", "jam", hidden=False)

    ann = other_worker.customer("ann")
    assert ann.hidden == {"tea"}
    assert other_worker.hidden() == {"ann": {"tea"}}
    assert other_worker.out_of_stock(ann.revision) == {"tea"}
    assert other_worker.out_of_stock() is other_worker.out_of_stock()
    assert other_worker.secret("tokens") == state.secret("tokens") != state.secret("other")


def test_nothing_more_is_stored_about_a_forgotten_customer(state):
    record(state, [order(), order("1000", "bob")])
    state.hide("ann", "tea")

    assert erasures.stored_among(state, ["ann", "nobody"]) == {"ann"}
    erasures.forget(state, ["ann", "nobody"])
    assert record(state, [order("1002")]) == ["forgotten"]
    state.hide("ann", "jam")

    assert state.customer("ann")[:3] == ([], set(), True)
    assert len(state.customer("bob").events) == 1
    assert not state.customer("bob").forgotten


def test_the_latest_order_that_states_consent_decides_it():
    events = [
        order("2", day=DAY + 1, consent=False),
        order("1", email="ann@example.com", consent=True),
        order("3", day=DAY + 2),
    ]
    (ann,) = merge_people(PEOPLE.empty_table(), people_of(events)).to_pylist()
    assert (ann["email"], ann["consent"], ann["as_of"]) == (
        "ann@example.com",
        False,
        date(2025, 3, 2),
    )


def test_an_outage_fails_clearly_and_heals(tmp_path, postgres_server, postgres_url):
    with open_state(tmp_path, postgres_url) as state, open_state(tmp_path, postgres_url) as idle:
        record(state, [order()])
        assert state.customer("ann") == idle.customer("ann")

        with postgres_server.stopped():
            for call in (lambda: state.customer("ann"), lambda: record(state, [order("2")])):
                with pytest.raises(DatabaseUnavailableError, match="Cannot use the live") as raised:
                    call()
                assert postgres_server.password not in str(raised.value)

        assert record(state, [order("2")]) == ["recorded"]
        assert len(state.customer("ann").events) == len(idle.customer("ann").events) == 2


def test_postgresql_commits_durably_and_keeps_a_lock_whatever_its_defaults(tmp_path, postgres_url):
    lax = "-c synchronous_commit=off -c idle_in_transaction_session_timeout=100"
    with open_state(tmp_path, f"{postgres_url}?options={quote(lax)}") as state:
        with state.writing() as connection:
            assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"
        with state.database.exclusive("remind"), state.reading() as other:
            time.sleep(0.3)
            assert (
                other.exec_driver_sql(
                    "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"
                ).scalar()
                == 1
            )


def test_no_process_writes_to_sqlite_while_another_commits_or_checkpoints(tmp_path, monkeypatch):
    with open_state(tmp_path) as state, FileLock(tmp_path / "state-writer.lock"):
        monkeypatch.setattr("buyagain.state.database.WAIT_SECONDS", 0.05)
        for work in (state.check_writable, state.database.scrub):
            with pytest.raises(DatabaseUnavailableError, match="lock"):
                work()


def test_a_customer_can_hide_only_so_many_products(state, monkeypatch):
    monkeypatch.setattr("buyagain.state.store.MAX_HIDDEN", 1)
    state.hide("ann", "tea")

    with pytest.raises(UsageError, match="can hide 1 products"):
        state.hide("ann", "jam")
    assert state.customer("ann").hidden == {"tea"}
