"""`buyagain evaluate`"""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import buyagain
from buyagain.cli.console import note
from buyagain.keys import key
from buyagain.workflows.settings import ORDERS, Learning, Sources


@dataclass(frozen=True)
class Backtest:
    orders: list[str] = key(..., ORDERS, "ORDERS", flag="")
    models: str | None = key(None, "The models to compare, if not auto and the simple ones.", "A,B")
    against: Collection[str] = key((), "Also score your present system's lists.", "LISTS")
    against_date: str | None = key(None, "The lists know only the days before this.", "DATE")
    mode: str = key("again", "again or basket.")
    folds: int = key(4, "How many of the last weeks to test on.")
    until: str | None = key(None, "Use only the days before this.", "DATE")
    due: bool | None = key(None, "Also test due dates and reminders, as with auto in mode again.")


@dataclass(frozen=True)
class Output:
    json: bool = key(False, "Print JSON, not tables.")
    report: Path | None = key(None, "Also write a report as one HTML page.", "FILE")


def evaluate(own: Backtest, output: Output, sources: Sources, learning: Learning) -> None:
    """Backtest models on the latest weeks, to see whether to trust them."""
    from buyagain.cli.comparison import print_comparison

    asked: dict[str, Any] = vars(own) | {"against": own.against or None}
    if output.report:
        from buyagain.output.files import check_destination
        from buyagain.report import ENDINGS, write_report

        check_destination(output.report, [*own.orders, *own.against], ENDINGS)
        if own.mode == "again":  # for the paper's figures, and for calibration
            asked |= {
                "models": own.models and f"{own.models},atd,pg,mpg",
                "due": own.due is not False,
            }
    evaluation = buyagain.evaluate(**asked, **sources.keywords, **learning.keywords)
    if output.json:
        print(json.dumps(evaluation.to_dict(), indent=2, allow_nan=False))
    else:
        print_comparison(evaluation)
    if output.report:
        write_report(evaluation, output.report)
        note(f"Wrote the report to {output.report}.")
