"""The learned rankers, their features, and `auto`."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit

import buyagain
from buyagain.features.family import Candidates, featurize
from buyagain.learners.examples import Examples
from buyagain.learners.linear import fit_linear
from buyagain.learners.network import Network
from buyagain.learners.scaling import FeatureScaler, weighted_sums
from buyagain.models import auto
from buyagain.models.feature_ranker import FAMILIES
from buyagain.models.registry import create
from buyagain.recommender.lifecycle.builder import LedgerBuilder
from buyagain.settings import Settings
from tests.shops import on, orders_of

BUSY = buyagain.simulate(customers=500, products=200, days=90, seed=2)
EVERY_FAMILY = ",".join([*FAMILIES, "neighbours", "taste"])


@pytest.mark.parametrize("mode", ["again", "basket"])
def test_a_training_row_equals_the_row_made_when_answering(shop, mode, monkeypatch):
    whole = LedgerBuilder.of(buyagain.read_orders(shop.orders()), shop.catalogue()).training_data(
        Settings()
    )
    model = create("logistic")
    monkeypatch.setattr(type(model), "misses_per_list", 10**9)
    start, (asked, *_) = max(model.training_splits(whole, mode).items())
    examples = model.examples(whole, {start: [asked]}, mode)

    # A separate fit that was never shown anything later, asked about one customer at a time.
    past = shop.orders().filter(pa.compute.field("date") < buyagain.days.to_date(start))
    blind = buyagain.fit(past, products=shop.catalogue(), model="logistic", due=False)
    shard = blind.ledger.shard(0)
    ids = dict(zip(shard.histories.keys.tolist(), shard.customers.to_pylist(), strict=True))
    answered = {
        blind.models[mode]
        .rows(blind.history(ids[key]), blind.statistics, asked.day, mode)
        .features.tobytes()
        for key in asked.past.keys.tolist()
    }
    trained = np.split(examples.features, np.cumsum(examples.sizes)[:-1], axis=1)
    assert len(trained) > 3
    assert {features.tobytes() for features in trained} <= answered


@pytest.mark.parametrize("mode", ["again", "basket"])
@pytest.mark.parametrize(
    ("name", "options"),
    [("logistic", {"basket_families": EVERY_FAMILY}), ("retailhero", {"map_products": 0})],
)
def test_features_do_not_depend_on_the_other_candidates(shop, name, options, mode):
    whole = LedgerBuilder.of(buyagain.read_orders(shop.orders()), shop.catalogue()).training_data(
        Settings()
    )
    model = create(name, options)
    model.fit_item_models(whole.sample, whole.statistics(), mode)
    families, batch = model.prepare(whole.sample, whole.statistics(), whole.day, mode)
    starts, products, pairs = batch.candidates
    drawn = np.flatnonzero(np.random.default_rng(0).random(len(products)) < 0.1)
    few = Candidates(np.searchsorted(drawn, starts), products[drawn], pairs[drawn])

    assert len(drawn) > 50
    assert np.array_equal(
        featurize(families, batch._replace(candidates=few)).features,
        featurize(families, batch).features[:, drawn],
        equal_nan=True,
    )


def test_features_worked_by_hand():
    shop = {("ann", "tea"): [0, 10, 30], ("ann", "chai"): [35], ("ann", "soap"): [10]}
    orders = orders_of(shop | {("bob", "tea"): [1, 39]})
    orders = orders.append_column("quantity", [[1, 1, 4, 1, 1, 1, 1]])
    catalogue = pa.table({"product": ["tea", "chai", "soap"], "category": ["hot", "hot", "bath"]})
    fitted, model = (
        buyagain.fit(orders, products=catalogue, model="rcp", due=False),
        create("logistic"),
    )
    model.fit_item_models(fitted.ledger.shard(0).histories, fitted.statistics, "again")
    rows = model.rows(fitted.history("ann"), fitted.statistics, fitted.day + 2, "again")

    tea = dict(zip(model.features("again"), rows.features[:, 2], strict=True))
    expected = {
        "times_bought": 3,
        "days_since": 12,
        "visits_since": 1,
        "share_3_visits": (0.7**3 + 0.7**2 + 0.7) / (0.7**3 + 0.7**2 + 0.7 + 1),
        "mean_interval": 15,
        "last_interval": 20,
        "overdue": 12 / 15,
        "last_quantity": 2,
        "substitute_lead": 5,
        "category_days_since": 7,
        "visits": 4,
        "basket_size": 5 / 4,
        "statistics_age": 2,
    }
    assert {name: tea[name] for name in expected} == pytest.approx(expected)


def known_odds(interaction):
    """A biased sample from known log-odds, with a feature that is sometimes missing."""
    random, size = np.random.default_rng(0), 60_000
    features = random.lognormal(0, 1, (3, size)).astype(np.float32)
    features[1, ::3], features[2] = np.nan, np.nan
    log, missing = np.log2(1 + features[0] / 0.165), np.isnan(features[1])
    odds = -2 + 0.5 * log - missing - interaction * log * missing
    offsets, lists = random.uniform(0, 1.5, size), np.full(size // 10, 10)
    bought = random.random(size) < expit(odds + offsets)
    return (
        FeatureScaler.fit(features),
        Examples(features, bought, offsets, lists, lists, lists),
        odds,
    )


def test_the_regression_recovers_known_odds():
    inputs, examples, odds = known_odds(interaction=0)
    design = inputs(examples.features)
    weights = fit_linear(inputs.by_candidate(examples.features), examples)

    assert np.abs(weighted_sums(weights, design) - odds).mean() < 0.05


def test_the_network_recovers_an_interaction_and_ignores_what_never_varied():
    inputs, examples, odds = known_odds(interaction=1)
    network = Network.fit(inputs.by_candidate(examples.features), examples, max_steps=3000)
    scores = network.predict(inputs(examples.features))

    assert np.abs(expit(scores) - expit(odds)).mean() < 0.015
    fitted = network.fitted_values(inputs.by_candidate(examples.features))
    assert fitted == pytest.approx(scores, abs=0.1)
    examples.features[2] = 959
    assert np.array_equal(network.predict(inputs(examples.features)), scores)


@pytest.mark.parametrize("mode", ["again", "basket"])
def test_auto_keeps_the_ranker_for_a_busy_shop_where_it_beats_counting(mode):
    found = buyagain.evaluate(
        BUSY.orders(), products=BUSY.catalogue(), models="auto", mode=mode, folds=1, due=False
    )

    assert found.folds[0].chosen["auto"] == "boosted"
    assert found.difference("auto", "frequency").low > 0


def test_auto_gives_a_small_shop_a_simple_model():
    fitted = buyagain.fit(buyagain.simulate(customers=30, seed=3).orders(), due=False)

    assert not any(model.learns for model in fitted.models.values())
    assert "too few" in fitted.choices["again"]


def test_auto_drops_a_ranker_that_clearly_loses(monkeypatch):
    monkeypatch.setattr(auto.Boosted, "predict", lambda self, rows: -rows[0].astype(float))
    fitted = buyagain.fit(BUSY.orders(), modes=["again"], due=False, until=on(80))

    assert not fitted.models["again"].learns
    assert "clearly beat" in fitted.choices["again"]


def test_the_linear_part_converges_where_a_few_rows_hold_nearly_all_hits():
    sparse = buyagain.simulate(customers=6_000, days=365, sparse=True).orders()
    found = buyagain.evaluate(sparse, models="logistic", mode="basket", folds=1)

    assert found.lift("logistic", "frequency") > -0.1
