"""Due dates and customers' outlooks as users see them."""

from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec import Struct

from buyagain.ledger.histories import Histories
from buyagain.numeric.arrays import IntArray, owners_of
from buyagain.ranking.reasons import facts, reason, reasons
from buyagain.statistics.products import ProductStatistics
from buyagain.timing import EVIDENCE, USUAL_WINDOW, Due, Outlook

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


class DueProduct(Struct, gc=False):
    """One row of DUE, for one customer."""

    product: str
    probability: float
    due_date: date
    due_from: date
    due_to: date
    runs_out: date
    evidence: str
    durable: bool
    name: str | None
    reason: str


def as_due_products(
    due: Due, history: Histories, statistics: ProductStatistics, day: int
) -> list[DueProduct]:
    ids, names = statistics.catalogue.values("product"), statistics.catalogue.values("name")
    products, known = (
        due.products.tolist(),
        facts(due.products, due.pairs, history, statistics, day),
    )
    columns = [
        [ids[number] for number in products],
        due.probability.tolist(),
        *np.array([due.due_day, due.due_from, due.due_to, due.runs_out], "datetime64[D]").tolist(),
        [EVIDENCE[place] for place in due.evidence.tolist()],
        due.durable.tolist(),
        [names[number] for number in products],
        [reason(*own) for own in known.tolist()],
    ]
    return list(map(DueProduct, *columns))


def due_batch(
    customers: pa.StringArray,
    due: Due,
    histories: Histories,
    statistics: ProductStatistics,
    day: int,
) -> pa.RecordBatch:
    """Return rows of DUE."""
    catalogue = statistics.catalogue
    columns = [
        customers.take(owners_of(histories.pairs.starts)[due.pairs]),
        catalogue.ids.take(due.products),
        due.probability,
        *map(_dates, (due.due_day, due.due_from, due.due_to, due.runs_out)),
        pa.array(EVIDENCE).take(due.evidence),
        due.durable,
        catalogue.table["name"].take(due.products).combine_chunks(),
        reasons(facts(due.products, due.pairs, histories, statistics, day)),
    ]
    return pa.record_batch(columns, schema=DUE)


def outlook_batch(customers: pa.StringArray, outlook: Outlook) -> pa.RecordBatch:
    """Return the rows of OUTLOOK for those of some customers who have ordered."""
    dates = map(_dates, (outlook.next_day, outlook.next_from, outlook.next_to))
    ids, orders = customers.take(outlook.customers), outlook.orders.astype(np.int32)
    columns = [ids, outlook.lapse_risk, *dates, orders, _dates(outlook.last)]
    return pa.record_batch(columns, schema=OUTLOOK)


def _dates(days: IntArray) -> pa.Array:
    return pa.array(days.astype(np.int32), pa.date32())
