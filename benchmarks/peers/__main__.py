"""Run buyagain and its peers on the same orders, and compare accuracy, time and memory."""

import json
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.environments import run_module
from benchmarks.tables import arguments, publish

# Each contest: the orders, the peer's library and name, and the model of ours that meets it.
CONTESTS = [
    ("ta_feng", "rectools", "RecTools 0.19, two stages", "auto"),
    ("ta_feng", "implicit", "implicit 0.7.3, cosine", "itemknn"),
    ("ta_feng", "cornac", "Cornac 3.0.1, TIFU-KNN", "tifuknn"),
    ("top_products", "lifetimes", "lifetimes 0.11.3, BG/NBD", "bgnbd"),
]
COSTS = {
    "fit": "Fit",
    "all": "All customers",
    "one": "One, as a frame",
    "quickest": "One, quickest call",
    "memory": "Peak memory",
}
TOP_PRODUCTS = 200


def split(data, name, weeks_back):
    """Return the orders before a cutoff, the cutoff, and known customers' next baskets."""
    path = "ta_feng/taiw_orders.parquet" if name == "ta_feng" else "complete_journey/orders.parquet"
    orders = pd.read_parquet(data / path).astype({"date": "datetime64[ns]"})
    for column in ("customer", "product"):  # Whole numbers are the ids that suit the peers best.
        orders[column] = pd.factorize(orders[column], sort=True)[0]
    cutoff = orders["date"].max() - pd.Timedelta(days=7 * weeks_back - 1)
    if name == "top_products":
        sales = orders.loc[orders["date"] < cutoff, "product"].value_counts()
        orders = orders[orders["product"].isin(sales.index[:TOP_PRODUCTS])]
    past = orders[orders["date"] < cutoff]
    week = orders[orders["date"].between(cutoff, cutoff + pd.Timedelta(days=6))]
    week = week[week["customer"].isin(past["customer"])]
    first = week[week["date"] == week.groupby("customer")["date"].transform("min")]
    return past, cutoff, first[["customer", "product"]].drop_duplicates()


def run(library, orders, cutoff, *options):
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "orders.parquet"), Path(folder, "result.json")
        orders.to_parquet(source, index=False)
        run_module(library, f"peers.with_{library}", source, cutoff.date(), target, *options)
        return json.loads(target.read_text())


def recall(result, baskets):
    hits = pd.MultiIndex.from_frame(baskets).isin(list(map(tuple, result["lists"])))
    return baskets.assign(hit=hits).groupby("customer")["hit"].mean().mean()


def seconds(value):
    return f"{value:,.0f} s" if value >= 100 else f"{value:.3g} s"


def row(label, result, baskets):
    return [
        label,
        f"{recall(result, baskets):.3f}",
        seconds(result["fit"]),
        seconds(result["all"]),
        *(f"{result[key] * 1e3:.3g} ms" for key in ("one", "quickest")),
        f"{result['memory'] / 1e6:,.0f} MB",
        result["note"],
    ]


def main():
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=[contest[1] for contest in CONTESTS], help="one peer")
    parser.add_argument("--weeks-back", type=int, default=1, help="1 tests on the last week")
    options = parser.parse_args()
    table = []
    for data, library, label, model in CONTESTS:
        if options.only not in (None, library):
            continue
        print(f"{label} and {model}", flush=True)
        orders, cutoff, baskets = split(options.data, data, options.weeks_back)
        # A rehearsal compiles our kernels, as the peers' were compiled when they were built.
        run("buyagain", orders[orders["customer"] % 4 == 0], cutoff, model)
        theirs, ours = run(library, orders, cutoff), run("buyagain", orders, cutoff, model)
        if len(theirs["asked"]) < len(ours["asked"]):
            overall = f"{recall(ours, baskets):.3f} on all"
            baskets = baskets[baskets["customer"].isin(theirs["asked"])]
            theirs["note"] = f"time scaled up from {len(theirs['asked'])} customers"
            ours["note"] = f"both recalls on the {baskets['customer'].nunique()} tested; {overall}"
        ratios = [f"{theirs[key] / ours[key]:,.1f}×" for key in COSTS]
        table += [
            row(label, theirs, baskets),
            row(f"buyagain `{model}`", ours, baskets),
            ["*theirs ÷ ours*", "", *ratios, ""],
        ]
    publish("peers", ["", "Recall@10", *COSTS.values(), "Notes"], table, options.write)


if __name__ == "__main__":
    main()
