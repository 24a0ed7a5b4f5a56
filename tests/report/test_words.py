"""What the report says, against figures worked by hand."""

import math
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect
from scipy import stats

import buyagain
from buyagain.evaluation.due import Band, DueEvaluation
from buyagain.report import calibration
from buyagain.report.models import by_rank
from buyagain.report.products import Cycle
from tests.browser import HOSTILE
from tests.scores import evaluation_of, reminders_of
from tests.shops import on, orders_of

# Days 21 to 27 are tested. Ann's list has two products and Bob's one, and all three are bought.
SHORT_LISTS = {("ann", "tea"): [0, 10, 22], ("ann", "milk"): [0, 22], ("bob", "tea"): [3, 27]}


def backtest(purchases, **options):
    return buyagain.evaluate(orders_of(purchases), **{"models": "decayed", "folds": 1} | options)


def regulars(customers):
    return {(f"c{n}", "tea"): [n % 7, 21 + n % 7] for n in range(customers)}


def test_empty_places_are_not_misses_and_a_handful_is_counted(opened):
    found = backtest(SHORT_LISTS)
    page = opened(found)

    expect(page.locator(".lead")).to_contain_text("They bought 2 of 2 first suggestions")
    expect(page.locator(".lead")).to_contain_text("With up to three a list, they bought 3 of 3.")
    assert not re.search(r"in 100|\d%", page.locator(".lead").inner_text())
    assert found.metrics["decayed"]["precision@3"] == pytest.approx(0.5)
    assert {dot.y for dot in by_rank(found, "precision").dots} == {1}


def test_the_newest_orders_count_though_their_week_had_nobody_to_test(opened):
    newcomers = {("cy", "tea"): [40], ("cy", "mug"): [41]}

    page = opened(backtest(SHORT_LISTS | newcomers, folds=4))

    expect(page.locator(".eyebrow")).to_have_text(
        f"Shop report · 7 orders from 3 customers · 3 products · {on(0)} to {on(41)}"
    )
    expect(page.locator("#products tr", has_text="tea")).to_contain_text("2 of 3")
    expect(page.locator("#products tr", has_text="mug")).to_contain_text("0 of 1")


@pytest.mark.parametrize(
    "scores",
    [
        {"gains": {"auto": 0.1, "mpg": 0.101}},
        {"gains": {"auto": 0.1, "mpg": 0.2}},
        {"gains": {"auto": -0.0224}},
        {"gains": {"auto": 0}, "pick": "frequency", "noise": 0},
    ],
)
def test_the_page_gives_the_terminals_verdict(opened, scores):
    found, made_up = backtest(regulars(40)), evaluation_of(customers=40, **scores)
    fold, real = found.folds[0], found.folds[0].values["frequency"]
    fold.values = {name: real | own for name, own in made_up.folds[0].values.items()}
    fold.chosen = made_up.folds[0].chosen
    found.fitted = dict.fromkeys(fold.values, found.fitted["frequency"])

    page = opened(found)

    title, _, reasons = found.verdict().partition("”. ")
    expect(page.locator("h1")).to_have_text(f"{title}”")
    expect(page.locator("header")).to_contain_text(reasons)
    expect(page.locator("#models .advised th")).to_contain_text(found.to_dict()["advised"])
    assert "+0.0%" not in page.locator("#models").inner_text()


@pytest.mark.parametrize(
    ("theirs", "headline"),
    [(0.4, "buyagain’s reminders reach more"), (0.6, "A simple rule reaches more")],
)
def test_reminders_are_the_headline_where_lists_are_short(opened, theirs, headline):
    found = backtest(regulars(40))
    found.reminders = reminders_of(0.5, theirs)

    page = opened(found)

    expect(page.locator("h1")).to_contain_text(headline)
    assert page.locator("h1").inner_text() in found.verdict()
    expect(page.locator(".lead")).to_contain_text("50.0% of 1,000 reorders")
    expect(page.locator("#reminders tbody tr").last.locator("td")).to_have_text(
        [f"{theirs:.1%}", "20.0%", "75.0%1,200"]
    )
    expect(page.locator("#reminders .advised")).to_contain_text(f"{max(theirs, 0.5):.1%}")
    expect(page.locator("#models")).to_contain_text("Lists are too short")


def test_the_present_system_is_shown_but_never_advised(opened):
    lists = pa.table({"customer": ["c0", "c1"], "product": ["tea", HOSTILE]})
    found = backtest(regulars(40), against=lists)

    page = opened(found)

    expect(page.locator("#against")).to_contain_text("frequency beat the present system")
    assert found.against.notes
    for note in found.against.notes:
        expect(page.locator("#against")).to_contain_text(note)
    expect(page.locator("#models tbody tr").last).to_contain_text("Your present system’s lists")
    expect(page.locator("#models .bar").last).to_have_text(f"{1 / 40:.3f}")
    expect(page.locator("#lengths .legend")).to_contain_text("present")


def bands_of(*counts):
    """Each is a band's mean chance, its predictions, and the reorders that came."""
    return [Band(p - 0.05, p + 0.05, p, came / pairs, pairs, ratio=1) for p, pairs, came in counts]


@pytest.mark.parametrize(
    ("counts", "answer"),
    [
        ([(0.05, 1000, 52), (0.85, 100, 83)], "Yes."),
        ([(0.05, 1000, 52), (0.85, 3, 2)], "Yes, where there were enough predictions to check."),
        ([(0.05, 20, 1), (0.85, 3, 2)], "It is too early to say."),
        ([(0.05, 1000, 52), (0.85, 19, 0)], "Only in part. Chances of 80–90% were too high."),
        ([(0.05, 1000, 90), (0.15, 100, 30)], "No. Chances of 0–20% were too low."),
    ],
)
def test_calibration_answers_its_question(counts, answer):
    assert calibration.answer([calibration.checked(band) for band in bands_of(*counts)]) == answer


def test_calibration_shows_the_bands_that_it_cannot_vouch_for(opened):
    found, losses = backtest(SHORT_LISTS), {"due": 0.3, "bgnbd": 0.2}
    methods = {name: {"log_loss_28": loss} for name, loss in losses.items()}
    found.due = DueEvaluation([], methods, bands_of((0.05, 1000, 52), (0.85, 3, 2)))

    section = opened(found).locator("#calibration")

    expect(section).to_contain_text("1,003 such chances added up to 53 reorders, and 54 came")
    expect(section).to_contain_text("too few to judge hold 3 of the chances")
    expect(section.locator("tbody td:last-child")).to_have_text(["about right", "too few"])
    expect(section).to_contain_text("bgnbd gave better probabilities")


@pytest.mark.parametrize("mode", ["again", "basket"])
def test_a_tiny_shop_is_told_that_it_is_too_early(run, tmp_path, page, mode):
    orders, path = tmp_path / "orders.parquet", tmp_path / "report.html"
    pq.write_table(buyagain.simulate(customers=8, products=10, days=60, seed=2).orders(), orders)

    result = run("evaluate", orders, "--mode", mode, "--models", "decayed", "--report", path)

    assert result.code == 0
    assert ("mpg" in result.out) == (mode == "again")
    page.goto(path.as_uri())
    expect(page.locator("h1")).to_contain_text("too few repeat orders")
    assert page.locator("h1").inner_text() in result.out
    assert not re.search(r"\b(nan|inf|None)\b", page.locator("body").inner_text())


def test_a_bad_destination_is_refused_before_the_orders_are_read(run, tmp_path):
    result = run("evaluate", tmp_path / "absent.csv", "--report", tmp_path / "report.pdf")

    assert result.code == 2
    assert ".html" in result.err


def test_a_cycles_curve_is_scipys_log_normal_fit():
    intervals = np.random.default_rng(0).lognormal(3, 0.5, 500)
    cycle, fitted = Cycle("Milk", intervals), stats.lognorm.fit(intervals, floc=0)

    for chart in cycle.histogram(), cycle.log_histogram():
        for bar, (_, expected) in zip(chart.bars, chart.lines[0].points, strict=True):
            share = np.diff(stats.lognorm.cdf([bar.start, bar.end], *fitted))[0]
            assert expected == pytest.approx(500 * share, abs=0.05)
    assert sum(bar.height for bar in cycle.log_histogram().bars) == 500
    for dot in cycle.quantiles().dots[3:-3]:
        assert abs(math.log(dot.y / dot.x)) < 0.1
