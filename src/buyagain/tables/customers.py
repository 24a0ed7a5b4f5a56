"""Each customer's stage, spend and value."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.arrays import BoolArray, FloatArray, IntArray, owners_of
from buyagain.statistics.availability import on_sale
from buyagain.tables.renewals import renewals_of
from buyagain.tables.spend import order_values, spend_days, spent_by, usual_order
from buyagain.tables.stages import Stage, standing_of
from buyagain.timing import USUAL_WINDOW, Forecasts
from buyagain.timing.habits import H
from buyagain.timing.series import NONE

CUSTOMERS = pa.schema(
    [
        ("customer", pa.string()),
        ("stage", pa.string()),
        ("orders", pa.int32()),
        ("spent", pa.float64()),
        ("last_order", pa.date32()),
        ("next_order", pa.date32()),
        ("lapse_risk", pa.float64()),
        ("expected_orders", pa.float64()),
        ("expected_spend", pa.float64()),
        ("value_at_risk", pa.float64()),
        ("offer_subscription", pa.bool_()),
        ("regular_product", pa.string()),
        ("regular_days", pa.int32()),
    ]
)
# For the buyers of one product.
BUYERS = CUSTOMERS.insert(1, pa.field("probability", pa.float64())).insert(
    2, pa.field("due_date", pa.date32())
)
# The least that a slipping customer puts at risk, in the shop's usual orders.
WORTH_WINNING_BACK = 2.0


def customer_rows(
    ids: pa.StringArray,
    forecasts: Forecasts,
    day: int,
    *,
    within: int | None = None,
    offered: BoolArray | None = None,
    delivered: BoolArray | None = None,
) -> pa.RecordBatch:
    """Return rows of CUSTOMERS for customers who have each ordered before `day`.

    Orders and spend are those `within` so many days. `offered` marks the pairs that may be
    recommended, by default those on sale, and `delivered` the rows that a subscription brought.
    """
    histories, statistics = forecasts.histories, forecasts.statistics
    if offered is None:
        offered = statistics.derived(on_sale)[histories.pairs.products]
    if delivered is None:
        delivered = np.zeros(len(histories.days), bool)
    outlook, (_, curves) = forecasts.outlook(day), forecasts.orders_on(day)
    renewals = partial(renewals_of, curves, forecasts.customers.order_habits)
    longest = renewals(spend_days(forecasts.timing))
    orders = (longest if within is None else renewals(within)).expected
    values, at_risk = order_values(histories, statistics), outlook.lapse_risk * longest.if_today
    sizes = np.nan_to_num(values / statistics.derived(usual_order), nan=1)
    stages, regular = standing_of(
        forecasts,
        outlook,
        day,
        offered=offered,
        delivered=delivered,
        valuable=at_risk * sizes >= WORTH_WINNING_BACK,
    )
    is_slipping, is_regular = stages == list(Stage).index(Stage.SLIPPING), regular != NONE
    gaps = np.where(is_regular, forecasts.customers.habits[regular, H.median_gap], 0)
    columns = [
        ids,
        pa.array([stage.value for stage in Stage]).take(stages),
        outlook.orders.astype(np.int32),
        _money(spent_by(histories)),
        _dates(outlook.last),
        _dates(outlook.next_day),
        outlook.lapse_risk,
        orders.round(3),
        _money(orders * values),
        _money(np.where(is_slipping, at_risk * values, np.nan)),
        is_regular,
        statistics.catalogue.ids.take(pa.array(histories.products[regular], mask=~is_regular)),
        pa.array(np.rint(gaps).astype(np.int32), mask=~is_regular),
    ]
    return pa.record_batch(columns, schema=CUSTOMERS)


def buyer_rows(
    rows: pa.RecordBatch,
    forecasts: Forecasts,
    day: int,
    pairs: IntArray,
    within: int = USUAL_WINDOW,
) -> pa.RecordBatch:
    """Return rows of BUYERS for some pairs, given the customers' rows of CUSTOMERS."""
    due = forecasts.due(day, within, choose=lambda _: pairs)
    customer, *others = rows.take(owners_of(forecasts.histories.pairs.starts)[pairs]).columns
    return pa.record_batch([customer, due.probability, _dates(due.due_day), *others], schema=BUYERS)


def ranked(rows: Iterable[pa.RecordBatch], schema: pa.Schema = CUSTOMERS) -> pa.Table:
    """Put the likeliest BUYERS first. Of CUSTOMERS, the slipping, then the most valuable."""
    table = pa.Table.from_batches(rows, schema)
    keys = ["probability"]
    if schema != BUYERS:
        keys = ["is_slipping", "value_at_risk", "expected_spend", "expected_orders"]
    keyed = table.append_column("is_slipping", pc.equal(table["stage"], Stage.SLIPPING.value))
    order = [*((key, "descending") for key in keys), ("customer", "ascending")]
    return table.take(pc.sort_indices(keyed, order))


def _money(amounts: FloatArray) -> pa.Array:
    return pa.array(amounts.round(2), from_pandas=True)


def _dates(days: IntArray) -> pa.Array:
    return pa.array(days.astype(np.int32), pa.date32())
