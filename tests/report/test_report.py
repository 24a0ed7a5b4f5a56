import math
import re
from datetime import date
from importlib.util import find_spec

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect
from scipy import stats

import buyagain
from buyagain.evaluation.results import Evaluation, Fold
from buyagain.report import write_report
from buyagain.report.products import Cycle
from buyagain.report.verdict import verdict_of
from tests.browser import HOSTILE, PHONE, overflows, violations


def opened(page, path):
    """Open a report, wait for its charts, and return their names and what else it asked for."""
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    charts = page.locator("[data-chart]")
    expect(charts.locator("svg.marks")).to_have_count(charts.count())
    assert requests == [path.as_uri()]
    return {chart.get_attribute("data-chart") for chart in charts.all()}


def test_the_whole_report_offline_with_hostile_names_and_no_customer_id(shop, tmp_path, page):
    catalogue, path = shop.catalogue(), tmp_path / "report.html"
    for column in ("name", "category"):
        hostile = pa.array([HOSTILE + text for text in catalogue[column].to_pylist()])
        catalogue = catalogue.drop_columns(column).append_column(column, hostile)
    models = "boosted,atd,pg,mpg"
    evaluation = buyagain.evaluate(
        shop.orders(), products=catalogue, models=models, folds=2, due=True, trees=20
    )

    write_report(evaluation, path)

    drawn = {"precision", "recall", "ndcg", "intervals", "logs", "quantiles", "calibration"}
    assert opened(page, path) == drawn | ({"map"} if find_spec("umap") else set())
    row = page.get_by_role("row", name="mpg Own rate")
    expect(row).to_contain_text(f"{evaluation.metrics['mpg']['ndcg@3']:.3f}")
    expect(page.locator(".drivers tbody tr")).to_have_count(10)
    expect(page.locator(".timeline caption")).to_have_text([f"Customer {x}" for x in "ABCD"])
    expect(page.locator(".timeline tbody th").first).to_contain_text(HOSTILE)
    if find_spec("umap"):
        page.locator("[data-chart=map] .mark-symbol path").last.hover()
        expect(page.locator("#vg-tooltip-element")).to_contain_text(HOSTILE)
    histogram = page.locator("[data-chart=intervals]")
    first_products = histogram.inner_html()
    page.get_by_role("combobox", name="Product").select_option(index=1)
    expect(histogram).not_to_have_js_property("innerHTML", first_products)
    assert page.locator("img").count() == 0
    assert violations(page) == []
    page.set_viewport_size(PHONE)
    page.wait_for_function("() => document.querySelector('svg.marks').clientWidth < 375")
    assert not overflows(page)
    assert not re.search(r"C0\d{5}", path.read_text("utf-8"))
    assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("mode", ["again", "basket"])
def test_a_tiny_shop_is_told_that_it_is_too_early(run, tmp_path, page, mode):
    orders, path = tmp_path / "orders.parquet", tmp_path / "report.html"
    pq.write_table(buyagain.simulate(customers=8, products=10, days=60, seed=2).orders(), orders)

    result = run("evaluate", orders, "--mode", mode, "--models", "decayed", "--report", path)

    assert result.code == 0
    assert ("mpg" in result.out) == (mode == "again")
    assert opened(page, path) >= {"precision", "recall", "ndcg"}
    expect(page.locator("h1")).to_contain_text("too few repeat orders")
    assert not re.search(r"\b(nan|inf|None)\b", page.locator("body").inner_text())


def test_a_bad_destination_is_refused_before_the_orders_are_read(run, tmp_path):
    result = run("evaluate", tmp_path / "absent.csv", "--report", tmp_path / "report.pdf")

    assert result.code == 2
    assert ".html" in result.err


@pytest.mark.parametrize(
    ("gains", "customers", "advised", "is_ahead"),
    [
        ({"auto": 0.1, "mpg": 0.101}, 400, "auto", True),
        ({"auto": 0.1, "mpg": 0.2}, 400, "mpg", True),
        ({"auto": -0.1}, 400, "frequency", False),
        ({"mpg": 0.001}, 400, "frequency", False),
        ({"mpg": 0.3}, 20, "frequency", False),
    ],
)
def test_only_a_clear_lead_changes_the_advice(gains, customers, advised, is_ahead):
    random = np.random.default_rng(0)
    values = {"frequency": {"ndcg@3": np.full(customers, 0.4)}}
    for name, gain in gains.items():
        noise = random.normal(0, 0.1, customers)
        values[name] = {"ndcg@3": 0.4 + gain + noise - noise.mean()}
    fold = Fold(date(2025, 1, 1), np.arange(customers), values, dict.fromkeys(values, "boosted"))

    model = verdict_of(Evaluation("again", [fold], None, None, {})).advised

    assert (model.name, model.is_ahead) == (advised, is_ahead)
    assert model.lift == pytest.approx(gains.get(advised, 0) / 0.4)


def test_a_cycles_curve_is_scipys_log_normal_fit():
    intervals = np.random.default_rng(0).lognormal(3, 0.5, 500)
    cycle, fitted = Cycle("p", "Milk", 900, 500, intervals), stats.lognorm.fit(intervals, floc=0)

    for bar in cycle.histogram() + cycle.log_histogram():
        share = np.diff(stats.lognorm.cdf([bar["start"], bar["end"]], *fitted))[0]
        assert bar["expected"] == pytest.approx(500 * share, abs=0.05)
    assert sum(bar["customers"] for bar in cycle.log_histogram()) == 500
    for dot in cycle.quantiles()[3:-3]:
        assert abs(math.log(dot["observed"] / dot["expected"])) < 0.1
