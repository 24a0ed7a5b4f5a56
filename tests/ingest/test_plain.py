"""Plain orders: what each column means, and what becomes of every line."""

from datetime import date, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from buyagain.errors import DataError, UsageError
from buyagain.ingest import read_orders
from tests.ingest.conftest import people_of

HEADER = "customer,product,date,quantity\n"
FILLER = "".join(f"z,p{n},2025-01-20,1\n" for n in range(100))


def test_lines_of_one_day_add_up_and_ids_stay_as_written(write, bought):
    text = "007,00417,2025-01-06,1\n007,00417,2025-01-06 18:00,0.5\nAda@X.org,Tip,2025-01-07,\n"
    assert bought(write(HEADER + text + "NA,1.0,2025-01-08,2\nNone,1.10,2025-01-08,1\n")) == [
        ("007", "00417", "2025-01-06", 1.5),
        ("Ada@X.org", "Tip", "2025-01-07", 1),
        ("NA", "1.0", "2025-01-08", 2),
        ("None", "1.10", "2025-01-08", 1),
    ]


def test_ids_saved_as_floats_are_restored(write, bought):
    text = "17850.0,5.0,2025-01-06,1\n17850,5.0,2025-01-07,1\n"
    assert [row[:2] for row in bought(write(HEADER + text))] == [("17850", "5")] * 2


def test_ids_rounded_by_a_spreadsheet_are_refused(write):
    with pytest.raises(DataError, match=r"rounded by a spreadsheet on line 2 \('4.71018E\+12'\)"):
        read_orders(write(HEADER + "a,4.71018E+12,2025-01-06,1\n"))


def test_usual_names_are_recognised_and_an_id_beats_a_name(write, bought):
    text = (
        "Order Date,Customer,Customer ID,Product,SKU,Qty,Unit Price\n2025-01-06,Jo,7,Tea,T1,2,3\n"
    )
    assert bought(write(text)) == [("7", "T1", "2025-01-06", 2)]
    assert bought.orders.products["name"].to_pylist() == ["Tea"]
    assert bought.orders.lines.table()["amount"].to_pylist() == [6]


def test_other_columns_can_be_named_or_switched_off(write, bought):
    path = write("Kunde,Artikel,Tag,Menge,status\na,x,2025-01-06,2,cancelled\n")
    names = {"customer": "kunde", "product": "Artikel", "date": "Tag", "quantity": "Menge"}
    options = {f"{role}_column": name for role, name in names.items()}
    assert bought(path, **options, status_column="") == [("a", "x", "2025-01-06", 2)]
    assert bought(path, **options) == []


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        (HEADER, {}, "No orders were found"),
        (HEADER + ",x,2025-01-06,1\n", {}, "No orders were found.*1 no customer"),
        ("who,product,date\na,x,2025-01-06\n", {}, "--customer-column.*who, product, date"),
        (HEADER + "a,x,2025-01-06,1\n", {"date_column": "when"}, "no column 'when'"),
        (HEADER + "a,x,soon,1\n", {}, r"unreadable date on line 2 \('soon'\)"),
        (HEADER + "a,x,2025-02-30,1\n", {}, "unreadable date on line 2"),
        (HEADER + "a,x,2025-01-06,two\n", {}, r"unreadable quantity on line 2 \('two'\)"),
        (HEADER + "a,x,2025-01-06,1,5\n", {}, "5 cells under 4 columns"),
        (HEADER + "a,x,2025-01-06,1\n" + "rubbish\n" * 9, {}, "9 of 10 lines.*line 3, line 4"),
    ],
)
def test_a_bad_file_gets_one_clear_error(write, text, options, message):
    with pytest.raises(DataError, match=message):
        read_orders(write(text), **options)


@pytest.mark.parametrize(
    "options", [{"timezone": "Mars/Base"}, {"encoding": "rot13"}, {"format": "x"}, {"colour": 1}]
)
def test_a_bad_option_is_named(write, options):
    with pytest.raises(UsageError, match="is not a"):
        read_orders(write(HEADER + "a,x,2025-01-06,1\n"), **options)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_few_bad_lines_are_counted_with_their_numbers(write, bought, request, chunked):
    if chunked:
        request.getfixturevalue("small_chunks")
    odd = "\na,x,never,1\na,x,2025-01-06,1,2\n,x,2025-01-06,1\nb,x,2025-01-06\n" + HEADER
    rows = bought(write(HEADER + FILLER + odd + "a,,2025-01-06,1\nTotal,,,104\n"))
    assert len(rows) == 101
    assert {reason: bought.report.examples(reason)[0].line for reason in bought.report.dropped} == {
        "empty row": 102,
        "unreadable date": 103,
        "malformed row": 104,
        "no customer": 105,
        "repeated header": 107,
        "no product": 108,
        "total or note": 109,
    }


def test_negative_lines_are_returns_and_zero_is_no_purchase(write, bought):
    text = "a,x,2025-01-06,3\na,x,2025-01-20,1\na,x,2025-01-25,-2\na,y,2025-01-06,0\n"
    assert bought(write(HEADER + text)) == [("a", "x", "2025-01-06", 2)]
    assert (bought.report.returns, bought.report.dropped) == (1, {"quantity 0": 1})


def test_a_status_is_one_lines_own_unless_the_line_only_follows_on(write, bought):
    text = """order_id,customer,date,status,product
1,a,2025-01-06,refunded,x
1,a,2025-01-06,,y
2,b,2025-01-07,Cancelled,x
2,,,,y
3,c,2025-01-08,on its way,x
,,,,y
"""
    assert [row[:2] for row in bought(write(text))] == [("a", "y"), ("c", "x"), ("c", "y")]


def test_guests_are_not_merged_into_one_customer(write, bought):
    text = "".join(f"{who},x,2025-01-06,1\n" for who in ("a", "Guest", "NULL", "0", "9999"))
    assert [row[0] for row in bought(write(HEADER + text), guests=["9999"])] == ["0", "a"]
    crowd = "".join(f"{n},x,2025-01-06,1\n0,x,2025-01-06,1\n" for n in range(1, 120))
    assert "0" not in {row[0] for row in bought(write(HEADER + crowd))}
    text = "customer_id,email,sku,date\n0,A@x.org,x,2025-01-06\n0,b@x.org,x,2025-01-06\n"
    assert [row[0] for row in bought(write(text))] == ["a@x.org", "b@x.org"]


def test_the_latest_facts_about_a_person_are_kept_and_no_address(write, bought):
    text = """customer,product,date,email,consent,age,gender,street
a,x,2025-02-06,,no,,,1 Way
a,x,2025-01-06,A@x.org,yes,41,female,1 Way
"""
    bought(write(text))
    person = {"email": "a@x.org", "consent": False, "age": 41, "gender": "F"}
    assert people_of(bought.orders).select(["customer", *person, "as_of"]).to_pylist() == [
        {"customer": "a", **person, "as_of": date(2025, 2, 6)}
    ]


def test_renamed_skus_follow_their_chain(write, bought):
    orders = write(HEADER + "a,01,2025-01-06,1\na,B,2025-01-06,1\na,C,2025-01-07,1\n")
    assert bought(orders, sku_map=write("old,new\n01,B\nB,C\n", "map.csv")) == [
        ("a", "C", "2025-01-06", 2),
        ("a", "C", "2025-01-07", 1),
    ]
    assert bought.orders.persistent_options == {"sku_map": {"01": "C", "B": "C"}}
    with pytest.raises(DataError, match="circle"):
        read_orders(orders, sku_map={"A": "B", "B": "C", "C": "B"})


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_a_frame_comes_back_as_its_own_kind(make):
    when = [datetime(2025, 1, 6, 9), datetime(2025, 1, 6, 18), datetime(2025, 1, 7)]
    frame = make({"customer": [17850.0, 17850.0, None], "product": [1, 1, 2], "date": when})
    result = read_orders(frame).purchases()
    assert isinstance(result, pl.DataFrame if make is pl.LazyFrame else type(frame))
    assert [list(map(str, pa.table(result)[name])) for name in ("customer", "quantity")] == [
        ["17850"],
        ["2.0"],
    ]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_pandas_dates_of_any_unit_are_read_and_gaps_are_noticed(bought, unit):
    when = pd.Series(["2025-01-06 23:59", None, "2025-02-03"], dtype=f"datetime64[{unit}]")
    frame = pd.DataFrame({"customer": "a", "product": "x", "date": when})
    expected = [("a", "x", "2025-01-06", 1), ("a", "x", "2025-02-03", 1)]
    assert bought(frame[::2]) == expected
    with pytest.raises(DataError, match="no date on line 2"):
        bought(frame)


def test_the_furthest_dates_that_arrow_can_hold_are_dropped_as_strays(bought):
    days = pa.array([-(2**31) + 1, *range(20_000, 20_300), 2**31 - 1], pa.int32())
    ids = ["a"] * len(days)
    frame = pa.table({"customer": ids, "product": ids, "date": days.view(pa.date32())})
    assert len(bought(frame)) == 300
    assert bought.report.dropped == {"stray date": 2}


def test_awkward_pandas_columns_are_read(bought):
    frame = pd.DataFrame(
        {
            "customer": pd.Categorical(["a", "b"], categories=["unused", "a", "b"]),
            "product": [85123, "85123A"],
            "quantity": pd.array([2, None], "Int64"),
            "notes": [{"a": 1}, object()],
        },
        index=pd.DatetimeIndex(["2025-01-06 23:30"] * 2, name="date", tz="America/New_York"),
    )
    assert bought(frame) == [("a", "85123", "2025-01-06", 2), ("b", "85123A", "2025-01-06", 1)]
    assert sorted(bought.orders.lines.ids("customer").to_pylist()) == ["a", "b"]
