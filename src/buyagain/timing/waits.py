"""Open waits, and what is known of each on its day.

A wait runs from a purchase to the same customer's next purchase of that product. For the curve
of a customer's orders, it runs from one order to the next.
"""

import math
from typing import NamedTuple

import numpy as np

from buyagain.days import WEEK
from buyagain.features.family import row_numbers
from buyagain.ledger.catalogue import Catalogue
from buyagain.ledger.histories import Histories
from buyagain.numeric.arrays import FloatArray, IntArray, copy_into
from buyagain.numeric.kernels import kernel
from buyagain.timing.cycles import Cycles
from buyagain.timing.habits import Habit, habits_of
from buyagain.timing.series import NONE, Links, Series, links_within, order_series
from buyagain.timing.shapes import FOUR_YEARS, MONTHDAYS, PARAMETER_COUNT, Parameter

CURRENT = {
    "age": "days since the latest purchase in the series",
    "overdue": "those days over the usual gap",
    "overdue_in_spreads": "ln of that, over the spread",
    "past_median": "those days over the median of the last gaps",
    "times": "purchases of this very product",
    "substitutes": "bought since",
    "orders_missed": "orders since, which did not hold it",
    "basket_size": "of the last order that held it",
    "basket_repeats": "the share of that order that was repeats",
    "share_since_first": "of the orders since the series began",
    "share_14_days": "of the customer's orders, decayed",
    "share_60_days": "of the customer's orders, decayed",
    "share_200_days": "of the customer's orders, decayed",
    "share_3_orders": "of the customer's orders, decayed",
    "share_14_orders": "of the customer's orders, decayed",
    "order_age": "days since the customer's last order",
    "order_overdue": "those days over their usual gap",
    "order_rate": "orders in the last weeks",
    "last_order_size": "in products",
    "order_size": "the recent mean",
    "order_repeats": "the recent share of products that were repeats",
    "category_rate": "the customer's purchases in the category, per order",
    "category_share": "this product's share of them",
    "category_loyalty": "how many of them there are for each product",
    "category_since": "how many of them came since",
    "category_age": "days since the last of them",
}
Current = row_numbers(CURRENT)
# The habits that are features too: of the series, all but the running sums; of orders, a few.
OF_SERIES = Habit.weight
_ORDER_HABITS = (
    *("usual_gap", "spread", "purchases", "last_gap", "gap_scatter", "monthly", "weekly"),
    *("count_200_days", "days_held"),
)
OF_ORDERS = tuple(getattr(Habit, name) for name in _ORDER_HABITS)
# A customer's weekdays, days of the month and basket size are those of their recent orders.
RECENT_ORDERS, ORDER_MEMORY = 20, 0.92
# The chance of coming back to a product after a substitute, against that without.
AFTER_SUBSTITUTE = 0.3


class Customers(NamedTuple):
    """Some customers' purchases and orders, with their habits as of each."""

    purchases: Series
    habits: FloatArray
    categories: Links
    orders: Series
    order_habits: FloatArray
    sizes: IntArray  # each order's products
    repeats: FloatArray  # those of them that were bought before

    @classmethod
    def of(
        cls,
        histories: Histories,
        catalogue: Catalogue,
        purchases: Series,
        cycles: Cycles,
        order_cycles: Cycles,
    ) -> "Customers":
        habits = habits_of(purchases, cycles)
        orders = order_series(histories, purchases, habits[:, Habit.first_return])
        return cls(
            purchases,
            habits,
            links_within(purchases, histories.starts, catalogue.categories[histories.products] + 1),
            orders,
            habits_of(orders, order_cycles),
            histories.baskets.sizes,
            np.bincount(purchases.baskets, purchases.times > 1, len(orders.days)).astype(float),
        )

    def by_order(self) -> "Customers":
        """Return the same customers, with each order taken for one purchase."""
        orders = self.orders
        links = Links(orders.previous, orders.following, orders.times, orders.times)
        return self._replace(purchases=orders, habits=self.order_habits, categories=links)


class Waits(NamedTuple):
    latest: IntArray  # the latest purchase in the series, which may be of a substitute
    features: FloatArray  # float32: a row for each of CURRENT, then the habits
    parameters: FloatArray  # float32: a row for each wait, laid out as `shapes.Parameter`


def waits_of(customers: Customers, rows: IntArray, days: IntArray, today: bool = False) -> Waits:
    """Describe the waits that begin at purchases `rows`, from the purchases before their `days`.

    With `today`, purchases on the day itself count too.
    """
    return Waits(*_describe(customers, rows.astype(np.int64), days.astype(np.int64), int(today)))


@kernel
def _last_before(following: IntArray, days: IntArray, row: int, end: int) -> int:
    """Follow the links from `row` to the last purchase before day `end`."""
    while following[row] != NONE and days[following[row]] < end:
        row = following[row]
    return row


@kernel
def _describe(
    customers: Customers, rows: IntArray, days: IntArray, today: int
) -> tuple[IntArray, FloatArray, FloatArray]:
    purchases, habits, categories, orders, order_habits, sizes, repeats = customers
    features = np.empty((len(Current) + OF_SERIES + len(OF_ORDERS), len(rows)), np.float32)
    latest, parameters = rows.copy(), np.zeros((len(rows), PARAMETER_COUNT), np.float32)
    # Rows to work in, in float64.
    own = np.empty(len(Habit))
    overall = np.empty(len(Habit))
    described = np.empty(PARAMETER_COUNT)
    for wait, row in enumerate(rows):
        day, end, now = days[wait], days[wait] + today, features[:, wait]
        described = copy_into(described, parameters[wait])
        at = latest[wait] = _last_before(purchases.following, purchases.days, row, end)
        basket = int(purchases.baskets[at])
        order = _last_before(orders.following, orders.days, basket, end)
        own, overall = copy_into(own, habits[at]), copy_into(overall, order_habits[order])
        missed = order - basket
        age, order_age = day - purchases.days[at], day - orders.days[order]

        described[Parameter.day] = day
        described[Parameter.age] = age
        described[Parameter.stage] = purchases.stages[row]
        described[Parameter.product] = purchases.products[row]
        described[Parameter.spread] = own[Habit.spread]
        described[Parameter.usual_gap] = own[Habit.usual_gap]
        described[Parameter.last_gap] = own[Habit.last_gap]
        described[Parameter.median_gap] = own[Habit.median_gap]
        described[Parameter.returns] = own[Habit.returns] * (1.0 if at == row else AFTER_SUBSTITUTE)
        weight, total, size, repeat = 1.0, 0.0, 0.0, 0.0
        for earlier in range(order, order - min(orders.times[order], RECENT_ORDERS), -1):
            ordered = orders.days[earlier]
            described[Parameter.weekdays + (ordered - day) % WEEK] += weight
            described[Parameter.monthdays + MONTHDAYS[ordered % FOUR_YEARS]] += weight * (
                repeats[earlier] + 0.1
            )
            size, repeat = size + weight * sizes[earlier], repeat + weight * repeats[earlier]
            weight, total = weight * ORDER_MEMORY, total + weight

        for n in range(Parameter.weekdays, PARAMETER_COUNT):
            described[n] *= WEEK / total if n < Parameter.monthdays else 30 / (repeat + 0.1 * total)
        copy_into(parameters[wait], described)

        now[Current.age], now[Current.overdue] = age, age / own[Habit.usual_gap]
        now[Current.overdue_in_spreads] = (
            math.log((age + 1) / own[Habit.usual_gap]) / own[Habit.spread]
        )
        now[Current.past_median] = age / own[Habit.median_gap]
        now[Current.times] = purchases.times[row]
        now[Current.substitutes] = own[Habit.purchases] - habits[row, Habit.purchases]
        now[Current.orders_missed], now[Current.basket_size] = missed, sizes[basket]
        now[Current.basket_repeats] = repeats[basket] / sizes[basket]
        now[Current.share_since_first] = (own[Habit.purchases] - 0.5) / (
            own[Habit.orders_held] + missed + 2
        )
        slow = math.exp((order_age - age) / 200)
        for n, decay in enumerate((slow**14, slow**3, slow, 0.7**missed, 0.93**missed)):
            count = Habit.count_14_days + n
            now[Current.share_14_days + n] = own[count] * decay / overall[count]
        now[Current.order_age] = order_age
        now[Current.order_overdue] = order_age / overall[Habit.usual_gap]
        now[Current.order_rate] = overall[Habit.count_60_days] * math.exp(-order_age / 60)
        now[Current.last_order_size], now[Current.order_size] = sizes[order], size / total
        now[Current.order_repeats] = repeat / size
        alike = _last_before(categories.following, purchases.days, row, end)
        bought = categories.purchases[alike]
        now[Current.category_rate] = bought / (overall[Habit.purchases] + 2)
        now[Current.category_share] = purchases.times[row] / (bought + 1)
        now[Current.category_loyalty] = (bought + 1) / (categories.products[alike] + 1)
        now[Current.category_since] = bought - categories.purchases[row]
        now[Current.category_age] = day - purchases.days[alike]
        for n in range(OF_SERIES):
            now[len(Current) + n] = own[n]
        for n, habit in enumerate(OF_ORDERS):
            now[len(Current) + OF_SERIES + n] = overall[habit]
    return latest, features, parameters
