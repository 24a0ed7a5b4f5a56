import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from buyagain.similarity.matrices import by_customer, most_frequent, shares
from buyagain.similarity.neighbours import Neighbours
from buyagain.similarity.sparse import keep_best
from tests.baskets import counts_of, dense, everything, histories_of, random_customers


@pytest.mark.parametrize("tfidf", [False, True])
@pytest.mark.parametrize("neighbours", [1, 2, 6, 100])
def test_scores_are_shares_times_the_nearest_cosines(neighbours, tfidf):
    customers = random_customers(0, customers=80)
    counts = counts_of(customers, 25)
    weights = matrix = counts / counts.sum(axis=1, keepdims=True)
    if tfidf:
        matrix = np.sqrt(weights) * np.log(27 / (1 + (counts > 0).sum(axis=1, keepdims=True)))
    unit = matrix / np.linalg.norm(matrix, axis=0)
    cosines = unit.T @ unit
    cosines[(-cosines).argsort().argsort() >= neighbours] = 0

    histories = histories_of(customers)
    fitted, pairs = Neighbours.fit(histories, 25, neighbours, tfidf=tfidf), histories.pairs

    np.testing.assert_allclose(
        dense(fitted.suggest(pairs, shares(pairs)), 25), weights @ cosines, 1e-6
    )
    others = fitted.score(pairs, shares(pairs), *everything(80, 25)).reshape(80, 25)
    np.testing.assert_allclose(others, weights @ cosines - weights, atol=1e-7)
    best = fitted.suggest(pairs, shares(pairs), limit=3, own=-np.inf)
    new = np.where(counts > 0, 0, others)
    expected = [p for row in new for p in np.argsort(-row, kind="stable")[:3] if row[p] > 0]
    assert best.products.tolist() == expected


def test_a_product_without_neighbours_counts_for_itself():
    fitted = Neighbours.fit(histories_of([[[0, 1]], [[0, 1, 2]]]), 4)
    pairs = histories_of([[[2, 3], [3], [0]], []]).pairs

    scores = dense(fitted.suggest(pairs, shares(pairs)), 4)
    np.testing.assert_allclose(scores, [[0.25, 0.25, 0.25, 0.5], [0, 0, 0, 0]])


def test_a_huge_history_is_cut_to_its_most_frequent_then_latest_products():
    histories = histories_of([[[0, 1, 2, 3], [1], [3], [4]], [[0, 2]]])
    pairs = histories.pairs
    matrix = by_customer(histories, pairs.counts, most_frequent(pairs.products, 5, 5, 1), limit=3)

    assert matrix.toarray().tolist() == [[0, 2, 0, 2, 1], [1, 0, 1, 0, 0]]
    assert most_frequent(pairs.products, 5, 3, 1).products.tolist() == [0, 1, 2]


@settings(deadline=None, derandomize=True)
@given(st.lists(st.integers(-3, 3), max_size=40), st.integers(0, 45), st.randoms())
def test_keep_best_agrees_with_sorting(values, most, random):
    numbers = random.sample(range(len(values)), len(values))
    scores, products = np.array(values, float), np.array(numbers, np.int32)
    size = keep_best(scores, products, most)

    expected = sorted(zip(values, numbers, strict=True), key=lambda pair: (-pair[0], pair[1]))
    assert list(zip(scores[:size], products[:size], strict=True)) == expected[:most]
