"""Cornac's TIFU-KNN with the settings published for Ta-Feng, which are its defaults."""

import numpy as np
import pandas as pd
from cornac.data import BasketDataset
from cornac.models import TIFUKNN

from benchmarks.peers.contest import Fitted, K, as_lists, compete

SAMPLE = 200


def fit(orders, day):
    orders = orders.sort_values(["customer", "date"])
    # Its fit drops each customer's last basket, so each gets a last one to lose.
    lines = pd.concat([orders, orders.drop_duplicates("customer").assign(date=day)])
    lines["basket"] = lines.groupby(["customer", "date"]).ngroup()
    data = BasketDataset.from_ubi(lines[["customer", "basket", "product"]].to_numpy().tolist())
    model, products = TIFUKNN().fit(data), np.array(list(data.iid_map))

    def best(customer):
        user = data.uid_map[customer]
        baskets = [data.uir_tuple[1][data.baskets[b]] for b in data.user_basket_data[user][:-1]]
        return np.argpartition(-model.score(user, baskets), K)[:K]

    return Fitted(lambda asked: as_lists(asked, products[list(map(best, asked))]))


compete(fit, SAMPLE)
