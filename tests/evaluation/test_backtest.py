"""Backtests, against figures worked by hand."""

import math

import numpy as np
import pytest
from scipy import stats

import buyagain
from buyagain.errors import DataError
from buyagain.evaluation.backtest import backtest
from buyagain.ranking.metrics import Hits, paired_difference
from buyagain.recommender.lifecycle.builder import LedgerBuilder
from buyagain.settings import Settings
from buyagain.statistics.sums import BUYERS
from tests.shops import on, orders_of

# The test week is days 21 to 27. By frequency, Ann's list is a, b, c, d and Bob's is a.
SHOP = {
    ("ann", "a"): [0, 5, 10, 20],
    ("ann", "b"): [0, 5, 10, 22],
    ("ann", "c"): [0, 5],
    ("ann", "d"): [0, 27],
    ("ann", "new"): [23, 24],
    ("bob", "a"): [3, 21],
    ("cy", "a"): [4],
    ("cy", "b"): [25],
}


def test_mode_again_on_a_week_worked_by_hand():
    found = buyagain.evaluate(orders_of(SHOP), models="frequency", folds=1)
    metrics, second = found.metrics["frequency"], 1 / math.log2(3)

    assert (found.folds[0].cutoff, len(found.folds[0].customers)) == (on(21), 2)
    assert metrics["precision@3"] == pytest.approx(1 / 3)
    assert metrics["recall@3"] == pytest.approx((1 / 2 + 1) / 2)
    assert metrics["recall@4"] == 1
    assert metrics["ndcg@3"] == pytest.approx((second / (1 + second) + 1) / 2)
    # Ann's a is one day into an interval of 6.7; nothing else comes too early.
    assert metrics["too_early"] == pytest.approx((1 / 3 + 0) / 2)


def test_mnap_as_retailhero_defined_it():
    hits = np.zeros((2, 30), bool)
    hits[0, [0, 2]] = hits[1, 1] = True

    assert Hits(hits, np.array([4, 50])).mnap() == pytest.approx([(1 + 2 / 3) / 4, 1 / 2 / 30])


def test_the_paired_interval_is_students_and_counts_a_customer_once():
    gains = np.random.default_rng(0).normal(0.1, 0.3, 40)
    expected = stats.ttest_1samp(gains, 0).confidence_interval()

    assert paired_difference(gains, np.arange(40))[1:] == pytest.approx(expected)
    assert paired_difference(gains.repeat(3), np.arange(40).repeat(3))[1:] == pytest.approx(
        expected
    )


def test_mode_basket_tests_only_customers_that_the_fit_never_saw(shop):
    whole = LedgerBuilder.of(buyagain.read_orders(shop.orders())).training_data(Settings())
    found = backtest(whole, ["boosted", "frequency"], "basket", 1, {"trees": 10})
    tested, metrics = found.folds[0].customers, found.metrics

    assert len(tested) > 5
    assert not set(tested) & set(found.data.sample.keys)
    assert found.data.statistics().shop_total(BUYERS) == len(found.data.sample) < 110
    assert metrics["frequency"]["repeat_recall@10"] > metrics["frequency"]["new_recall@10"]
    assert metrics["boosted"]["source_recall:all"] > metrics["boosted"]["source_recall:own"] > 0


def test_a_shop_without_repeats_is_told_so():
    with pytest.raises(DataError, match="no customer bought a product again"):
        buyagain.evaluate(orders_of({("ann", "a"): [0], ("ann", "b"): [30]}))
