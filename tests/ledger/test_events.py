from datetime import date

import pyarrow as pa
import pytest

from buyagain.ledger.events import merge_events
from buyagain.ledger.netting import purchases
from buyagain.ledger.records import LINES, Kind


def line(product, day, quantity=1, *, seen=None, **cells):
    dates = {"date": date(2025, 3, day), "seen": date(2025, 3, seen or day)}
    return {"customer": "ann", "product": product, "quantity": quantity, **dates, **cells}


def refund(day, id, **cells):
    return line("tea", day, order=id, refers_to="A", kind=Kind.RETURN, **cells)


CASES = {
    "an order in both counts once": (
        [line("tea", 1, 2, order="A", seen=5)],
        [line("tea", 1, 2, order="A")],
        {("tea", 1): 2},
    ),
    "a second order of the day is added": (
        [line("tea", 1, order="A", seen=5)],
        [line("tea", 1, order="B")],
        {("tea", 1): 2},
    ),
    "a later export's cancellation holds": (
        [line("tea", 1, order="A", kind=Kind.VOID, seen=5)],
        [line("tea", 1, order="A")],
        {},
    ),
    "a cancellation after the export holds": (
        [line("tea", 1, order="A", seen=5)],
        [line(None, 1, None, order="A", kind=Kind.VOID, seen=6)],
        {},
    ),
    "without ids, the rest of the export's last day stays": (
        [line("tea", 1), line("jam", 1)],
        [line("tea", 1, order="A"), line("oil", 1, order="A")],
        {("tea", 1): 1, ("jam", 1): 1, ("oil", 1): 1},
    ),
    "without ids, a later export has the whole day": (
        [line("tea", 1, 3, seen=5)],
        [line("tea", 1, 2, order="A")],
        {("tea", 1): 3},
    ),
    "a refund that the export files under its order comes off once": (
        [line("tea", 1, 3, order="A", seen=5), refund(1, "A", seen=5)],
        [refund(4, "R1")],
        {("tea", 1): 2},
    ),
    "a refund after the export comes off too": (
        [line("tea", 1, 3, order="A", seen=5), refund(1, "A", seen=5)],
        [refund(6, "R2")],
        {("tea", 1): 1},
    ),
    "two refunds of one day both come off": (
        [line("tea", 1, 3, order="A"), refund(4, "R1")],
        [refund(4, "R2")],
        {("tea", 1): 1},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_events_join_an_export(case):
    *tables, expected = CASES[case]
    export, events = (pa.Table.from_pylist(rows, LINES) for rows in tables)

    once = merge_events(export, events)
    for lines in (once, merge_events(once, events)):
        kept = purchases(lines).to_pylist()
        assert {(row["product"], row["date"].day): row["quantity"] for row in kept} == expected
