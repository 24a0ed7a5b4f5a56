"""The public data sets, and their test and validation weeks."""

import argparse
from pathlib import Path
from typing import Any

import buyagain
from buyagain.days import WEEK, to_date
from buyagain.recommender.lifecycle.builder import LedgerBuilder
from buyagain.settings import Settings
from buyagain.statistics.training_data import TrainingData

SETS = {
    "Complete Journey": "complete_journey",
    "Ta-Feng": "ta_feng",
    "Online Retail": "online_retail",
}
# Many of their repeats are scheduled deliveries, and neither marks which.
WEB_SHOPS = {"`pet_food`": "pet_food", "`amazon`": "amazon"}


def add_weeks_flag(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("--validation", action="store_true", help="weeks 5 to 8 from the end")
    return parser


def dataset(data: Path, name: str, validation: bool = False, weeks: int = 4) -> dict[str, Any]:
    """Return the arguments of `buyagain.evaluate` that stand for a data set."""
    folder = data / (SETS | WEB_SHOPS)[name]
    orders, products = buyagain.read_orders(folder / "orders.parquet"), folder / "products.parquet"
    return {
        "orders": orders,
        "products": products if products.exists() else None,
        "until": to_date(orders.lines.last_day + 1 - weeks * WEEK) if validation else None,
    }


def training_data(data: Path, name: str) -> TrainingData:
    given = dataset(data, name)
    return LedgerBuilder.of(given["orders"], given["products"]).training_data(Settings())
