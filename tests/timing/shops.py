"""Small shops whose customers' habits are known, so that answers can be worked out by hand."""

import csv
from datetime import date, timedelta

import numpy as np
import pandas as pd

import buyagain
from buyagain.reminders import Policy, remind

TODAY = date(2025, 12, 31)
COLUMNS = ["customer", "product", "date", "quantity", "subscription"]


def bought(customer, product, days_ago, quantity=1, subscription=False):
    return [
        (customer, product, TODAY - timedelta(int(n)), quantity, subscription) for n in days_ago
    ]


def buyers(product, lasts, count, days=720, once=0.7):
    """Most buy once. The rest reorder as it runs out, give or take 5%, until one in ten stops."""
    random, lines = np.random.default_rng(lasts), []
    for number in range(count):
        ago, stays = random.integers(1, days), lasts and random.random() > once
        while ago > 0:
            lines += bought(f"{product} {number}", product, [ago])
            if not stays or random.random() < 0.1:
                break
            ago -= round(lasts * random.normal(1, 0.05))
    return lines


def frame(lines):
    return pd.DataFrame(lines, columns=COLUMNS)


def fitted(lines, **options):
    return buyagain.fit(frame(lines), **{"model": "frequency", **options})


def due_in_days(recommender, **options):
    """Return `due` by customer and product, with dates as days from TODAY."""
    rows = recommender.due(at=TODAY, frame="pandas", **options)
    for name in "due_date", "due_from", "due_to", "runs_out":
        rows[name] = (rows[name] - pd.Timestamp(TODAY)).dt.days
    return rows.set_index(["customer", "product"]).sort_index()


def reminded(recommender, out, **policy):
    """Return the products in each of today's reminders, and the summary."""
    policy = Policy(holdout=0, consent_checked_elsewhere=True, max_age_days=30, **policy)
    summary = remind(recommender, out, policy, at=TODAY, dry_run=True)
    rows = csv.DictReader(out.read_text().splitlines())
    found = {row["customer"]: {row[f"product_{n}"] for n in (1, 2, 3)} - {""} for row in rows}
    return found, summary
