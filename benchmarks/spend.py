"""Customers' expected spend beside BG/NBD with Gamma-Gamma, and beside the last period's."""

import logging
import tempfile
from pathlib import Path

import pandas as pd

import buyagain
from benchmarks.environments import run_module
from benchmarks.tables import arguments, publish

# A cutoff and the days after it: the second half of the orders, or their last year.
TEST = {
    "online_retail": [("2011-06-06", 187)],
    "complete_journey": [("2017-07-03", 182)],
    "amazon": [("2021-01-01", 365)],
    "cdnow": [("1997-10-01", 273)],
}
# Each ends before the test's cutoff.
VALIDATION = {
    "online_retail": [("2011-03-05", 93), ("2011-03-20", 78), ("2011-04-05", 62)],
    "complete_journey": [("2017-04-02", 91), ("2017-05-03", 60)],
    "amazon": [("2018-07-02", 181), ("2019-01-01", 365), ("2020-01-01", 365)],
    "cdnow": [("1997-05-20", 134), ("1997-06-10", 113), ("1997-07-01", 92)],
}


def orders_of(folder):
    if (folder / "orders.csv").exists():
        orders = pd.read_csv(folder / "orders.csv", dtype={"customer": str})
    else:
        orders = pd.read_parquet(folder / "orders.parquet")
    days = pd.to_datetime(orders.date).dt.normalize()
    return orders.astype({"customer": str, "product": str}).assign(date=days)


def fitted(orders, cutoff, catalogue):
    """The tables read only the curves, so the quickest ranker will do."""
    known = orders[orders.date < cutoff]
    return buyagain.fit(known, products=catalogue, model="frequency", modes=["again"])


def catalogue_in(folder):
    return next(folder.glob("products.parquet"), None)


def between(orders, first, days):
    return orders[(orders.date >= first) & (orders.date < first + pd.Timedelta(days=days))]


def by_lifetimes(orders, cutoff, days):
    with tempfile.TemporaryDirectory() as scratch:
        given, out = Path(scratch, "orders.parquet"), Path(scratch, "spend.parquet")
        orders.loc[orders.date < cutoff, ["customer", "date", "amount"]].to_parquet(given)
        run_module("lifetimes", "peers.lifetimes_spend", given, cutoff.date(), days, out)
        return pd.read_parquet(out).expected_spend


def main() -> None:
    parser, rows = arguments(__doc__), []
    parser.add_argument("--validation", action="store_true", help="on the days before the test's")
    asked = parser.parse_args()
    logging.disable(logging.WARNING)
    for name, periods in (VALIDATION if asked.validation else TEST).items():
        orders = orders_of(asked.data / name)
        for first, days in periods:
            cutoff = pd.Timestamp(first)
            model = fitted(orders, cutoff, catalogue_in(asked.data / name))
            table = model.customers(within=days, at=first).set_index("customer")
            before = between(orders, cutoff - pd.Timedelta(days=days), days)
            table["last"] = before.groupby("customer").amount.sum()
            table["truth"] = between(orders, cutoff, days).groupby("customer").amount.sum()
            table["lifetimes"] = by_lifetimes(orders, cutoff, days)
            spend = table[["expected_spend", "lifetimes", "last"]].fillna({"last": 0})
            truth = table.truth.fillna(0)
            errors = spend.sub(truth, axis=0).pow(2).mean(skipna=False)
            rows.append(
                [
                    f"`{name}`, {days} days from {first}",
                    *(f"{error**0.5:,.1f}" for error in errors),
                    f"{errors.expected_spend / errors.lifetimes - 1:+.1%}",
                    *(f"{total / truth.sum():.0%}" for total in spend.sum().iloc[:2]),
                ]
            )
    header = ["", "RMSE", "lifetimes'", "last period's", "squared error against lifetimes"]
    header += "total over truth", "lifetimes' total"
    publish("spend", header, rows, asked.write and not asked.validation)


if __name__ == "__main__":
    main()
