import io

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import buyagain
from buyagain.state import open_state


def test_due_writes_typed_rows_above_the_least_probability(run, model_folder, tmp_path):
    out = tmp_path / "due.parquet"

    result = run("due", model_folder, "--within", 7, "--min-probability", 0.3, "--out", out)

    table, everything = (
        pq.read_table(out),
        buyagain.load(model_folder).due(within=7, frame="pandas"),
    )
    assert result.code == 0 and "within 7 days. Dates suppose one within twice" in result.err
    assert table.schema.names[:6] == [
        "customer",
        "product",
        "probability",
        "due_date",
        "due_from",
        "due_to",
    ]
    assert table.schema.types[:6] == [pa.string()] * 2 + [pa.float64()] + [pa.date32()] * 3
    assert 0 < len(table) == (everything.probability >= 0.3).sum() < len(everything)


def test_by_customer_gives_one_row_each(run, model_folder, shop):
    rows = pd.read_csv(io.StringIO(run("due", model_folder, "--by-customer").out))

    orders = shop.orders().to_pandas().groupby("customer").date.nunique()
    assert rows.set_index("customer").orders.to_dict() == orders.to_dict()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--within", 0], "window of 0 days"),
        (["--horizon", 121], "from 1 to 120"),
        (["--min-probability", 30], "from 0 to 1"),
        (["--min-probability", "nan"], "from 0 to 1"),
        (["--at", "2025-02-01"], "--until 2025-02-01"),
        (["--customer", "nobody"], "'nobody'"),
    ],
)
def test_a_mistake_gets_one_message_and_no_rows(run, model_folder, flags, message):
    result = run("due", model_folder, *flags)

    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_simulate_feeds_fit_and_a_fit_without_due_dates_says_so(run, tmp_path):
    orders, catalogue, model = tmp_path / "orders.csv", tmp_path / "products.jsonl", tmp_path / "m"
    run("simulate", "--customers", 9, "--products", 12, "--out", orders, "--catalogue", catalogue)
    run("fit", orders, "--products", catalogue, "--model", "bgnbd", "--no-due", "--out", model)

    assert "Alderfield" in run("recommend", model).out
    assert "without due dates" in run("due", model).err


def test_due_follows_the_rules_that_recommend_follows(run, model_folder):
    def products(*flags):
        rows = run("due", model_folder, "--customer", "C000001", *flags).out.splitlines()
        return [row.split(",")[1] for row in rows[1:]]

    sold_out, hidden, excluded, *rest = products()
    with open_state(model_folder) as state:
        state.set_stock({sold_out: False})
        state.hide("C000001", hidden)

    assert rest
    assert products("--exclude", excluded) == rest
