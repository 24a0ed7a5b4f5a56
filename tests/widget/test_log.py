"""What the widget's routes store, and what they refuse to."""

import json
import signal
from contextlib import contextmanager
from datetime import date
from importlib.resources import files

import pytest
import sqlalchemy as sa

import buyagain
from buyagain.days import to_date, to_day
from buyagain.service.context import Context
from buyagain.service.settings import ServiceSettings
from buyagain.service.widget.log import MAX_WAITING_A_CUSTOMER, PATIENCE, WidgetLog
from buyagain.state import DatabaseUnavailableError, open_state, widget_log
from buyagain.state.experiments import tallies
from buyagain.state.tables import widget_events, widget_lists
from buyagain.state.widget_log import Action, Interaction, LoggedCard, ServedList, decode_cards
from tests.service.running import serving
from tests.widget.site import TODAY, log_visit, wait_for_log

DAY = to_day(TODAY)
MILK = ServedList("ann", DAY, 1, cards=[LoggedCard("milk", 0, 0.5)])


def rows(state, table, **where):
    with state.reading() as connection:
        return connection.execute(table.select().filter_by(**where)).all()


def counts(state):
    """Views, impressions, clicks and other clicks, by customer."""
    table = tallies(state, range(DAY - 400, DAY + 2)).drop_columns("first_day")
    return {customer: rest for customer, *rest in (row.values() for row in table.to_pylist())}


@pytest.fixture
def worker(model_folder):
    """Make the buffers of workers on one folder, to be flushed by hand."""
    contexts = []

    def worker(at=DAY):
        contexts.append(
            Context(ServiceSettings(model_folder, at=str(to_date(at))), buyagain.load(model_folder))
        )
        contexts[-1].database_is_up = True
        return WidgetLog(contexts[-1])

    with open_state(model_folder) as worker.state:
        yield worker
    for context in contexts:
        context.close()


def test_positions_and_scores_are_logged_and_only_served_cards_can_be_clicked(site, regular):
    asked = {"customer": regular, "view": 5}
    site.server.client.post("/v1/widget", json=asked | {"k": 3}).raise_for_status()
    best = site.server.listed(regular, k=4)
    events = [{"action": "click", "product": product} for product in ["invented", *best]]
    for view in (4, 5):
        body = asked | {"view": view, "events": events, "experiment": "invented"}
        site.server.client.post("/v1/widget/events", json=body).raise_for_status()

    wait_for_log(site, regular, Action.CLICK, list(best)[:3])
    (stored,) = rows(site.state, widget_lists, customer=regular)
    assert [(card.product, card.score) for card in decode_cards(stored.cards)] == [
        (product, row["score"]) for product, row in best.items()
    ][:3]
    assert {row.experiment for row in rows(site.state, widget_events, customer=regular)} == {""}


def test_one_customers_day_is_bounded_and_both_arms_lose_the_same_views(state):
    cards = [LoggedCard(f"P{rank}", rank, 1.0) for rank in range(200)]
    lists = [ServedList("ann", DAY, view, cards=cards) for view in range(150)]
    lists += [ServedList("without a widget", DAY, view) for view in range(150)]
    seen = [Interaction("ann", DAY, view, Action.IMPRESSION, "P7") for view in range(150)]
    other = [Interaction("ann", DAY, 0, Action.OTHER_CLICK, "é" * 240 + str(n)) for n in range(50)]

    for half in (0, 1):
        widget_log.write(state, lists[half::2], [])
        widget_log.write(state, [], seen + other[half::2])

    assert counts(state) == {"ann": [100, 2400 / 200, 0, 20], "without a widget": [100, 0, 0, 0]}
    assert max(len(row.product) for row in rows(state, widget_events)) == 64
    widget_log.write(state, [ServedList("ann", DAY + 1, 999)], [])
    assert counts(state)["ann"][0] == 101


def test_a_refresh_is_stored_only_if_it_shows_something_new(state):
    tea = MILK._replace(day=DAY + 1, experiment="later", cards=[LoggedCard("tea", 0, 1)])
    clicks = [Interaction("ann", DAY + 1, 1, Action.CLICK, product) for product in ("milk", "tea")]

    widget_log.write(state, [MILK, MILK], [])
    assert widget_log.write(state, [MILK, tea], clicks) == []

    assert [(row.number, row.experiment) for row in rows(state, widget_lists)] == [(0, ""), (1, "")]
    assert counts(state) == {"ann": [1, 0, 2, 0]}


def test_a_click_waits_for_its_list_from_another_worker_but_not_for_ever(worker):
    serving, reporting = worker(), worker()
    serving.add([MILK])
    reporting.add([Interaction("ann", DAY, view, Action.CLICK, "milk") for view in (1, 2)])

    for log in (reporting, serving, *[reporting] * PATIENCE):
        log.flush()
    serving.add([MILK._replace(view=2)])
    for log in (serving, reporting):
        log.flush()

    assert counts(worker.state) == {"ann": [2, 0, 1, 0]}


def test_one_customer_cannot_crowd_others_out_and_an_outage_loses_nothing(worker, monkeypatch):
    @contextmanager
    def down(*_, **__):
        raise DatabaseUnavailableError("down")
        yield

    log = worker()
    log.add([Interaction("bob", DAY, n, Action.CLICK, "x") for n in range(MAX_WAITING_A_CUSTOMER)])
    log.add([MILK._replace(customer="bob")])
    log.add([MILK])
    with monkeypatch.context() as outage, pytest.raises(DatabaseUnavailableError):
        outage.setattr(type(worker.state), "writing", down)
        log.flush()
    log.flush()

    assert counts(worker.state) == {"ann": [1, 0, 0, 0]}


def test_forget_leaves_nothing_even_of_what_was_still_in_a_buffer(worker, model_folder):
    log, who = worker(), "forget-me@example.com"
    log_visit(worker.state, who, DAY - 1, 1, seen=["milk"], clicked=["milk"])
    log.add([MILK._replace(customer=who, view=2), Interaction(who, DAY, 3, Action.OTHER_CLICK, "")])

    buyagain.load(model_folder).forget(who)
    log.flush()

    files = [path for path in model_folder.rglob("*") if path.is_file()]
    assert not [path for path in files if who.encode() in path.read_bytes()]


def test_pruning_follows_the_calendar_and_not_a_later_model_or_day(worker):
    today = to_day(date.today())
    for view, day in enumerate([DAY - 300, DAY - 200, today - 92, today - 91]):
        log_visit(worker.state, "ann", day, view, seen=["milk"])

    def days_kept(at):
        worker(at).prune()
        kept = [{row.day for row in rows(worker.state, t)} for t in (widget_lists, widget_events)]
        assert kept[0] == kept[1]
        return sorted(kept[0])

    # The model's own day is DAY.
    assert days_kept(at=DAY - 150) == [DAY - 200, today - 92, today - 91]
    assert days_kept(at=today + 1000) == [today - 91]


def test_a_clean_shutdown_writes_all_that_was_acknowledged(model_folder):
    with serving(model_folder, "--at", TODAY) as server, open_state(model_folder) as state:
        # While this holds the lock, nothing can be written, and no shopper may wait for that.
        with state.writing() as connection:
            for view in range(20):
                asked = {"customer": "C000001", "view": view}
                card = server.client.post("/v1/widget", json=asked).json()["cards"][0]
                events = [{"action": "click", "product": card["product"]}]
                server.client.post("/v1/widget/events", json=asked | {"events": events})
            assert not connection.scalar(sa.select(sa.func.count()).select_from(widget_events))
            server.client.close()
            server.process.send_signal(signal.SIGTERM)
        server.process.wait(30)

        assert counts(state) == {"C000001": [20, 0, 20, 0]}


@pytest.mark.parametrize(
    ("path", "more"),
    [("/v1/widget", {}), ("/v1/widget/events", {"events": [{"action": "other_click"}]})],
)
def test_a_token_reads_and_logs_for_its_own_customer_alone(site, regular, path, more):
    body = {"view": 1, "customer": regular, **more}
    another = {"Authorization": f"Bearer {site.server.token('C000002')}"}

    assert site.server.anonymous.post(path, json=body).status_code == 401
    assert site.server.anonymous.post(path, json=body, headers=another).status_code == 403
    site.server.client.post("/v1/widget", json={"view": 2, "customer": regular})
    wait_for_log(site, regular, Action.VIEW, [""])
    assert [row.view for row in rows(site.state, widget_events, customer=regular)] == [2]


def test_every_language_has_every_text():
    texts = json.loads((files("buyagain.service.widget") / "texts.json").read_text("utf-8"))

    assert all(
        own.keys() == texts["en"].keys() and "{when}" in own["last"] for own in texts.values()
    )
