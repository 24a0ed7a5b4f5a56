"""Small histories written as lists of baskets, and their dense twins to check kernels against."""

import numpy as np

from buyagain.ledger.histories import Histories
from buyagain.numeric.arrays import owners_of


def histories_of(customers):
    """Each customer is a list of baskets, one a day, and each basket a list of product numbers."""
    lines = [
        (customer, product, day)
        for customer, baskets in enumerate(customers)
        for day, basket in enumerate(baskets)
        for product in basket
    ]
    ones = np.ones(len(lines))
    return Histories.blank(len(customers)).with_lines(*np.reshape(lines, (-1, 3)).T, ones, ones)


def random_customers(seed, customers=40, products=25, baskets=9):
    random = np.random.default_rng(seed)
    odds = random.dirichlet(np.full(products, 2.0))
    return [
        [
            random.choice(products, random.integers(1, 6), replace=False, p=odds).tolist()
            for _ in range(random.integers(1, baskets + 1))
        ]
        for _ in range(customers)
    ]


def counts_of(customers, products):
    """Return customers × products: in how many of their baskets each product lay."""
    return np.array(
        [
            [sum(p in basket for basket in baskets) for p in range(products)]
            for baskets in customers
        ],
        float,
    )


def dense(scored, products):
    table = np.zeros((len(scored.starts) - 1, products))
    np.add.at(table, (owners_of(scored.starts), scored.products), scored.scores)
    return table


def everything(customers, products):
    """Return starts and products that make every product a candidate of every customer."""
    starts = np.arange(customers + 1) * products
    return starts, np.tile(np.arange(products, dtype=np.int32), customers)
