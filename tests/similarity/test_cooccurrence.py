import numpy as np
import pytest

from buyagain.similarity.cooccurrence import FEATURES, BoughtTogether, Cooccurrence
from buyagain.similarity.matrices import MAX_BASKET_SIZE, shares
from tests.baskets import counts_of, everything, histories_of, random_customers


def test_features_follow_their_definition(monkeypatch):
    monkeypatch.setattr("buyagain.similarity.cooccurrence._PRODUCTS_PER_BATCH", 7)
    customers = random_customers(1, customers=60)
    held = counts_of([[basket] for baskets in customers for basket in baskets], 26)
    together, alone = held.T @ held, np.maximum(held.sum(axis=0), 1)
    together[(together < 5) | np.eye(26, dtype=bool)] = 0

    histories = histories_of(customers)
    fitted, pairs = Cooccurrence.fit(histories, 26), histories.pairs
    found = fitted.features(pairs, shares(pairs), *everything(60, 26)).reshape(-1, 60, 26)

    assert all(feature.any() for feature in found)
    owned_minima = 0
    for customer, counts in enumerate(counts_of(customers, 26)):
        owned = np.flatnonzero(counts)
        for name, values in zip(FEATURES, found[:, customer], strict=True):
            ratios = together[:, owned] / (alone[owned] if "owned" in name else alone[:, None])
            ratios *= counts[owned] / counts.sum() if "weighted" in name else 1
            summary = getattr(np, name.rpartition("_")[2])
            if summary is np.min and len(owned) > 1:  # a product is not paired with itself
                ratios[owned, range(len(owned))] = np.inf
                owned_minima += np.count_nonzero(values[owned])
            np.testing.assert_allclose(values, summary(ratios, axis=1), 1e-6)
    assert owned_minima


def test_a_true_companion_comes_before_a_bestseller():
    milk, pasta, sauce, caviar = range(4)
    baskets = [[milk]] * 45 + [[milk, pasta, sauce]] * 3 + [[milk, pasta], [caviar, pasta]]
    fitted = BoughtTogether.fit(histories_of([baskets]), 4)

    starts, products, scores = fitted.of(np.array([caviar, pasta]))
    assert products.tolist() == [sauce, milk]
    assert scores == pytest.approx([3 / (5 * 3) ** 0.5, 4 / (5 * 49) ** 0.5])
    assert starts.tolist() == [0, 0, 2]
    shortest = BoughtTogether.fit(histories_of([baskets]), 4, limit=1)
    assert shortest.of(np.array([pasta])).products.tolist() == [sauce]


@pytest.mark.parametrize("customers", [[], [[range(MAX_BASKET_SIZE + 1)] * 6]])
def test_no_baskets_or_only_huge_ones_pair_nothing(customers):
    assert len(BoughtTogether.fit(histories_of(customers), 300).of(np.arange(3)).products) == 0
