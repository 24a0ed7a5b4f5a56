"""implicit's cosine neighbours on the matrix that `itemknn` uses: shares of purchases."""

import numpy as np
import pandas as pd
from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import csr_matrix, diags

from benchmarks.peers.contest import Fitted, K, as_lists, compete


def fit(orders, day):
    rows, customers = pd.factorize(orders["customer"])
    columns, products = pd.factorize(orders["product"])
    counts = csr_matrix((np.ones(len(orders)), (rows, columns)))
    shares = diags(1 / np.bincount(rows)) @ counts
    model = CosineRecommender(K=50)
    model.fit(shares, show_progress=False)

    def recommend(asked):
        own = customers.get_indexer(asked)
        best, _ = model.recommend(own, shares[own], N=K, filter_already_liked_items=False)
        return as_lists(asked, products.to_numpy()[best])

    def quickest(customer):
        own = customers.get_loc(customer)
        return model.recommend(own, shares[own], N=K, filter_already_liked_items=False)

    return Fitted(recommend, quickest)


compete(fit)
