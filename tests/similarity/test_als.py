import numpy as np

from buyagain.similarity.als import AlsFactors
from tests.baskets import counts_of, everything, histories_of, random_customers


def test_a_customer_is_solved_by_weighted_least_squares():
    fitted = AlsFactors.fit(histories_of(random_customers(2)), 25, 4, alpha=3, regularization=2)
    strangers = [*random_customers(3, customers=5), []]
    customers = fitted.solve(histories_of(strangers).pairs)
    scores = fitted.score(customers, *everything(6, 25)).reshape(6, 25)

    vectors = np.zeros((25, 4))
    vectors[fitted.subset.products] = fitted.vectors.T
    for counts, found in zip(counts_of(strangers, 25), scores, strict=True):
        root = np.sqrt(1 + 3 * counts)
        design = np.vstack([root[:, None] * vectors, np.sqrt(2) * np.eye(4)])
        solution = np.linalg.lstsq(design, np.append(root * (counts > 0), np.zeros(4)))[0]
        np.testing.assert_allclose(found, vectors @ solution, atol=1e-5)
    best = fitted.suggest(customers, 3)
    assert best.products.tolist() == np.argsort(-scores[:5])[:, :3].ravel().tolist()


def test_two_tastes_are_told_apart_on_any_number_of_threads(monkeypatch):
    tastes = [[[0, 1]], [[1, 2]], [[0, 2]], [[3, 4]], [[4, 5]], [[3, 5]]] * 10
    fits = []
    for threads in "12":
        monkeypatch.setenv("BUYAGAIN_THREADS", threads)
        fits.append(AlsFactors.fit(histories_of(tastes), 6, 2))

    np.testing.assert_array_equal(fits[0].vectors, fits[1].vectors)
    best = fits[0].suggest(fits[0].solve(histories_of([[[0]], [[5]]]).pairs), 3)
    assert np.sort(best.products.reshape(2, 3)).tolist() == [[0, 1, 2], [3, 4, 5]]
