"""Gather a backtest's findings and fill in the page."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import altair as alt
import jinja2
import vl_convert

from buyagain.days import WEEK, to_date
from buyagain.evaluation import reminder_rules
from buyagain.evaluation.results import Evaluation
from buyagain.models.two_stage import TwoStage
from buyagain.output import check_destination, whole_file
from buyagain.report import charts, products, timelines
from buyagain.report.verdict import verdict_of
from buyagain.statistics.sums import BUYERS, PURCHASES

ENDINGS = (".html", ".htm")
HEIGHTS = {"calibration": 300, "map": 420}
DRIVERS = 10
# A share of fewer predictions than this is mostly noise.
MIN_IN_BAND = 20


def write_report(evaluation: Evaluation, path: str | Path) -> None:
    """Write one self-contained page, readable by its owner only. It holds no customer's id."""
    check_destination(path, endings=ENDINGS)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["shown"] = _shown
    # Bundling takes seconds, and needs none of the findings.
    with ThreadPoolExecutor(1) as pool:
        script = pool.submit(_vega)
        page = pages.get_template("report.html").render(_findings(evaluation), vega=script.result())
    with whole_file(path) as file:
        file.write(page.encode())


@cache
def _vega() -> str:
    """Return Vega, Vega-Lite and Vega-Embed as one script."""
    version = alt.VEGALITE_VERSION.rpartition(".")[0]
    return vl_convert.javascript_bundle(vl_version=version)  # type: ignore[call-arg]


def _shown(value: float | None, style: str) -> str:
    return "–" if value is None else format(value, style).replace("-", "−")


def _findings(evaluation: Evaluation) -> dict[str, Any]:
    # Products are described from all the orders, the last test week's too.
    data = replace(evaluation.data, day=evaluation.data.day + WEEK, held_out=None)
    verdict, cycles = verdict_of(evaluation), products.cycles(data)
    drawn = [cycle for cycle in cycles if len(cycle.intervals) >= products.MIN_TO_DRAW]
    colours = charts.model_colours(verdict.standings, verdict.advised.name)
    mapped, bands = products.product_map(data), _bands(evaluation)

    figures = {
        m: charts.by_rank(verdict.standings, m, colours) for m in ("precision", "recall", "ndcg")
    }
    if drawn:
        figures["intervals"] = charts.intervals(drawn, log=False)
        figures["logs"] = charts.intervals(drawn, log=True)
        figures["quantiles"] = charts.quantiles(drawn)
    if bands:
        figures["calibration"] = charts.calibration(bands)
    if mapped and mapped[0]:
        figures["map"] = charts.product_map(mapped[0])

    statistics = data.statistics()
    return {
        "evaluation": evaluation,
        "verdict": verdict,
        "ours_name": reminder_rules.OURS,
        "rules": reminder_rules.DESCRIPTIONS,
        "first_day": to_date(data.sample.days.min()),
        "last_day": to_date(data.day - 1),
        "customers": statistics.shop_total(BUYERS),
        "orders": statistics.shop_total(PURCHASES),
        "products": (statistics.column(BUYERS) > 0).sum(),
        "colours": colours,
        "cycles": cycles,
        "drawn": drawn,
        "bands": bands,
        "widest_gap": max((abs(b["predicted"] - b["observed"]) for b in bands), default=0),
        "drivers": _drivers(evaluation, verdict.advised.name),
        "categories": mapped and dict(zip(mapped[1], charts.PALETTE, strict=False)),
        "timelines": timelines.timelines(evaluation, verdict.advised.name),
        "days_shown": timelines.DAYS_SHOWN,
        "charts": {
            name: charts.specification(chart, HEIGHTS.get(name, 230))
            for name, chart in figures.items()
        },
    }


def _bands(evaluation: Evaluation) -> products.Rows:
    bands = evaluation.due.bands if evaluation.due else []
    return [band._asdict() for band in bands if band.pairs >= MIN_IN_BAND]


def _drivers(evaluation: Evaluation, advised: str) -> list[tuple[str, float]]:
    """Return the main signals of the advised model, or else of any ranker that was trained."""
    for model in evaluation.fitted[advised], *evaluation.fitted.values():
        if isinstance(model, TwoStage) and model.trained:
            return model.drivers(evaluation.mode)[:DRIVERS]
    return []
