from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import buyagain
from buyagain import experiments
from buyagain.days import to_date
from buyagain.experiments import Duration, Experiment
from buyagain.experiments.schedule import is_treated
from buyagain.ledger.records import Kind
from buyagain.recommender.answering.lookup import CustomerLookup
from buyagain.state import Event, Line, erasures, open_state
from buyagain.state.experiments import tallies
from buyagain.state.tables import widget_events
from buyagain.state.widget_log import Action, prune
from tests import live
from tests.widget.site import log_visit

FIRST, LAST, AFTER = 20_000, 20_013, 20_014
TEST = Experiment("test", "atd", "mpg", 0.5, "click-through", "salt", FIRST, LAST)
EVERYONE = [f"c{number}" for number in range(600)]
CONTROL = [one for one in EVERYONE if not is_treated(TEST, one)]
TREATED = [one for one in EVERYONE if is_treated(TEST, one)]


@pytest.fixture
def local(tmp_path):
    with open_state(tmp_path) as state:
        yield state


def log(state, customers, kind=Action.VIEW, day=FIRST, experiment="test"):
    shared = {"experiment": experiment, "view": day, "kind": kind, "product": "", "day": day}
    with state.writing() as connection:
        connection.execute(widget_events.insert(), [shared | {"customer": c} for c in customers])


def shards(state, *orders):
    """The ledger of (customer, day, amount, order id) rows, with the state's live events."""
    customers, days, amounts, ids = zip(*orders, strict=True)
    table = pa.table(
        {
            "customer": customers,
            "product": ["milk"] * len(ids),
            "date": list(map(to_date, days)),
            "amount": pa.array(amounts, pa.float64()),
            "order": ids,
        }
    )
    return CustomerLookup(buyagain.fit(table, model="frequency").contents, state).shards()


def test_clicks_count_once_and_by_arm(state):
    ann, bob = CONTROL[0], TREATED[0]
    for _ in range(2):
        log_visit(state, ann, FIRST, 1, "test", seen=["milk", "tea"], clicked=["milk"])
    for view in (2, 3, 4):
        log_visit(state, ann, FIRST, view, "test")
    log_visit(state, bob, FIRST, 1, "test", seen=["milk"], other=["jam"])
    log(state, [CONTROL[1]], Action.CLICK)  # without a view
    log_visit(state, bob, FIRST - 1, 2, clicked=["milk"])

    results = experiments.results(state, [], TEST, AFTER)

    assert (results.control.customers, results.control.views, results.control.clicks) == (1, 4, 1)
    page, card = results.lifts["click-through"], results.lifts["card click-through"]
    assert (page.control, page.treatment, page.lift) == (0.25, 1.0, 3.0)
    assert (card.control, card.treatment) == (0.5, 0.0)


def test_orders_count_once_from_the_first_visit_to_the_last_day_net_of_refunds(local):
    ann, idle, bob, absent = CONTROL[0], CONTROL[1], TREATED[0], TREATED[1]
    log(local, [ann, idle, bob], day=FIRST + 2)
    exported = [
        (ann, FIRST + 1, 1000, "before the visit"),
        (ann, FIRST + 2, 10, "exported only"),
        (ann, FIRST + 5, 20, "exported and live"),
        (bob, FIRST + 3, 1000, "refunded"),
        (absent, FIRST + 5, 1000, "never saw the page"),
    ]
    live.record(
        local,
        [
            Event(ann, "exported and live", FIRST + 5, [Line("milk", 1, 20)]),
            Event(bob, "refund", FIRST + 6, kind=Kind.RETURN, refers_to="refunded"),
            Event(bob, "live only", LAST, [Line("milk", 1, 45)]),
            Event(bob, "too late", AFTER, [Line("milk", 1, 1000)]),
        ],
    )

    lifts = experiments.results(local, shards(local, *exported), TEST, AFTER).lifts

    assert (lifts["orders"].control, lifts["orders"].treatment) == (1.0, 1.0)
    assert (lifts["revenue"].control, lifts["revenue"].treatment) == (15.0, 45.0)


@pytest.mark.parametrize(
    ("steps", "verdict", "words"),
    [
        ((8, 2), "treatment", "The treatment, mpg, is better"),
        ((2, 8), "control", "The control, atd, is better"),
        ((3, 3), "unclear", "Neither arm"),
        ((60, 20), None, "only 2"),
    ],
)
def test_the_verdict_follows_the_goal(local, steps, verdict, words):
    log(local, EVERYONE)
    log(local, CONTROL[:: steps[0]] + TREATED[:: steps[1]], Action.CLICK)

    results = experiments.results(local, [], TEST, AFTER)

    assert results.verdict == verdict
    assert words in results.summary


@pytest.mark.parametrize(
    ("experiment", "today", "words"),
    [
        (TEST, LAST, "early look. Come back on 2024-10-18"),
        (replace(TEST, stopped=True), AFTER, "stopped early"),
        (replace(TEST, control="none"), AFTER, "no clicks on its other recommendations"),
        (replace(TEST, goal="orders"), AFTER, "no order is known from 2024-10-10 on"),
        (replace(TEST, goal="revenue"), AFTER, "no amounts"),
    ],
)
def test_a_clear_lead_is_no_verdict_while_the_test_is_unsound(local, experiment, today, words):
    log(local, EVERYONE)
    log(local, CONTROL[::8] + TREATED[::2], Action.CLICK)
    ledger = shards(local, *((one, FIRST + 5, None, one) for one in CONTROL[::8] + TREATED[::2]))

    results = experiments.results(local, ledger, experiment, today)

    assert results.lifts["click-through"].p_value < 0.001
    assert results.lifts["orders"].p_value < 0.001
    assert results.verdict is None
    assert words in results.summary


def test_an_arm_that_lost_visitors_fails_the_sample_ratio_check(local):
    log(local, CONTROL[:150] + TREATED)
    log(local, CONTROL[:150:8] + TREATED[::2], Action.CLICK)

    results = experiments.results(local, [], TEST, AFTER)

    assert results.sample_ratio_p_value < 1e-6
    assert results.verdict is None
    assert "not 50%" in results.summary


def test_a_forgotten_customer_leaves_the_report_and_is_not_logged_again(state):
    log(state, ["ann", "bob"])

    erasures.forget(state, ["ann"])
    log_visit(state, "ann", FIRST, 7, "test")

    assert tallies(state, "test")["customer"].to_pylist() == ["bob"]


def test_pruning_spares_experiments_and_recent_weeks(state):
    log(state, ["in a test"])
    log(state, ["old"], experiment="")
    log(state, ["recent"], day=FIRST + 50, experiment="")

    prune(state, FIRST + 100)

    kept = tallies(state, range(FIRST, FIRST + 100))["customer"].to_pylist()
    assert sorted(kept) == ["in a test", "recent"]


def test_the_length_needed_matches_the_textbook_for_one_visit_each(local):
    # 600 new visitors a week, of whom 20% click. Finding +50% takes (2.80 / 0.5)² × 4 × 2 × 3.25
    # = 816 of them: two weeks. Finding +10% takes 13,900: 24 weeks, beyond the record.
    for week in range(3):
        visitors = [f"{one}-{week}" for one in EVERYONE]
        log(local, visitors, day=FIRST + 7 * week, experiment="")
        log(local, visitors[::5], Action.CLICK, day=FIRST + 7 * week, experiment="")

    def needed(lift):
        return experiments.durations(local, [], FIRST, FIRST + 21, lift)

    assert needed(0.5)["click-through"] == Duration(14)
    assert needed(0.1)["click-through"] == Duration(24 * 7, at_least=True)
    assert needed(0.5)["revenue"] == Duration(None)


def test_uneven_spending_makes_revenue_take_longer_than_orders(local):
    random = np.random.default_rng(0)
    orders = [
        (one, FIRST + day, random.lognormal(3, 1.5), f"{one}-{day}")
        for one in EVERYONE
        for day in np.flatnonzero(random.random(84) < 0.15)
    ]

    found = experiments.durations(local, shards(local, *orders), FIRST + 84, FIRST + 84, 0.15)

    # Orders in d days are binomial, so 600 customers suffice once 1,620 × 0.85 / (0.15 d) < 600.
    assert found["orders"] == Duration(21)
    assert found["revenue"].days > 84
