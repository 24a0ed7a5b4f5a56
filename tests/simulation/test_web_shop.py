import pandas as pd
import pyarrow as pa
import pytest

from buyagain.simulation import simulate


@pytest.fixture(scope="module")
def lines():
    shop = simulate(2000, web_shop=True)
    orders = shop.orders().to_pandas(date_as_object=False)
    return shop.run_outs().to_pandas(date_as_object=False).assign(subscription=orders.subscription)


def test_the_seed_decides_the_shop_and_the_batch_size_does_not():
    shop = simulate(50, web_shop=True)

    assert pa.concat_tables(shop.batches(7)).equals(shop.orders())
    assert not shop.orders().equals(simulate(50, web_shop=True, seed=1).orders())


def test_most_buy_once_and_the_rest_reorder_as_they_run_out(lines):
    by_hand = lines.assign(next=lines.groupby(["customer", "item"]).date.shift(-1))
    by_hand = by_hand[~by_hand.subscription]

    assert (lines.groupby("customer").date.nunique() == 1).mean() == pytest.approx(0.7, abs=0.04)
    assert (by_hand.next - by_hand.runs_out).dt.days.abs().median() < 5
    assert lines.pack_days[lines.pack_days > 0].agg(["min", "max"]).tolist() == [30, 240]
    assert 0.05 < lines.subscription.mean() < 0.3


def test_it_has_a_yearly_sale_and_renamed_and_retired_skus(lines):
    by_day, sold = lines.groupby("date").size(), lines.groupby("product").date.agg(["min", "max"])

    assert by_day["2024-11-29":"2024-12-02"].mean() > 3 * by_day["2024-10":"2024-10"].mean()
    assert 0 < (sold["min"]["P04S-2"] - sold["max"]["P04S"]).days < 30
    assert sold["max"]["P08S"] < pd.Timestamp("2025-03-01")


def test_the_command_writes_files_that_fit_takes(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = ["--out", "o.csv", "--catalogue", "p.csv", "--calendar", "s.csv", "--run-outs", "r.csv"]

    assert run("simulate", "--web-shop", "--customers", 100, *files).code == 0
    assert len(pd.read_csv("r.csv")) == len(pd.read_csv("o.csv"))
    given = ["o.csv", "--products", "p.csv", "--promotions", "s.csv", "--model", "frequency"]
    assert run("fit", *given, "--out", "model").code == 0
    assert "--web-shop" in run("simulate", "--calendar", "s.csv").err
