from collections import Counter
from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from buyagain.days import to_day
from buyagain.ledger import merge as merging
from buyagain.ledger.copies import FIRST_FILE, LEDGER
from buyagain.ledger.netting import purchases, settle
from buyagain.ledger.people import merge_people
from buyagain.ledger.records import LINES, PEOPLE, Kind, stacked


def sale(day, quantity=1, product="x", customer="a", **more):
    return {"customer": customer, "product": product, "date": day, "quantity": quantity, **more}


def back(day, quantity=1, **more):
    return sale(day, quantity, kind=Kind.RETURN, **more)


def table(*rows, **shared):
    return pa.Table.from_pylist([shared | row for row in rows], LINES)


def merge(old, new):
    both = stacked([merging.from_source(old, LEDGER), merging.from_source(new, FIRST_FILE)])
    return merging.merge(both).drop_columns("source")


def kept(lines):
    rows = purchases(lines).to_pylist()
    return [(row["product"], to_day(row["date"]), row["quantity"]) for row in rows]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([sale(1, 2), sale(5), back(6, 2), sale(9)], [("x", 1, 1), ("x", 9, 1)]),
        ([back(1), sale(2)], [("x", 2, 1)]),
        ([sale(1), back(2, customer="b")], [("x", 1, 1)]),
        ([sale(1, order="A"), sale(2, order="B"), back(3, 5, refers_to="A")], [("x", 2, 1)]),
        ([sale(1, order="A"), sale(2, order="B"), back(3, order="A")], [("x", 2, 1)]),
        ([sale(1, order="A"), back(3, refers_to="before the export")], [("x", 1, 1)]),
        (
            [sale(1, order="A"), sale(2, order="B", kind=Kind.VOID), back(3, order="B")],
            [("x", 1, 1)],
        ),
        ([sale(1), sale(2), sale(2, product="y"), back(3, None, product=None)], [("x", 1, 1)]),
        ([sale(1, 0.1), sale(1, 0.2), back(2, 0.3)], []),
    ],
    ids=[
        *("latest first", "nothing earlier", "someone else", "its own order", "the same order id"),
        *("an unknown order", "a void order", "a whole purchase", "fractions"),
    ],
)
def test_a_return_comes_off_the_right_purchase(rows, expected):
    assert kept(table(*rows)) == expected


def test_a_return_is_dated_on_its_sale_and_known_on_its_own_day():
    undone = settle(table(sale(1, 4, amount=10.0), back(8))).to_pylist()[1]
    assert (to_day(undone["date"]), to_day(undone["known"])) == (1, 8)
    assert (undone["quantity"], undone["amount"]) == (-1, -2.5)


lines = st.lists(
    st.builds(
        sale,
        st.integers(1, 6),
        st.integers(1, 3),
        st.sampled_from("xy"),
        st.sampled_from("ab"),
        order=st.sampled_from([None, "A", "B"]),
        kind=st.sampled_from(list(Kind)),
    ),
    min_size=1,
    max_size=10,
)


@settings(max_examples=60)
@given(lines, st.integers(1, 7))
def test_later_lines_do_not_change_what_was_known(rows, day):
    def known(rows):
        totals = Counter()
        for row in settle(table(*rows)).to_pylist():
            if to_day(row.get("known") or row["date"]) < day:
                totals[row["customer"], row["product"], row["date"]] += row["quantity"]
        return totals

    assert known(rows) == known(rows[::-1]) == known([row for row in rows if row["date"] < day])
    assert min(known(rows).values(), default=0) >= 0


@settings(max_examples=60)
@given(lines, lines, st.integers(6, 8))
def test_the_same_lines_given_twice_change_nothing(old, new, seen):
    once = merge(table(*old, seen=7), table(*new, seen=seen))
    twice = merge(once, table(*new, seen=seen))
    assert purchases(twice).to_pylist() == purchases(once).to_pylist()
    assert len(merge(twice, table(*new, seen=seen))) == len(twice)


def test_the_copy_that_reaches_later_wins_whichever_comes_first():
    early = table(sale(1, order="A"), sale(2, order="B"), seen=2)
    late = table(sale(2, order="B", kind=Kind.VOID), sale(2, 5, order="C"), seen=3)
    assert kept(merge(early, late)) == kept(merge(late, early)) == [("x", 1, 1), ("x", 2, 5)]


def test_without_order_ids_a_whole_day_replaces_a_day_but_a_return_does_not():
    old = table(sale(1, 3, order="A"), sale(2, product="y", order="B"), seen=2)
    new = table(back(1), sale(2, 4), seen=3)

    assert kept(merge(old, new)) == [("x", 1, 2), ("x", 2, 4)]


@pytest.mark.parametrize(
    ("exported", "refund_day", "left"),
    [
        ([sale(1, 3, order="A"), back(1, order="A")], 4, 2),
        ([sale(1, 3, order="A"), back(1, order="A")], 6, 1),
        ([sale(1, 3, order="A"), back(4, order="C9")], 4, 2),
        ([sale(1, 2, order="A", net_until=5)], 4, 2),
        ([sale(1, 2, order="A", net_until=5)], 6, 1),
        ([sale(1, 2, order="A", net_until=5, refunded=1)], 6, 2),
    ],
    ids=["filed under its order", "later", "as a credit note", "net", "after net", "noted as net"],
)
def test_a_reported_refund_that_an_export_has_too_comes_off_once(exported, refund_day, left):
    reported = back(refund_day, order="R1", refers_to="A")

    assert kept(table(*exported, reported, seen=5)) == [("x", 1, left)]


def test_the_latest_consent_wins_and_on_one_day_a_refusal():
    def people(*rows):
        names = ("customer", "consent", "as_of", "age")
        return pa.Table.from_pylist([dict(zip(names, row, strict=True)) for row in rows], PEOPLE)

    first, second = date(2025, 1, 1), date(2025, 2, 1)
    old = people(("a", True, second, None), ("b", False, first, None))
    new = people(("a", False, first, 30), ("b", True, first, None))
    expected = people(("a", True, second, 30), ("b", False, first, None))
    assert merge_people(old, new).drop_columns("ticked_on") == expected.drop_columns("ticked_on")
