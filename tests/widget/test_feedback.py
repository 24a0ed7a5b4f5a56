"""Learning from feedback, on logs whose truth is known."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import buyagain
from benchmarks.feedback import Shop, Shoppers, simulate
from buyagain import experiments, feedback
from buyagain.days import to_date, to_day
from buyagain.feedback.off_policy import Click, estimate_lift
from buyagain.feedback.policy import Policy, add_activity
from buyagain.state import open_state, widget_log
from buyagain.state.feedback import activity
from buyagain.state.tables import widget_lists
from buyagain.state.widget_log import Action, Interaction, LoggedCard, ServedList
from tests.service.running import serving
from tests.widget.site import log_visit

DAY = to_day("2025-05-01")
PROPENSITIES = np.array([1, 0.6, 0.3, 0.2])


def cards_of(products):
    return [LoggedCard(product, rank, 1.0) for rank, product in enumerate(products)]


def fill_log(state, attraction, customers=300, seed=0):
    """Log ten visits a customer to the same cards, with clicks by attraction and position."""
    random, lists, interactions = np.random.default_rng(seed), [], []
    for view in range(10 * customers):
        where = f"c{view % customers}", DAY - 10 + view // customers, view
        served = ServedList(*where, arm="fitted", mode="again", cards=cards_of(attraction))
        lists.append(served := Policy(own_chance=0.1).arranged(served, catalogue=None))
        for card, propensity in zip(served.cards, PROPENSITIES, strict=True):
            interactions.append(Interaction(*where, Action.IMPRESSION, card.product))
            if random.random() < propensity * attraction[card.product]:
                interactions.append(Interaction(*where, Action.CLICK, card.product))
    widget_log.write(state, lists, interactions)


def learned_order(state, model, products):
    correction = feedback.learn(state, model.ledger, model.catalogue).correction
    return [card.product for card in correction.ordered(cards_of(products), model.catalogue)]


def model_of(purchases):
    rows = [{"customer": c, "product": p, "date": to_date(day)} for c, p, day in purchases]
    return buyagain.fit(pa.Table.from_pylist(rows), model="frequency", due=False)


def test_days_of_passing_over_count_since_the_last_click_or_purchase(state):
    for view, ago in enumerate([0, 1, 2, 2, 5, 9, 56, 57]):
        seen = ["milk", "tea", "jam"]
        log_visit(state, "ann", DAY - ago, view, seen=seen, clicked=["tea"] * (ago == 5))
    experiments.create(state, "test", "fitted", "atd", DAY - 20, days=1)
    log_visit(state, "ann", DAY - 20, 20, "test", seen=["milk"])
    log_visit(state, "bob", DAY - 3, 1, seen=["milk"], clicked=["milk"])
    cards = cards_of(["milk", "tea", "jam", "rice"])
    for card, days_since in zip(cards, [400, 400, 2, 400], strict=True):
        card.days_since = days_since

    add_activity(cards, activity(state, "ann", DAY))

    assert [(card.clicked_days, card.unclicked_days, card.passed_days) for card in cards] == [
        (0, 6, 6),
        (1, 4, 2),
        (0, 5, 1),
        (0, 0, 0),
    ]


def test_a_shuffle_has_its_logged_chance_is_uniform_and_outlasts_a_refresh():
    def shown(view, products="abcd", **more):
        served = ServedList("ann", DAY, view, mode="again", cards=cards_of(products))
        return Policy(own_chance=0.25).arranged(served._replace(**more), catalogue=None)

    def order(served):
        return "".join(card.product for card in served.cards)

    lists = [shown(view) for view in range(4000)]
    shuffled = [served for served in lists if served.shuffled]

    assert {served.shuffle_chance for served in lists} == {0.25}
    assert len(shuffled) == pytest.approx(1000, abs=90)
    assert {order(served) for served in lists if not served.shuffled} == {"abcd"}
    places = np.bincount([order(served).index("a") for served in shuffled])
    assert places == pytest.approx([len(shuffled) / 4] * 4, abs=45)
    for served in shuffled[:20]:
        assert order(shown(served.view, "abd")) == order(served).replace("c", "")
        assert order(shown(served.view, experiment="test")) == "abcd"
        assert order(shown(served.view, mode="discover")) == "abcd"


def test_the_estimate_is_exact_where_clicks_match_their_expectation():
    # Turning (0.1, 0.3) round, at propensities (1, 0.5), gives 0.35 clicks in place of 0.25.
    # These are the clicks of 2,000 page views, by shuffle, position and the model's rank.
    expected = {(True, 0, 0): 10, (True, 1, 0): 5, (True, 0, 1): 30, (True, 1, 1): 15}
    expected |= {(False, 0, 0): 180, (False, 1, 1): 270}
    clicks = []
    for (shuffled, shown, rank), count in expected.items():
        cards = [LoggedCard("", one, 1.0, usual_position=one) for one in (0, 1)]
        cards = cards if shown == rank else cards[::-1]
        served = ServedList("", DAY, 0, cards=cards, shuffle_chance=0.1, shuffled=shuffled)
        clicks += [Click(len(clicks) + n, served, shown, 1 - rank) for n in range(count)]

    estimate = estimate_lift(clicks)

    assert estimate.lift == pytest.approx(0.4, abs=1e-3)
    assert 0 < estimate.low < 0.3 and estimate.high > 0.5
    assert estimate_lift(clicks[31:]) is None


def test_position_bias_is_not_taken_for_a_preference(state):
    # "a" gets the most clicks only because it stands first.
    attraction = {"a": 0.2, "b": 0.1, "c": 0.4, "d": 0.8}
    fill_log(state, attraction)

    order = learned_order(state, model_of([("c1", "a", DAY - 99)]), attraction)

    policy = feedback.load_policy(state)
    assert order == ["d", "c", "a", "b"] and policy.adopted
    true_lift = (0.8 + 0.4 * 0.6 + 0.2 * 0.3 + 0.1 * 0.2) / (0.2 + 0.06 + 0.12 + 0.16) - 1
    assert policy.learned.estimate.low < true_lift < policy.learned.estimate.high


def test_clicks_by_position_alone_adopt_nothing_and_purchases_break_the_tie(tmp_path):
    bought = [(f"c{n}", "c", DAY - 5) for n in range(300)] + [("c1", "a", DAY - 99)]
    model = model_of(bought)
    with open_state(tmp_path) as state:
        fill_log(state, dict.fromkeys("abcd", 0.3))

        assert learned_order(state, model, "abcd")[0] == "c"
        assert not feedback.load_policy(state).adopted
        assert feedback.learn(state, model.ledger, model.catalogue, until=DAY - 10) is None
        assert feedback.load_policy(state).learned is None


def test_fit_learns_from_the_log_and_says_so(shop, model_folder, run, tmp_path):
    pq.write_table(shop.orders(), tmp_path / "orders.parquet")
    with open_state(model_folder) as state:
        fill_log(state, {"a": 0.2, "b": 0.1, "c": 0.4, "d": 0.8})

        options = "--out", model_folder, "--model", "frequency", "--no-due"
        result = run("fit", tmp_path / "orders.parquet", *options)

        assert "The widget now uses it" in result.err
        assert feedback.load_policy(state).adopted


def test_simulated_shoppers_click_more_after_four_weeks(tmp_path):
    run = simulate(Shop(400, 0, "decayed"), Shoppers(appeal=1.2), 0, tmp_path, every=28)

    assert run.adopted and run.covered and run.lift_afterwards > 0.1


def test_from_the_first_clicks_to_a_new_order_in_the_service(shop, model_folder, run):
    def widget(customer, view):
        body = {"customer": customer, "view": view, "k": 4}
        return [c["product"] for c in server.client.post("/v1/widget", json=body).json()["cards"]]

    def orders(customer, views):
        return [widget(customer, view) for view in views]

    def status(*options):
        return json.loads(run("experiment", "feedback", model_folder, "--json", *options).out)

    with serving(model_folder, "--at", to_date(DAY)) as server, open_state(model_folder) as state:
        own = list(server.listed("C000001", k=4))
        assert status("--learn") == {"adopted": False, "shuffle_chance": 0}
        assert orders("C000001", range(40)) == [own] * 40

        for customer in shop.orders()["customer"].unique().to_pylist()[:40]:
            events = [{"action": "click", "product": one} for one in widget(customer, 99)[:1]]
            body = {"customer": customer, "view": 99, "events": events}
            server.client.post("/v1/widget/events", json=body).raise_for_status()
        server.wait_until(lambda: feedback.load_policy(state).shuffle_chance == 0.1)
        assert 30 <= orders("C000001", range(40)).count(own) < 40

        with state.writing() as connection:
            connection.execute(widget_lists.delete())
        fill_log(state, dict(zip(own, [0.2, 0.1, 0.4, 0.8], strict=True)))
        assert status("--learn")["estimate"]["low"] > 0
        assert "The widget now uses it" in run("experiment", "feedback", model_folder).out
        corrected = [own[3], own[2], own[0], own[1]]
        assert orders("C000001", range(40)).count(corrected) >= 30
        assert list(server.listed("C000001", k=4)) == own

        for ago in range(1, 57):
            log_visit(state, "C000001", DAY - ago, 1000 + ago, seen=[own[0]])
        assert widget("C000001", 0)[-1] == own[0]

        assert status("--shuffle", "0")["adopted"] is False
        assert orders("C000001", range(10)) == [own] * 10
        for arm, first in {"feedback": own[3], "fitted": own[0]}.items():
            status("--shuffle", "auto")
            experiments.create(state, arm, arm, arm, DAY)
            assert {order[0] for order in orders("C000001", range(40))} == {first}
            experiments.stop(state, arm, DAY)
