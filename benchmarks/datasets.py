"""The public data sets, and their test and validation weeks."""

import argparse
from pathlib import Path
from typing import Any

import buyagain
from buyagain.days import to_date

SETS = {
    "Complete Journey": "complete_journey",
    "Ta-Feng": "ta_feng",
    "Online Retail": "online_retail",
}
TEST_DAYS = 28


def add_weeks_flag(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("--validation", action="store_true", help="weeks 5 to 8 from the end")
    return parser


def dataset(data: Path, name: str, validation: bool = False) -> dict[str, Any]:
    """Return the arguments of `buyagain.evaluate` that stand for a data set."""
    orders = buyagain.read_orders(data / SETS[name] / "orders.parquet")
    products = data / SETS[name] / "products.parquet"
    return {
        "orders": orders,
        "products": products if products.exists() else None,
        "until": to_date(orders.lines.last_day + 1 - TEST_DAYS) if validation else None,
    }
