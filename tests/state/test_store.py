from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import pytest

from buyagain.days import to_day
from buyagain.errors import UsageError
from buyagain.ledger.records import Kind
from buyagain.state import DatabaseUnavailableError, Event, Line, Stock, open_state
from buyagain.state.facts import lines_of, people_of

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

    assert state.record([order(), order()]) == ["recorded", "duplicate"]
    assert other_worker.record([order()]) == ["duplicate"]

    (line,) = lines_of(other_worker.customer("ann").events).to_pylist()
    assert (line["order"], line["product"], line["amount"]) == ("1001", "tea", 4.5)
    assert line["date"] == line["seen"] == date(2025, 3, 1)
    assert other_worker.customer("bob").events == []


def test_racing_writers_store_each_order_once(state, other_worker):
    def send(number):
        return (state, other_worker)[number % 2].record([order(str(number // 4))])[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(send, range(40))).count("recorded") == 10
    assert len({number for batch in state.events() for number, _ in batch}) == 10


def test_a_late_copy_does_not_replace_a_newer(state):
    state.record([order(quantity=1.0, updated_at=at(9)), order(quantity=3.0, updated_at=at(11))])

    assert state.record([order(quantity=2.0, updated_at=at(10))]) == ["duplicate"]
    (stored,) = state.customer("ann").events
    assert (stored.lines[0].quantity, stored.seen) == (3, DAY + 1)
    [[(sequence, _)]] = state.events()
    assert state.customer("ann", after=sequence - 1).events == [stored]
    assert state.customer("ann", after=sequence).events == []


def test_a_retry_does_not_undo_a_cancellation_and_a_refund_may_share_an_orders_id(state):
    refund = Event("ann", "1001", DAY, kind=Kind.RETURN, refers_to="1000")
    outcomes = state.record([order(), order(kind=Kind.VOID), order(), refund])

    assert outcomes == ["recorded", "recorded", "duplicate", "recorded"]
    assert {event.kind for event in state.customer("ann").events} == {Kind.VOID, Kind.RETURN}


def test_an_id_that_a_database_cannot_hold_is_refused_with_its_whole_batch(state):
    for bad in ("", "a\0b", "\ud800", "é" * 501):
        with pytest.raises(UsageError, match="cannot be stored"):
            state.record([order(), order(customer=bad)])
        assert state.customer(bad).events == []
    assert list(state.events()) == []

    awkward = "x'); DROP TABLE events; -- %s :name"
    state.record([order(awkward, awkward)])
    assert state.customer(awkward).events[0].id == awkward


def test_stock_and_hidden_products_reach_other_workers(state, other_worker):
    assert other_worker.stock() == Stock()
    state.set_stock({"tea": False, "jam": False})
    state.set_stock({"jam": True})
    for product in ("tea", "tea", "jam"):
        state.hide("ann", product)
    state.hide("ann", "jam", hidden=False)

    ann = other_worker.customer("ann")
    assert ann.hidden == {"tea"}
    assert other_worker.hidden() == {"ann": {"tea"}}
    assert other_worker.stock(ann.revision) == Stock({"tea"}, {"jam"})
    assert other_worker.stock() is other_worker.stock()
    assert other_worker.secret("tokens") == state.secret("tokens") != state.secret("other")


def test_nothing_more_is_stored_about_a_forgotten_customer(state):
    state.record([order(), order(customer="bob")])
    state.hide("ann", "tea")

    assert state.forget(["ann", "nobody"]) == {"ann"}
    assert state.record([order("1002")]) == ["forgotten"]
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
    (ann,) = people_of(events).to_pylist()
    assert (ann["email"], ann["consent"], ann["as_of"]) == (
        "ann@example.com",
        False,
        date(2025, 3, 2),
    )


def test_an_outage_fails_clearly_and_heals(tmp_path, postgres_server, postgres_url):
    with open_state(tmp_path, postgres_url) as state, open_state(tmp_path, postgres_url) as idle:
        state.record([order()])
        assert state.customer("ann") == idle.customer("ann")

        with postgres_server.stopped():
            for call in (lambda: state.customer("ann"), lambda: state.record([order("2")])):
                with pytest.raises(DatabaseUnavailableError, match="Cannot use the live") as raised:
                    call()
                assert postgres_server.password not in str(raised.value)

        assert state.record([order("2")]) == ["recorded"]
        assert len(state.customer("ann").events) == len(idle.customer("ann").events) == 2
