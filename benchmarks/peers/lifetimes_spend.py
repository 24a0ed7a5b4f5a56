"""lifetimes' BG/NBD with Gamma-Gamma: each customer's spend in the coming days.

Arguments: a Parquet file of orders, the cutoff, the days, and the file to write.
"""

import sys
import warnings

import pandas as pd
from lifetimes import BetaGeoFitter, GammaGammaFitter
from lifetimes.utils import ConvergenceError, summary_data_from_transaction_data

# Its advice when a fit fails is a larger penalty.
PENALTIES = (0.0, 0.001, 0.01, 0.1)


def converged(fitter, *columns, **options):
    for penalty in PENALTIES:
        try:
            return fitter(penalty).fit(*columns, **options)
        except ConvergenceError:
            continue
    raise SystemExit(f"{fitter.__name__} did not converge with any of the penalties {PENALTIES}.")


def main(orders, cutoff, days, out):
    people = summary_data_from_transaction_data(
        pd.read_parquet(orders), "customer", "date", "amount",
        observation_period_end=pd.Timestamp(cutoff) - pd.Timedelta(days=1),
    )  # fmt: skip
    counts = people["frequency"], people["recency"], people["T"]
    purchases = converged(BetaGeoFitter, *counts).predict(int(days), *counts)
    paid = people[(people["frequency"] > 0) & (people["monetary_value"] > 0)]
    values = converged(
        GammaGammaFitter, paid["frequency"], paid["monetary_value"], q_constraint=True
    ).conditional_expected_average_profit(people["frequency"], people["monetary_value"])
    # Its formula gives NaN for a few customers, who then keep their past rate.
    purchases = purchases.fillna(int(days) * people["frequency"] / people["T"].clip(1))
    (purchases * values).rename("expected_spend").to_frame().to_parquet(out)


with warnings.catch_warnings(action="ignore"):
    main(*sys.argv[1:])
