"""Fit `mpg` and rank every customer, beside the same in vectorised pandas, from one frame."""

import time

import numpy as np
import pandas as pd
from scipy.special import digamma, polygamma

import buyagain
from benchmarks.tables import arguments, publish

K = 10
SHOPS = [(13_000, 10_000, 15), (130_000, 30_000, 3)]  # customers, products and rounds


def with_pandas(orders: pd.DataFrame) -> pd.DataFrame:
    """Integer keys, one sort, grouped sums and no Python loop over rows."""
    customer, customers = pd.factorize(orders["customer"])
    product, products = pd.factorize(orders["product"], sort=True)
    day = orders["date"].to_numpy("datetime64[D]").astype(np.int32)
    lines = pd.DataFrame({"pair": customer * len(products) + product, "day": day})
    pairs = lines.drop_duplicates().groupby("pair", sort=False)["day"].agg(["size", "min", "max"])
    pairs["customer"], pairs["product"] = np.divmod(pairs.index.to_numpy(), len(products))
    today, span = day.max() + 1, pairs["max"] - pairs["min"]
    pairs["interval"] = span / (pairs["size"] - 1)
    pairs["rate"] = ((pairs["size"] - 1) / (today - pairs["min"])).where(pairs["size"] > 1)
    pairs["log_rate"] = np.log(pairs["rate"])
    known = pairs.groupby("product").agg(
        buyers=("size", "size"),
        repeaters=("rate", "count"),
        interval=("interval", "mean"),
        rate=("rate", "mean"),
        log_rate=("log_rate", "mean"),
    )
    spread = (np.log(known["rate"]) - known["log_rate"]).clip(lower=0.001)
    alpha = (3 - spread + np.sqrt((spread - 3) ** 2 + 24 * spread)) / (12 * spread)
    for _ in range(3):
        alpha -= (np.log(alpha) - digamma(alpha) - spread) / (1 / alpha - polygamma(1, alpha))
    rcp = (known["repeaters"] / known["buyers"]).where(known["repeaters"] >= 2)

    def each(values: pd.Series) -> np.ndarray:
        return values.to_numpy()[pairs["product"].to_numpy()]

    since, usual = today - pairs["max"], pairs["interval"].to_numpy()
    usual = np.where(np.isnan(usual), each(known["interval"]), usual)
    waited = np.where(since < 2 * usual, 2 * abs(usual - since), since)
    rate = (pairs["size"] + each(alpha)) / (span + waited + each(alpha / known["rate"]))
    pairs["score"] = each(rcp) * -np.expm1(-rate)
    scored = pairs[["customer", "product", "score"]].dropna()
    best = scored.sort_values("score", ascending=False).groupby("customer", sort=False).head(K)
    best = best.sort_values(["customer", "score", "product"], ascending=[True, False, True])
    return best.assign(
        rank=best.groupby("customer").cumcount() + 1,
        customer=customers[best["customer"]],
        product=products[best["product"]],
    )


def with_buyagain(orders: pd.DataFrame) -> pd.DataFrame:
    model = buyagain.fit(orders, model="mpg", due=False, pooling=0, min_repeaters=2)
    return model.recommend(k=K)


def race(orders: pd.DataFrame, rounds: int) -> np.ndarray:
    """Return each side's times. They take turns, so that a slow spell of the machine hits both."""
    times, totals = np.zeros((2, rounds)), [0.0, 0.0]
    for turn in range(rounds):
        for side, run in enumerate((with_pandas, with_buyagain)):
            start = time.perf_counter()
            lists = run(orders)
            times[side, turn], totals[side] = time.perf_counter() - start, lists["score"].sum()
            del lists  # or else the other side would pay for freeing it
    assert np.isclose(*totals, rtol=1e-4), "the two versions disagree"
    return times


def main() -> None:
    asked = arguments(__doc__, data=False).parse_args()
    rows = []
    for customers, products, rounds in SHOPS:
        table = buyagain.simulate(customers, products, seed=3).orders()
        orders = table.select(["customer", "product", "date"]).to_pandas(date_as_object=False)
        orders = orders.astype({"customer": "str", "product": "str"})
        orders = orders.sort_values("date", kind="stable", ignore_index=True)
        theirs, ours = race(orders, rounds)
        best = [f"{times.min():.3g} s" for times in (theirs, ours)]
        ratios = theirs.min() / ours.min(), np.median(theirs / ours)
        rows.append([f"{len(orders):,}", *best, *(f"{ratio:.1f}×" for ratio in ratios)])
    header = ["lines", "pandas", "buyagain", "ratio", "median of the rounds' ratios"]
    publish("mpg-speed", header, rows, asked.write)


if __name__ == "__main__":
    main()
