"""How one whole report looks in Chromium: dark, printed, on a phone and without scripts."""

import re
from importlib.util import find_spec

import pyarrow as pa
import pytest
from playwright.sync_api import expect

import buyagain
from buyagain.report import write_report
from tests.browser import HOSTILE, overflows, violations

ENDING = "pack of 12"
BRIGHTNESS = """([selector, property]) => {
  const colour = getComputedStyle(document.querySelector(selector))[property];
  return colour.match(/\\d+/g).slice(0, 3).reduce((sum, part) => sum + part / 765, 0);
}"""


@pytest.fixture(scope="module")
def evaluation(shop):
    catalogue = shop.catalogue()
    for column in ("name", "category"):
        texts = [f"{HOSTILE}{'X' * 150} {text}, {ENDING}" for text in catalogue[column].to_pylist()]
        catalogue = catalogue.drop_columns(column).append_column(column, pa.array(texts))
    return buyagain.evaluate(
        shop.orders(), products=catalogue, models="boosted,atd,pg,mpg", folds=2, due=True, trees=20
    )


@pytest.fixture(scope="module")
def path(evaluation, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(evaluation, path)
    return path


@pytest.fixture
def report(page, path):
    page.goto(path.as_uri())
    return page


def test_it_is_whole_offline_and_private(page, path, evaluation):
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    page.goto(path.as_uri())

    row = page.get_by_role("row", name="mpg Own rate")
    expect(row).to_contain_text(f"{evaluation.metrics['mpg']['ndcg@3']:.3f}")
    expect(page.locator("#reminders tbody tr")).to_have_count(4)
    expect(page.locator("#drivers tbody tr")).to_have_count(10)
    expect(page.locator(".timeline caption")).to_have_text([f"Customer {x}" for x in "ABCD"])
    expect(page.locator("#map")).to_have_count(1 if find_spec("umap") else 0)
    assert page.locator("img, script").count() == 0
    assert requests == [path.as_uri()]
    assert not re.search(r"C0\d{5}", path.read_text("utf-8"))
    assert path.stat().st_mode & 0o077 == 0


def test_charts_show_the_right_values_without_scripts(browser, path, evaluation):
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(path.as_uri())
        chart = page.get_by_role("img", name="Chart: Recall")
        dot = chart.locator("circle", has_text="mpg, up to 3:").bounding_box()
        frame, top = chart.bounding_box(), chart.locator("line + text").last.text_content()
        second = page.locator("#cycles details").nth(1)
        expect(second.locator("rect").first).to_be_hidden()
        second.locator("summary").click()

        expect(second.locator("polyline").first).to_be_visible()
    height = 1 - (dot["y"] + dot["height"] / 2 - frame["y"]) / frame["height"]
    recall = evaluation.metrics["mpg"]["recall@3"]
    assert height * int(top.removesuffix("%")) / 100 == pytest.approx(recall, abs=0.005)


@pytest.mark.parametrize(
    ("scheme", "media", "is_dark"),
    [("light", "screen", False), ("dark", "screen", True), ("dark", "print", False)],
)
def test_it_is_dark_on_a_dark_screen_but_not_on_paper(report, scheme, media, is_dark):
    report.emulate_media(color_scheme=scheme, media=media)

    assert (report.evaluate(BRIGHTNESS, ["section", "backgroundColor"]) < 0.2) == is_dark
    for mark in ["text", "fill"], ["polyline.yardstick", "stroke"], ["h2", "color"]:
        assert (report.evaluate(BRIGHTNESS, mark) > 0.6) == is_dark
    if media == "screen":
        # Their thousands of marks would only slow the check down.
        report.evaluate("document.querySelectorAll('svg').forEach(svg => svg.replaceChildren())")
        assert violations(report) == []


@pytest.mark.parametrize("page_height", [690, 850, 1010])
def test_print_keeps_charts_with_their_legends_and_rows_whole(report, page_height):
    """Columns break by the same rules as pages, and show what fell where."""
    report.emulate_media(media="print")
    report.evaluate(
        "css => document.body.style.cssText = css",
        f"width: 690px; height: {page_height}px; columns: 690px; column-fill: auto; gap: 10px",
    )

    split = report.evaluate("""() => {
      const all = selector => [...document.querySelectorAll(selector)];
      const pageOf = element => Math.floor(element.getBoundingClientRect().left / 700);
      const whole = all("figure, tbody tr, .timeline, #calibration table");
      const leading = all(".legend, h2, details[open] summary");
      return [
        ...whole.filter(element => element.getClientRects().length > 1),
        ...leading.filter(element => pageOf(element) != pageOf(element.nextElementSibling)),
      ].map(element => element.textContent);
    }""")

    assert report.locator("footer").bounding_box()["x"] > 2000
    assert split == []


@pytest.mark.parametrize(("width", "media"), [(360, "screen"), (920, "screen"), (680, "print")])
def test_long_names_stay_text_and_keep_their_ends_and_nothing_is_cut_off(report, width, media):
    report.set_viewport_size({"width": width, "height": 800})
    report.emulate_media(media=media)

    for names in ".timeline tbody th", "#cycles summary", "#products tbody th":
        for name in report.locator(names).all_text_contents():
            assert name.startswith(HOSTILE[:20])
            assert ENDING in name
    cut_off = report.evaluate("""() => [...document.querySelectorAll("table, summary, li, text")]
      .filter(one => {
        const box = one.getBoundingClientRect();
        const card = one.closest("section").getBoundingClientRect();
        return box.width && (box.left < card.left || box.right > card.right + 1);
      }).map(one => one.textContent)""")
    assert cut_off == []
    assert not overflows(report)
