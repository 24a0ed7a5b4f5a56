"""Run `update` and `remind` every day for a year in the simulated web shop, whose run-out days are
known. Also test the sale's month, long cycles' dates, and shops of 50 customers."""

import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import buyagain
from benchmarks.tables import arguments, publish
from buyagain.evaluation.reminder_rules import FIXED, OURS
from buyagain.evaluation.reminders import evaluate_reminders
from buyagain.recommender.lifecycle.builder import LedgerBuilder, read
from buyagain.reminders import Policy, remind
from buyagain.settings import Settings

DAY = pd.Timedelta(days=1)
START, END = pd.Timestamp("2025-01-01"), pd.Timestamp("2026-01-01")
REFIT_DAYS = 91
# A reminder is in time from so many days before the product runs out to so many after.
EARLY, IN_TIME, LATE = 30, 14, 120
LONG_CYCLE = 45
SMALL_SHOPS, SMALL_CUSTOMERS = 40, 50


def frame(table):
    return table.to_pandas(date_as_object=False)


def fitted(shop, orders, until, **options):
    known = orders[orders.date < until]
    return buyagain.fit(known, products=shop.catalogue(), model="mpg", **options)


def reminders_sent(shop, orders):
    """Return a row for each product in each reminder, with nobody held out."""
    sent = []
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = Path(scratch, "model"), Path(scratch, "today.parquet")
        for number, day in enumerate(pd.date_range(START, END - DAY)):
            if number % REFIT_DAYS == 0:
                model = fitted(shop, orders, day, out=folder, replace=True)
            elif len(new := orders[orders.date == day - DAY]):
                model.update(new)
            remind(model, out, Policy(holdout=0), at=day.date())
            today = pd.read_parquet(out)
            for column in today.filter(regex=r"^product_\d"):
                sent.append(today[["customer"]].assign(product=today[column], sent=day).dropna())
    return pd.concat(sent)


def reminder_rows(shop, orders):
    truth = frame(shop.run_outs()).assign(**orders[["subscription", "consent"]]).sort_values("date")
    by_item = truth.groupby(["customer", "item"])
    truth = truth.assign(next=by_item.date.shift(-1), first=by_item.cumcount() == 0)
    sent = reminders_sent(shop, orders).merge(truth[["product", "item"]].drop_duplicates())
    sent = sent.drop(columns="product").astype({"sent": truth.date.dtype}).sort_values("sent")
    sent = pd.merge_asof(
        sent, truth.reset_index(), left_on="sent", right_on="date", by=["customer", "item"],
        allow_exact_matches=False,
    )  # fmt: skip
    late = (sent.sent - sent.runs_out).dt.days

    last_sold = truth.groupby("product").date.transform("max")
    ran_out = truth[
        truth.consent
        & ~truth.subscription
        & truth.runs_out.between(START + EARLY * DAY, END - IN_TIME * DAY)
        & ~(truth.next < truth.runs_out)
        & (last_sold >= truth.runs_out)  # else it is rightly off sale
    ]
    rows = []
    for first in True, False:
        for is_long in False, True:
            own = ran_out[
                (ran_out["first"] == first) & ((ran_out.pack_days > LONG_CYCLE) == is_long)
            ]
            reached = [late.between(-EARLY, days) for days in (LATE, IN_TIME, 0)]
            rows.append(
                [
                    f"{'First' if first else 'Later'} orders, "
                    f"{'long' if is_long else 'short'} cycles",
                    f"{len(own):,}",
                    *(f"{own.index.isin(sent['index'][which]).mean():.1%}" for which in reached),
                ]
            )
    astray = 1 - late.between(-EARLY, LATE).mean()
    return [
        *rows,
        [
            f"Reminders over {EARLY} days early or {LATE} late",
            f"{len(sent):,}",
            f"{astray:.1%}",
            "",
            "",
        ],
    ]


def with_next(due, orders, day):
    later = orders[orders.date >= day].groupby(["customer", "product"]).date.min()
    return due.join(later.rename("next"), ["customer", "product"])


def sale_rows(shop, orders):
    """Predict, on the first of each month, who will reorder in it."""
    rows = []
    for month in pd.date_range("2025-10-01", periods=3, freq="MS"):
        cells = []
        for promotions in None, shop.promotions():
            due = fitted(shop, orders, month, promotions=promotions).due(
                at=month, within=month.days_in_month
            )
            came = (with_next(due, orders, month).next < month + month.days_in_month * DAY).sum()
            cells.append(f"{due.probability.sum() / came:.2f}")
        rows.append([f"{month:%B}", f"{came:,}", *cells])
    return rows


def date_rows(shop, orders):
    """Judge the default dates of those who bought in the last month, and did reorder."""
    day = START + 90 * DAY
    due = with_next(fitted(shop, orders, day).due(at=day), orders, day).dropna(subset="next")
    truth = frame(shop.run_outs())
    latest = truth[truth.date < day].drop_duplicates(["customer", "product"], keep="last")
    due = due.merge(latest[latest.date >= day - 30 * DAY][["customer", "product", "pack_days"]])
    return [
        [
            "60 days or more" if is_long else "under 60 days",
            f"{len(own):,}",
            f"{(own.due_date - own.next).dt.days.median():+.0f}",
            f"{(own.due_date - own.next).dt.days.abs().median():.0f}",
            f"{own.next.between(own.due_from, own.due_to).mean():.0%}",
        ]
        for is_long, own in due.groupby(due.pack_days >= 60)
    ]


def small_shop_rows(seed, data):
    """Pool the reminder backtests of many shops of 50 customers."""
    seeds = range(seed * SMALL_SHOPS, (seed + 1) * SMALL_SHOPS)
    shops = {
        "Simulated": [
            buyagain.simulate(SMALL_CUSTOMERS, days=540, web_shop=True, seed=n).orders()
            for n in seeds
        ]
    }
    if data:
        pets = pd.read_parquet(data / "pet_food/orders.parquet")
        pets = pets[pd.to_datetime(pets.date) < "2019-11-01"] if seed else pets
        ids = pets.customer.drop_duplicates()
        shops["From `pet_food`"] = [
            pets[pets.customer.isin(ids.sample(SMALL_CUSTOMERS, random_state=n))] for n in seeds
        ]
    rows = []
    for name, own in shops.items():
        found = (LedgerBuilder.of(read(orders, {})).training_data(Settings()) for orders in own)
        found = [result for result in map(evaluate_reminders, found) if result]
        reorders = [result.reorders for result in found]
        caught = [
            np.average([r.methods[n].caught for r in found], weights=reorders)
            for n in (OURS, FIXED)
        ]
        rows.append([name, f"{sum(reorders):,}", *(f"{share:.1%}" for share in caught)])
    return rows


def main():
    parser = arguments(__doc__, data=False)
    parser.add_argument("data", type=Path, nargs="?", help="the public data, for real small shops")
    parser.add_argument("--validation", action="store_true", help="other seeds")
    parser.add_argument("--only", choices=["sale", "dates", "small", "year"], action="append")
    asked = parser.parse_args()
    logging.getLogger("buyagain").setLevel(logging.ERROR)
    shop = buyagain.simulate(web_shop=True, seed=int(asked.validation))
    orders = frame(shop.orders())
    tables = {
        "sale": (
            ["Predicted / observed", "reorders", "no calendar", "with `--promotions`"],
            lambda: sale_rows(shop, orders),
        ),
        "dates": (
            ["Pack lasts", "reorders", "median bias", "median days off", "in the 80% range"],
            lambda: date_rows(shop, orders),
        ),
        "small": (
            [f"{SMALL_SHOPS} shops of {SMALL_CUSTOMERS} customers", "reorders", OURS, FIXED],
            lambda: small_shop_rows(shop.seed, asked.data),
        ),
        "year": (
            ["", "ran out", f"by {LATE} days after", f"by {IN_TIME} days after", "by the day"],
            lambda: reminder_rows(shop, orders),
        ),
    }
    for name in asked.only or tables:
        header, rows = tables[name]
        publish(f"web_shop_{name}", header, rows(), asked.write and not asked.validation)


if __name__ == "__main__":
    main()
