"""Gather a backtest's findings and fill in the page."""

from functools import partial
from pathlib import Path
from typing import Any

import jinja2

from buyagain.days import to_date
from buyagain.evaluation import reminder_rules
from buyagain.evaluation.results import LIFTED, Evaluation
from buyagain.evaluation.verdict import BASELINE, FEW_CUSTOMERS
from buyagain.output.files import check_destination, whole_file
from buyagain.report import answers, calibration, models, products, timelines
from buyagain.statistics.sums import BUYERS, PURCHASES

ENDINGS = (".html", ".htm")


def write_report(evaluation: Evaluation, path: str | Path) -> None:
    """Write one self-contained page, readable by its owner only. It holds no customer's id."""
    check_destination(path, endings=ENDINGS)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters |= {"shown": _shown, "roughly": _roughly, "counted": _counted}
    pages.filters["shortened"] = products.shortened
    page = pages.get_template("report.html").render(_findings(evaluation))
    with whole_file(path) as file:
        file.write(page.encode())


def _shown(value: float | None, style: str = ",.0f") -> str:
    return "–" if value is None else format(value, style).replace("-", "−")


def _roughly(forecast: float | None) -> str:
    """Keep three digits, which is already more than a forecast can promise."""
    if forecast is None:
        return "–"
    return _shown(float(f"{forecast:.3g}"), ",.0f" if forecast >= 10 or not forecast else ".1f")


def _counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'s' * (round(count) != 1)}"


def _findings(evaluation: Evaluation) -> dict[str, Any]:
    data, statistics = evaluation.all_data, evaluation.all_data.statistics()
    bands = [calibration.checked(band) for band in evaluation.due.bands] if evaluation.due else []
    return {
        "evaluation": evaluation,
        "verdict": evaluation.advice,
        "baseline": BASELINE,
        "lifted": LIFTED,
        "descriptions": models.DESCRIPTIONS | reminder_rules.DESCRIPTIONS,
        "our_rule": reminder_rules.OURS,
        "first_day": to_date(data.sample.days.min()),
        "last_day": to_date(data.day - 1),
        "customers": statistics.shop_total(BUYERS),
        "orders": statistics.shop_total(PURCHASES),
        "products": (statistics.column(BUYERS) > 0).sum(),
        "answers": answers.answers_of(evaluation),
        "stages": answers.STAGES,
        "few_customers": FEW_CUSTOMERS,
        "suggestions": partial(models.suggestions, evaluation),
        "by_rank": partial(models.by_rank, evaluation),
        "colours": models.colours(evaluation),
        "drivers": models.drivers(evaluation),
        "calibration": calibration,
        "bands": bands,
        "cycles": products.cycles(data),
        "product_map": products.product_map(data),
        "timelines": timelines.timelines(evaluation),
    }
