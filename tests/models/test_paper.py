"""The paper's models and the baselines, against figures worked by hand and against SciPy."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from buyagain.features.equations import mpg_rate, pg_rate
from tests.shops import fitted, listed, on, scores

REFERENCE = {"pooling": 0, "min_repeaters": 2}
# Tea has four buyers, three of whom repeat, at mean intervals of 10, 20 and 40 days.
SHOP = {
    ("ann", "tea"): [0, 8, 20],
    ("bob", "tea"): [5, 25],
    ("cy", "tea"): [9, 49],
    ("dee", "tea"): [30],
    ("ann", "mug"): [0],
    ("bob", "mug"): [5, 6],
}
DAY = 50
RATES = [2 / 50, 1 / 45, 1 / 41]


def test_section_4_towels_and_detergent():
    towels = {"k": 4, "span": 11.75, "t": 0.25, "alpha": 1, "beta": 2}
    detergent = {"k": 3, "span": 9.0, "t": 3.0, "alpha": 1, "beta": 3}

    assert pg_rate(**towels) == pytest.approx(5 / 14)
    assert pg_rate(**detergent) == pytest.approx(4 / 15)
    rates = mpg_rate(**towels, interval=2.0), mpg_rate(**detergent, interval=3.0)
    assert rates == pytest.approx((0.237, 0.267), abs=5e-4)
    ranked = [rcp * -math.expm1(-rate) for rcp, rate in zip((0.22, 0.21), rates, strict=True)]
    assert ranked == pytest.approx([0.0464, 0.0492], abs=5e-5)


@given(st.integers(2, 30), st.floats(1, 90), st.floats(0.1, 50), st.floats(0.1, 500))
def test_equation_9_peaks_at_the_mean_interval_and_joins_equation_7(k, mean, alpha, beta):
    span = mean * (k - 1)
    rates = [mpg_rate(float(k), span, t, alpha, beta, 1.0) for t in np.linspace(0, 4 * mean, 41)]

    assert (np.diff(rates[:11]) > 0).all()
    assert (np.diff(rates[10:]) < 0).all()
    just_before = mpg_rate(float(k), span, 2 * mean * (1 - 1e-9), alpha, beta, 1.0)
    assert just_before == pytest.approx(pg_rate(float(k), span, 2 * mean, alpha, beta))


def test_rcp_is_the_share_of_buyers_who_repeat():
    assert scores(fitted(SHOP, "rcp", pooling=0), "ann") == {"tea": 3 / 4, "mug": 1 / 2}


def test_the_reference_settings_need_two_repeat_buyers():
    assert listed(fitted(SHOP, "rcp", **REFERENCE), "ann") == ["tea"]


@pytest.mark.parametrize("model", ["rcp", "atd", "pg", "mpg", "decayed"])
def test_only_products_above_the_threshold_are_listed(model):
    assert listed(fitted(SHOP, model, pooling=0, threshold=0.5), "ann") == ["tea"]


def test_atd_is_the_fitted_log_normal_density():
    sigma, _, median = stats.lognorm.fit([10, 20, 40], floc=0)

    found = scores(fitted(SHOP, "atd", **REFERENCE), "ann")
    assert found["tea"] == pytest.approx(stats.lognorm.pdf(DAY - 20, sigma, scale=median))


def test_pg_and_mpg_use_the_gamma_fit_to_repeat_buyers_rates():
    alpha, _, scale = stats.gamma.fit(RATES, floc=0)

    def chance(purchases, days):
        return -math.expm1(-(purchases + alpha) / (days + 1 / scale))

    pg, mpg = fitted(SHOP, "pg", **REFERENCE), fitted(SHOP, "mpg", **REFERENCE)
    assert scores(pg, "bob")["tea"] == pytest.approx(chance(2, 45), rel=1e-4)
    assert scores(mpg, "bob")["tea"] == pytest.approx(0.75 * chance(2, 20 + 2 * 5), rel=1e-4)
    assert scores(mpg, "ann")["tea"] == pytest.approx(0.75 * chance(3, 50), rel=1e-4)
    one_time = chance(1, 2 * (70 / 3 - 20))
    assert scores(mpg, "dee")["tea"] == pytest.approx(0.75 * one_time, rel=1e-4)


def test_a_later_day_advances_only_the_customers_clock():
    found = scores(fitted(SHOP, "decayed", tau=10), "bob", at=on(65))

    assert found["tea"] == pytest.approx(math.exp(-6) + math.exp(-4))


def test_frequency_breaks_ties_by_the_products_sales():
    assert listed(fitted(SHOP, "frequency"), "bob") == ["tea", "mug"]


def test_the_look_back_window_hides_older_purchases():
    recommender = fitted(SHOP, "frequency", lookback_days=30)

    assert recommender.recommend("ann")["reason"].to_pylist() == ["bought once, 30 days ago"]
    assert recommender.statistics.repeats.rcp.max() == 0
