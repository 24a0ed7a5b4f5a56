"""lifetimes' BG/NBD, one fit a product, ranking by the purchases expected in the next week."""

import contextlib
import io
import warnings

import pandas as pd
from lifetimes import BetaGeoFitter
from lifetimes.utils import ConvergenceError

from benchmarks.peers.contest import Fitted, K, compete

# Its advice when a fit fails is a larger penalty.
PENALTIES = (0.0, 0.001, 0.01, 0.1)


def expected_purchases(buyers):
    """Return each buyer's expectation, and how many fits failed on the way to it."""
    columns = buyers["frequency"], buyers["recency"], buyers["T"]
    for failures, penalty in enumerate(PENALTIES):
        with contextlib.suppress(ConvergenceError), contextlib.redirect_stdout(io.StringIO()):
            fitted = BetaGeoFitter(penalty).fit(*columns)
            return fitted.predict(7, *columns), failures
    return 7 * buyers["frequency"] / buyers["T"], len(PENALTIES)


def fit(orders, day):
    ages = orders.assign(age=(day - orders["date"]).dt.days).groupby(["customer", "product"])["age"]
    pairs = ages.agg(frequency="nunique", T="max", recency="min").reset_index()
    pairs["frequency"] -= 1
    pairs["recency"] = pairs["T"] - pairs["recency"]
    with warnings.catch_warnings(action="ignore"):
        products = (expected_purchases(buyers) for _, buyers in pairs.groupby("product"))
        scores, failures = zip(*products, strict=True)
    # It has no call for a customer's list, so scores are made with the fit and then looked up.
    pairs = pairs.assign(score=pd.concat(scores)).set_index("customer")

    def recommend(customers):
        own = pairs.loc[customers].sort_values("score", ascending=False)
        return own.groupby("customer").head(K).reset_index()

    failed, lost = sum(map(bool, failures)), failures.count(len(PENALTIES))
    note = f"{failed} of {len(failures)} fits did not converge, {lost} not even with a penalty"
    return Fitted(recommend, note=note)


compete(fit)
