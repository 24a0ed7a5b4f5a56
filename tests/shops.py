"""Small order tables written out by hand."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import buyagain
from buyagain.ledger.histories import Histories

START = date(2025, 1, 1)


def on(day):
    return START + timedelta(day)


def orders_of(purchases):
    """Turn {(customer, product): [days from START]} into a table of orders."""
    rows = [
        {"customer": customer, "product": product, "date": on(day)}
        for (customer, product), days in purchases.items()
        for day in days
    ]
    return pa.Table.from_pylist(rows)


def fitted(purchases, model="frequency", **settings):
    return buyagain.fit(orders_of(purchases), model=model, due=False, **settings)


def scores(recommender, customer, **asked):
    rows = recommender.recommend(customer, **asked).to_pylist()
    return {row["product"]: row["score"] for row in rows}


def listed(recommender, customer, **asked):
    return list(scores(recommender, customer, **asked))


def split(orders, cutoff):
    early = pc.less(orders["date"], cutoff)
    return orders.filter(early), orders.filter(pc.invert(early))


def by_customer(lists):
    return lists.sort_by([("customer", "ascending"), ("rank", "ascending")])


def histories_of(*customers):
    """Each argument is one customer's {product number: [days]}."""
    rows = [(c, p, d) for c, own in enumerate(customers) for p, days in own.items() for d in days]
    ones = np.ones(len(rows))
    return Histories.blank(len(customers)).with_lines(*np.array(rows).reshape(-1, 3).T, ones, ones)
