"""The same orders, saved or typed in other ways, give the same purchases or a clear refusal."""

import csv
import io
from datetime import date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from buyagain.days import to_date, to_day
from buyagain.errors import DataError
from buyagain.ingest import read_orders
from buyagain.ingest.parsing.numbers import parse_number
from buyagain.ledger.calendar import plausible_span

NAMES = ["customer", "product", "date", "quantity"]
CLEAN = [
    ("Chloé", "00417", "2025-01-06", 1.5),
    ("Chloé", 'Café; 4" wide, dark', "2025-03-25", 1200),
    ("Søren", "00417", "2025-02-03", 2),
]


def as_csv(separator=",", dates="%Y-%m-%d", number="{:g}".format, names=NAMES, end="\n"):
    text = io.StringIO()
    rows = [(c, p, f"{datetime.fromisoformat(d):{dates}}", number(q)) for c, p, d, q in CLEAN]
    csv.writer(text, delimiter=separator, lineterminator=end).writerows([names, *rows])
    return text.getvalue()


def one_column(write, role, values):
    rows = [{"date": "2025-01-06", "quantity": "1", role: value} for value in values]
    lines = [f"c{n};x;{row['date']};{row['quantity']}\n" for n, row in enumerate(rows)]
    return write("customer;product;date;quantity\n" + "".join(lines))


LAYOUTS = {
    "tabs": as_csv("\t"),
    "bars": as_csv("|"),
    "decimal commas": as_csv(";", number=lambda q: f"{q:_.2f}".translate({46: 44, 95: 46})),
    "thousands": as_csv(number="{:,}".format),
    "capitals": as_csv(names=[f" {name.upper()} " for name in NAMES]),
    "Windows line ends": as_csv(end="\r\n"),
    "old Mac line ends": as_csv(end="\r"),
    "empty rows": "\n" + as_csv(end="\n,,,\n\n"),
    "a title": "Sales by customer\nFrom,2025-01-01,to,2025-04-01,inclusive\n\n" + as_csv(";"),
    "a separator hint": "sep=;\n" + as_csv(";"),
    "a footer": as_csv() + "Exported by the till\n",
    "separators end the rows": as_csv(end=",\n").replace(",\n", "\n", 1),
    "a separator ends the header": as_csv().replace("\n", ",\n", 1),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_another_layout_gives_the_same_purchases(write, bought, name):
    assert bought(write(LAYOUTS[name])) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
def test_another_encoding_gives_the_same_purchases(write, bought, encoding):
    assert bought(write(as_csv(), encoding=encoding)) == CLEAN


def test_an_accent_far_down_decides_the_encoding(write, bought):
    text = "customer,product,date\n" + "a,x,2025-01-06\n" * 80_000 + "Zoë,x,2025-01-06\n"
    assert bought(write(text, encoding="cp1252"))[0][0] == "Zoë"


def test_windows_text_need_not_look_like_prose(write, bought):
    text = "customer,product,date\n" + "é,£½ ÀÉÎ™,2025-01-06\n" * 30
    assert bought(write(text, encoding="cp1252")) == [("é", "£½ ÀÉÎ™", "2025-01-06", 30)]
    assert "--encoding" in bought.report.summary()


def test_utf_8_need_not_look_like_prose_and_outranks_a_named_encoding(write, bought):
    path = write("customer,product,date\nº,€5,2025-01-06\n")
    assert bought(path) == bought(path, encoding="cp1251") == [("º", "€5", "2025-01-06", 1)]


def test_an_unusual_encoding_can_be_named(write, bought):
    path = write("customer,product,date\nЮля,чай,2025-01-06\n", encoding="cp1251")
    assert bought(path, encoding="cp1251") == [("Юля", "чай", "2025-01-06", 1)]


@pytest.mark.parametrize("row", ['a,"x,2025-01-06,ok\n', 'a,x,2025-01-06,"open\n'])
def test_a_quote_left_open_swallows_nothing_silently(write, row):
    rows = "b,y,2025-01-07,ok\n" * 50
    with pytest.raises(DataError, match=r"line 52: a quote"):
        read_orders(write(f"customer,product,date,note\n{rows}{row}{rows}"))


@pytest.mark.parametrize(
    "dates",
    [
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%B %d, %Y"),
        *("%d-%b-%y", "%m/%d/%Y 11:05 PM", "%Y-%m-%dT23:40:00-05:00", "%a %b %d 10:00:00 UTC %Y"),
        *("%A, %d %B %Y at 9:15", "%a, %d %b %Y 23:40:00 -0500", "%Y年%m月%d日"),
    ],
)
def test_another_date_format_gives_the_same_purchases(write, bought, dates):
    assert bought(write(as_csv(dates=dates))) == CLEAN


@pytest.mark.parametrize(
    "written",
    ["45720", "45720.75", "1741089600", "1741089600000", "mardi 4 mars 2025", "4. März 2025"],
)
def test_serials_unix_times_and_foreign_months(write, bought, written):
    assert bought(one_column(write, "date", [written]))[0][2] == "2025-03-04"


def test_dates_that_could_go_either_way_are_refused_with_the_flag(write, bought):
    path = one_column(write, "date", ["01/02/2025", "03/04/2025"])
    with pytest.raises(DataError, match=r"'01/02/2025'.*--day-first or --month-first"):
        read_orders(path)
    assert bought(path, day_first=True)[0][2] == "2025-02-01"
    assert bought(path, day_first=False)[0][2] == "2025-01-02"


def test_one_late_date_settles_the_whole_file(write, bought, small_chunks):
    rows = bought(one_column(write, "date", ["01/02/2025"] * 60 + ["13/02/2025"]))
    assert {row[2] for row in rows} == {"2025-02-01", "2025-02-13"}


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["13/01/2025", "01/14/2025"], "day first, like '13/01/2025', and with the month first"),
        (["25-01-06", "25-02-13", "25-03-20"], "--date-format %y-%m-%d"),
        (["2025-06-01", "2025-09-01", "2025-04-02", "14/01/2025"], "swapped day and month"),
    ],
)
def test_dates_that_invite_a_misreading_are_refused(write, dates, message):
    with pytest.raises(DataError, match=message):
        read_orders(one_column(write, "date", dates))


def test_a_date_format_can_be_given(write, bought):
    path = one_column(write, "date", ["25-01-06", "25-02-13 10:00"])
    assert [row[2] for row in bought(path, date_format="%y-%m-%d")] == ["2025-01-06", "2025-02-13"]


@pytest.mark.parametrize(
    ("written", "as_written", "in_new_york"),
    [
        ("2025-02-01T03:40:00Z", "02-01", "01-31"),
        ("2025-02-01 03:40:00", "02-01", "01-31"),
        ("2025-01-31 22:40:00 -0500", "01-31", "01-31"),
        ("2025-02-01T09:00:00+05:30", "02-01", "01-31"),
        ("2025-07-01 04:30:00 UTC", "07-01", "07-01"),
        ("Feb 1, 2025 12:10 AM", "02-01", "01-31"),
        ("Feb 1, 2025 3:10 PM", "02-01", "02-01"),
        ("2025-02-01", "02-01", "02-01"),
        (datetime(2025, 2, 1, 3, 40), "02-01", "01-31"),
        (datetime(2025, 2, 1), "02-01", "02-01"),
        (datetime.fromisoformat("2025-02-01T00:00Z"), "02-01", "01-31"),
    ],
)
def test_a_time_zone_moves_stamps_but_not_dates(bought, written, as_written, in_new_york):
    table = pa.table({"customer": ["a"], "product": ["x"], "date": [written]})
    assert bought(table)[0][2] == f"2025-{as_written}"
    assert bought(table, timezone="America/New_York")[0][2] == f"2025-{in_new_york}"


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("-$9.00", -9),
        ("(9.50)", -9.5),
        ("9-", -9),
        ("1 200.5 €", 1200.5),
        ("1'200", 1200),
        ("n/a", None),
    ],
)
def test_numbers_with_signs_and_units(written, value):
    assert parse_number(written, decimal_comma=False) == value


@settings(max_examples=60)
@given(st.integers(-(10**11), 10**11))
def test_a_sum_of_money_reads_back_in_both_styles(cents):
    english = f"{cents / 100:,.2f}"
    assert parse_number(english, False) == cents / 100
    assert parse_number(english.translate({44: 46, 46: 44}), True) == cents / 100


def test_a_number_that_could_go_either_way_is_refused_with_the_flag(write, bought):
    path = one_column(write, "quantity", ["1.250", "2"])
    with pytest.raises(DataError, match=r"'1.250'.*--decimal-comma"):
        read_orders(path)
    assert bought(path, decimal_comma=True)[0][3] == 1250
    assert bought(path, decimal_comma=False)[0][3] == 1.25


def test_stray_dates_are_counted_and_do_not_move_the_last_day(write, bought):
    dates = ["2025-01-06", "1970-01-01", "2025-01-20", "2099-12-31", "2025-02-03"]
    assert len(bought(one_column(write, "date", dates))) == 3
    assert bought.report.dropped == {"stray date": 2}
    assert to_date(bought.orders.lines.last_day) == date(2025, 2, 3)
    assert set(bought.orders.lines.table()["seen"].to_pylist()) == {date(2025, 2, 3)}


def daily(first, days, lines=50):
    return {str(date.fromisoformat(first) + timedelta(n)): lines for n in range(days)}


@pytest.mark.parametrize(
    ("real", "stray"),
    [
        ({"2021-03-01": 1, "2023-01-05": 2, "2023-02-01": 3, "2025-05-01": 1}, {}),
        ({"2022-06-01": 1} | daily("2025-01-01", 100), {"2015-02-01": 1}),
        (daily("2017-01-01", 365), {"2020-01-01": 2}),
        (daily("2025-01-01", 140), {"2025-11-20": 1}),
        (daily("2025-04-01", 100), {}),
        (daily("2010-01-01", 60) | daily("2025-01-01", 90), {}),
        ({"2025-05-01": 1}, {"1970-01-01": 5, "2099-01-01": 5}),
    ],
    ids=["sparse", "old typo", "past typo", "future typo", "simulated", "two eras", "outnumbered"],
)
def test_strays_are_judged_against_the_rest(real, stray):
    days, counts = np.array(sorted((to_day(day), n) for day, n in (real | stray).items())).T
    span = plausible_span(days, counts, today=to_day("2025-06-01"))
    assert span == (to_day(min(real)), to_day(max(real)))
