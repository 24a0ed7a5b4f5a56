"""Due dates and customers' outlooks as users see them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from buyagain.arrays import IntArray, owners_of
from buyagain.ledger.histories import Histories
from buyagain.ranking.selection import Ranking
from buyagain.recommender.lists import facts, reasons
from buyagain.statistics.products import ProductStatistics
from buyagain.timing import EVIDENCE, USUAL_WINDOW, Due, Timing

DUE = pa.schema(
    [
        ("customer", pa.string()),
        ("product", pa.string()),
        ("probability", pa.float64()),
        ("due_date", pa.date32()),
        ("due_from", pa.date32()),
        ("due_to", pa.date32()),
        ("runs_out", pa.date32()),
        ("evidence", pa.string()),
        ("durable", pa.bool_()),
        ("name", pa.string()),
        ("reason", pa.string()),
    ]
)
OUTLOOK = pa.schema(
    [
        ("customer", pa.string()),
        ("lapse_risk", pa.float64()),
        ("next_order", pa.date32()),
        ("next_from", pa.date32()),
        ("next_to", pa.date32()),
        ("orders", pa.int32()),
        ("last_order", pa.date32()),
    ]
)


class DueSettings(NamedTuple):
    within: int = USUAL_WINDOW
    horizon: int | None = None
    min_probability: float = 0.0


def due_batch(
    customers: pa.StringArray,
    due: Due,
    kept: Ranking,
    histories: Histories,
    statistics: ProductStatistics,
    day: int,
) -> pa.RecordBatch:
    """Return rows of DUE. Each score in `kept` is minus the place of its entry in `due`."""
    rows, catalogue = -kept.scores.astype(np.int64), statistics.catalogue
    columns = [
        customers.take(owners_of(kept.starts)),
        catalogue.ids.take(kept.products),
        due.probability[rows],
        *(_dates(days[rows]) for days in (due.due_day, due.due_from, due.due_to, due.runs_out)),
        pa.array(EVIDENCE).take(due.evidence[rows]),
        due.durable[rows],
        catalogue.table["name"].take(kept.products).combine_chunks(),
        reasons(facts(kept.products, kept.pairs, histories, statistics, day)),
    ]
    return pa.record_batch(columns, schema=DUE)


def outlook_batch(
    timing: Timing, customers: pa.StringArray, histories: Histories, day: int
) -> pa.RecordBatch:
    """Return the rows of OUTLOOK for those of some customers who have ordered."""
    outlook = timing.outlook(histories, day)
    dates = map(_dates, (outlook.next_day, outlook.next_from, outlook.next_to))
    columns = [customers, outlook.lapse_risk, *dates, outlook.orders, _dates(outlook.last)]
    return pa.record_batch(columns, schema=OUTLOOK).filter(outlook.orders > 0)


def _dates(days: IntArray) -> pa.Array:
    return pa.array(days.astype(np.int32), pa.date32())
