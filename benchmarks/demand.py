"""Products' expected units beside the last 28 days' reorders, and cycles beside the true ones."""

import logging

import numpy as np
import pandas as pd

import buyagain
from benchmarks.spend import between, catalogue_in, fitted, orders_of
from benchmarks.tables import arguments, publish
from benchmarks.web_shop import frame

DAYS = 28
TEST = {
    "pet_food": ["2019-11-01", "2019-12-01", "2020-01-01"],
    "complete_journey": ["2017-10-10", "2017-11-07", "2017-12-05"],
}
VALIDATION = {
    "pet_food": ["2019-07-01", "2019-08-01", "2019-09-01", "2019-10-01"],
    "complete_journey": ["2017-05-03", "2017-06-20", "2017-07-18", "2017-08-15", "2017-09-12"],
}
# An ordinary month, the one with the yearly sale, the one after it, and the next.
WEB_CUTOFFS = ["2025-10-01", "2025-11-06", "2025-12-04", "2026-01-01"]
WEB_DAYS, TEST_SEEDS, VALIDATION_SEEDS = 1124, (1, 2, 3), (0,)
# Complete Journey counts fuel in thousandths of a gallon, which would drown all other products.
FUEL_FROM = 100


def outcomes(orders, cutoffs, catalogue):
    """Return `products` at each cutoff, with the units reordered after it and before it."""
    orders = orders.assign(first=orders.groupby(["customer", "product"]).date.transform("min"))
    tables = []
    for cutoff in map(pd.Timestamp, cutoffs):
        table = fitted(orders, cutoff, catalogue).products(at=cutoff.date()).set_index("product")
        after = between(orders[orders["first"] < cutoff], cutoff, DAYS)
        repeats = orders[orders["first"] < orders.date]
        before = between(repeats, cutoff - pd.Timedelta(days=DAYS), DAYS)
        table["truth"] = after.groupby("product").quantity.sum()
        table["last"] = before.groupby("product").quantity.sum()
        tables.append(table.fillna({"truth": 0, "last": 0}).assign(cutoff=cutoff))
    return pd.concat(tables)


def error_row(label, table):
    guesses = table[["expected_units", "last"]]
    errors = guesses.sub(table.truth, axis=0)
    figures = errors.abs().mean(), errors.pow(2).mean() ** 0.5
    totals = (f"{total / table.truth.sum():.0%}" for total in guesses.sum())
    return [label, *(f"{ours:,.3f} / {last:,.3f}" for ours, last in figures), " / ".join(totals)]


def simulated(seed):
    shop = buyagain.simulate(web_shop=True, days=WEB_DAYS, seed=seed)
    table = outcomes(frame(shop.orders()), WEB_CUTOFFS, shop.catalogue())
    packs = frame(shop.run_outs()).groupby("product").pack_days.first()
    return table.assign(pack_days=packs[packs > 0].reindex(table.index), seed=seed)


def main() -> None:
    parser, rows = arguments(__doc__), []
    parser.add_argument("--validation", action="store_true", help="on the days before the test's")
    asked = parser.parse_args()
    logging.disable(logging.WARNING)
    for name, cutoffs in (VALIDATION if asked.validation else TEST).items():
        orders = orders_of(asked.data / name)
        table = outcomes(orders, cutoffs, catalogue_in(asked.data / name))
        rows.append(error_row(f"`{name}`", table))
        rows += [error_row(f"from {day.date()}", own) for day, own in table.groupby("cutoff")]
        is_fuel = orders.groupby("product").quantity.max()[table.index].to_numpy() >= FUEL_FROM
        if name == "complete_journey":
            rows.append(error_row("without fuel", table[~is_fuel]))
    web = pd.concat(map(simulated, VALIDATION_SEEDS if asked.validation else TEST_SEEDS))
    rows.append(error_row("simulated web shop", web))
    write = asked.write and not asked.validation
    publish("demand", ["Ours / last 28 days", "MAE", "RMSE", "total over truth"], rows, write)

    rows = []
    for day, own in web.groupby("cutoff"):
        off = np.abs(own.cycle_days / own.pack_days - 1).dropna()
        totals = own.groupby("seed")[["expected_units", "truth"]].sum()
        levels = ", ".join(f"{level:+.1%}" for level in totals.expected_units / totals.truth - 1)
        rows.append([day.date(), f"{off.median():.1%}", f"{off.max():.1%}", levels])
    header = ["Simulated web shop", "median error of cycles", "worst", "units in all, by seed"]
    publish("cycles", header, rows, write)


if __name__ == "__main__":
    main()
