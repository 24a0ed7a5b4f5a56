import lightgbm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from buyagain.errors import UsageError
from buyagain.learners.forest import Forest

ODD_VALUES = np.float32([np.nan, np.inf, -np.inf, 0, -0.0, 1e-35, -1e-35, -1e-40, 3e38, -3e38])


def train(random, rows=600, trees=7, missing=0.2, dataset=None, **extra):
    features = random.normal(size=(rows, 5)).astype(np.float32)
    features[:, 1] = random.integers(0, 6, rows)
    features[:, 2] = random.integers(-1, 2, rows)
    features[:, 3:][random.random((rows, 2)) < missing] = np.nan
    signal = np.sin(3 * features[:, 0]) + features[:, 1] % 2 + features[:, 2]
    labels = signal + np.isnan(features[:, 3]) + random.normal(size=rows) > 1
    options = {"num_threads": 1, "verbose": -1, "min_data_in_leaf": 1, "min_data_in_bin": 1}
    data = lightgbm.Dataset(features, labels, **dataset or {})
    return lightgbm.train(options | extra, data, trees)


def awkward_features(random, forest, count):
    """Draw values on and beside the thresholds, and values that LightGBM treats apart."""
    edges = forest.packed.edges[np.abs(forest.packed.edges) < 1e38]
    near = [np.nextafter(edges, np.float32(side)) for side in (-np.inf, np.inf)]
    features = random.choice(np.concatenate([edges, *near, ODD_VALUES]), (5, count))
    return np.where(
        random.random((5, count)) < 0.3, random.choice(ODD_VALUES, (5, count)), features
    )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    trees=st.integers(1, 9),
    leaves=st.sampled_from([2, 7, 32, 256]),
    missing=st.sampled_from([0, 0.3]),
    candidates=st.sampled_from([1, 20, 33, 64, 65, 128, 129, 256, 257, 700]),
)
def test_scores_equal_lightgbms_to_the_last_bit(seed, trees, leaves, missing, candidates):
    random = np.random.default_rng(seed)
    booster = train(random, trees=trees, missing=missing, num_leaves=leaves)
    forest = Forest(booster.model_to_string())
    features = awkward_features(random, forest, candidates)

    expected = booster.predict(features.T, raw_score=True, num_threads=1)
    np.testing.assert_array_equal(forest.predict(features), expected)


def test_full_trees_with_more_thresholds_than_a_byte_holds():
    random = np.random.default_rng(0)
    booster = train(random, rows=4000, trees=16, num_leaves=256, max_bin=2000)
    forest = Forest(booster.model_to_string())
    features = awkward_features(random, forest, 3000)

    assert forest.packed.leaf_values.shape[1] == 256
    assert forest.packed.columns[:, 2].max() == 32  # Rows of eight edges.
    np.testing.assert_array_equal(forest.predict(features), booster.predict(features.T))
    np.testing.assert_allclose(forest.importances, booster.feature_importance("gain"), rtol=1e-4)


def test_a_tree_without_splits_gives_a_constant_and_no_candidates_give_nothing():
    booster = train(np.random.default_rng(0), min_gain_to_split=1e9)
    forest = Forest(booster.model_to_string())
    features = np.ones((5, 3), np.float32)

    np.testing.assert_array_equal(forest.predict(features), booster.predict(features.T))
    assert forest.predict(features[:, :0]).shape == (0,)
    with pytest.raises(ValueError, match="Expected 5 features"):
        forest.predict(features.T)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dataset": {"categorical_feature": [1]}}, "categorical"),
        ({"zero_as_missing": True}, "zero as missing"),
        ({"linear_tree": True}, "constant leaves"),
        ({"objective": "multiclass", "num_class": 2}, "one output"),
        ({"boosting": "rf", "feature_fraction": 0.5}, "default booster"),
        ({"num_leaves": 257, "rows": 4000, "trees": 1}, "257 leaves"),
    ],
)
def test_trees_that_would_be_scored_wrongly_are_refused(options, message):
    text = train(np.random.default_rng(0), **options).model_to_string()
    with pytest.raises(UsageError, match=message):
        assert Forest(text).packed
