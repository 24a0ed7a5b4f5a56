"""What the whole shop's orders say about a product: its repeat pattern, its trend and its price."""

import numpy as np

from buyagain.features.family import of_products
from buyagain.features.habit import repeat_chance
from buyagain.features.quantity import usual_quantity
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.statistics import sums as s
from buyagain.statistics.products import ProductStatistics


def _sold(statistics: ProductStatistics) -> tuple[IntArray, FloatArray]:
    sold = np.flatnonzero(statistics.column(s.PURCHASES) > 0)
    return sold, statistics.column(s.PURCHASES)[sold]


def _relative(values: FloatArray, statistics: ProductStatistics) -> FloatArray:
    """Divide by the value for the average purchase, which drifts as the history grows."""
    sold, purchases = statistics.derived(_sold)
    return np.asarray(values * (purchases.sum() / (values.take(sold) * purchases).sum()))


def product_features(statistics: ProductStatistics) -> list[FloatArray]:
    column, chance = statistics.column, statistics.derived(repeat_chance)
    recent = [
        (column(s.REPEATS + scale) + 30 * chance) / (column(s.CHANCES + scale) + 30)
        for scale in range(len(s.REPEAT_DAYS))
    ]
    straight = statistics.pooled(column(s.NEXT_VISIT_REPEATS), column(s.PURCHASES), 20.0)
    return [
        _relative(statistics.repeats.rcp, statistics),
        _relative(statistics.repeats.interval, statistics),
        _relative(chance, statistics),
        *(_relative(values, statistics) for values in recent),
        recent[1] / chance,
        _relative(straight, statistics),
        statistics.derived(usual_quantity),
    ]


PRODUCT = of_products(
    {
        "rcp": "share of its buyers who buy it again",
        "product_interval": "other buyers' interval",
        "repeat_chance": "how often its buyers take it again on a visit",
        "repeat_chance_2_days": "how often its buyers took it again in the last days",
        "repeat_chance_7_days": "how often its buyers took it again this week",
        "repeat_chance_45_days": "how often its buyers took it again in the last weeks",
        "repeat_trend": "whether its repeats are rising",
        "next_visit_chance": "how often it is bought twice running",
        "product_quantity": "how many units buyers take",
    },
    product_features,
)


def sales_rates(statistics: ProductStatistics) -> list[FloatArray]:
    """The share of baskets that held each product on each time scale, shortest first.

    Each leans on the next longer one by a sale, so a quiet day or a closed shop says little.
    """
    rates = [statistics.column(s.PURCHASES) / (statistics.shop_total(s.PURCHASES) + 1)]
    for scale in reversed(range(len(s.SALES_DAYS))):
        sales, baskets = statistics.column(s.SALES + scale), statistics.shop_total(s.SALES + scale)
        lean = 0.1 * baskets + 5
        rates.insert(0, (sales + lean * rates[0]) / (baskets + lean))
    return rates


def trend_features(statistics: ProductStatistics) -> list[FloatArray]:
    day, days, week, weeks, months, ever = statistics.derived(sales_rates)
    return [day, days, week, weeks, months, day / week, days / weeks, week / months, weeks / ever]


TREND = of_products(
    {
        "sales_yesterday": "its sales yesterday",
        "sales_2_days": "its sales in the last days",
        "sales_7_days": "its sales this week",
        "sales_21_days": "its sales in the last weeks",
        "sales_90_days": "its sales in the last months",
        "trend_day": "its sales yesterday against this week",
        "trend_days": "its sales in the last days against the last weeks",
        "trend_week": "its sales this week against the last months",
        "trend_weeks": "its sales in the last weeks against all time",
    },
    trend_features,
)


def _price(statistics: ProductStatistics) -> list[FloatArray]:
    column = statistics.column
    usual = column(s.LOG_PRICE) / column(s.PRICED)
    changes = []
    for scale in range(s.PRICE_SCALES):
        recently = column(s.RECENTLY_PRICED + scale)
        changes.append((column(s.RECENT_LOG_PRICE + scale) - recently * usual) / (recently + 0.3))
    return [usual, *changes, changes[0] - changes[-1]]


PRICE = of_products(
    {
        "price": "its price",
        "price_yesterday": "its price yesterday, against its usual one",
        "price_2_days": "its price in the last days, against its usual one",
        "price_7_days": "its price this week, against its usual one",
        "price_move": "whether an offer has just begun or ended",
    },
    _price,
)
