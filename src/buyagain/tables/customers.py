"""Each customer's stage, spend and value."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.messages.candidates import Proposer
from buyagain.messages.shoppers import Shoppers
from buyagain.numeric.arrays import FloatArray, IntArray, owners_of
from buyagain.tables.renewals import renewals_of
from buyagain.tables.spend import order_values, spend_days, spent_by, usual_order
from buyagain.tables.stages import LAPSED_RISK, Stage, standing_of
from buyagain.timing import Forecasts
from buyagain.timing.habits import Habit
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
        ("orders_at_risk", pa.float64()),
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
OTHERWISE = pa.field("otherwise", pa.string())
# The least that a slipping customer puts at risk, in the shop's usual orders.
WORTH_WINNING_BACK = 2.0
# Their list is cut at this share of the customers, or at so many if that is more.
SLIPPING_SHARE, SLIPPING_AT_LEAST = 0.05, 100


def customer_rows(
    shoppers: Shoppers, proposer: Proposer, day: int, within: int | None = None
) -> pa.RecordBatch:
    """Return rows of CUSTOMERS, with the orders and spend to expect `within` so many days.

    A last column has the stage of those for whom the list of the slipping has no room.
    """
    forecasts = shoppers.forecasts
    histories, statistics = forecasts.histories, forecasts.statistics
    outlook, (_, curves) = forecasts.outlook(day), forecasts.orders_on(day)
    renewals = partial(renewals_of, curves, forecasts.customers.order_habits)
    longest = renewals(spend_days(forecasts.timing))
    orders = (longest if within is None else renewals(within)).expected
    values, at_risk = order_values(histories, statistics), outlook.lapse_risk * longest.if_today
    sizes = np.nan_to_num(values / statistics.derived(usual_order), nan=1)
    valuable = at_risk * sizes >= WORTH_WINNING_BACK
    stages, is_called, regular = standing_of(shoppers, proposer, outlook, day, valuable)
    is_slipping, is_regular = stages == list(Stage).index(Stage.SLIPPING), regular != NONE
    gaps = np.where(is_regular, forecasts.customers.habits[regular, Habit.median_gap], 0)
    columns = [
        shoppers.ids,
        pa.array([stage.value for stage in Stage]).take(stages),
        outlook.orders.astype(np.int32),
        _money(spent_by(histories)),
        _dates(outlook.last),
        _dates(outlook.next_day),
        outlook.lapse_risk,
        orders.round(3),
        _money(orders * values),
        pa.array(at_risk.round(3), mask=~is_slipping),
        _money(np.where(is_slipping, at_risk * values, np.nan)),
        is_regular,
        statistics.catalogue.ids.take(pa.array(histories.products[regular], mask=~is_regular)),
        pa.array(np.rint(gaps).astype(np.int32), mask=~is_regular),
    ]
    is_gone = (outlook.lapse_risk >= LAPSED_RISK) & ~is_called
    otherwise = pa.array(np.where(is_gone, Stage.LAPSED.value, Stage.DUE.value))
    return pa.record_batch(columns, schema=CUSTOMERS).append_column(OTHERWISE, otherwise)


def with_chances(
    rows: pa.RecordBatch, forecasts: Forecasts, day: int, pairs: IntArray, within: int
) -> pa.RecordBatch:
    """Turn rows of CUSTOMERS into BUYERS. The chance is that of a customer's one of `pairs`."""
    curves, places = forecasts.on(day, pairs), np.full(len(rows), NONE)
    places[owners_of(forecasts.histories.pairs.starts)[pairs]] = np.arange(len(pairs))
    due_days = day + curves.dates(forecasts.timing.horizons(curves, within)).median
    own = pa.array(places, mask=places == NONE)
    added = pa.array(curves.within(within)).take(own), _dates(due_days).take(own)
    return pa.record_batch(
        [rows.column(0), *added, *rows.columns[1:]], schema=BUYERS.append(OTHERWISE)
    )


def ranked(rows: Iterable[pa.RecordBatch], schema: pa.Schema = CUSTOMERS) -> pa.Table:
    """Put the slipping first, and keep their list short. Of BUYERS, keep those with a chance."""
    table = pa.Table.from_batches(rows, schema.append(OTHERWISE))
    longest = max(SLIPPING_AT_LEAST, int(SLIPPING_SHARE * len(table)))
    is_slipping = table["orders_at_risk"].is_valid()
    slipping = _sorted(table.filter(is_slipping), "value_at_risk", "orders_at_risk")
    others = pa.concat_tables([table.filter(pc.invert(is_slipping)), _demoted(slipping[longest:])])
    if schema == BUYERS:
        table = pa.concat_tables([slipping[:longest], others])
        table = _sorted(table.filter(table["probability"].is_valid()), "probability")
    else:
        others = _sorted(others, "expected_spend", "expected_orders")
        table = pa.concat_tables([slipping[:longest], others])
    return table.select(schema.names)


def _demoted(slipping: pa.Table) -> pa.Table:
    """Return those whom the list of the slipping has no room for, as lapsed or due."""
    changed = dict.fromkeys(["orders_at_risk", "value_at_risk"], pa.nulls(len(slipping)))
    changed["stage"] = slipping[OTHERWISE.name]
    return pa.table(
        {n: changed.get(n, slipping[n]) for n in slipping.column_names}, slipping.schema
    )


def _sorted(table: pa.Table, *keys: str) -> pa.Table:
    """Sort the highest first and nulls last, with ties by id."""
    return table.sort_by([*((key, "descending") for key in keys), ("customer", "ascending")])


def _money(amounts: FloatArray) -> pa.Array:
    return pa.array(amounts.round(2), from_pandas=True)


def _dates(days: IntArray) -> pa.Array:
    return pa.array(days.astype(np.int32), pa.date32())
