import json
import math

import numpy as np
import pandas as pd
import pytest

import buyagain
from buyagain.evaluation.due import measures, reliability
from buyagain.evaluation.due_methods import Guess


def test_measures_match_figures_worked_by_hand():
    waited = np.array([2, 10, 27, 28])
    chances = {7: np.array([0.5, 0.2, 0.1, 0.1]), 28: np.array([0.8, 0.5, 0.4, 0.3])}
    dates = np.array([3, 14, 14]), np.array([2, 11, 5]), np.array([9, 20, 27])

    assert measures(Guess(chances, dates), waited) == pytest.approx(
        {
            "log_loss_7": -math.log(0.5 * 0.8 * 0.9 * 0.9) / 4,
            "log_loss_28": -math.log(0.8 * 0.5 * 0.4 * 0.7) / 4,
            "level": 3 / 2,
            "median_error": 4,
            "mean_error": 6,
            "coverage": 2 / 3,
        }
    )


def test_bands_divide_out_each_windows_level():
    bands = reliability(np.array([0.22, 0.28, 1.0]), np.array([3, 99, 3]), np.array([2.0, 1, 1]))

    assert bands[0] == pytest.approx((0.2, 0.3, 0.25, 0.5, 2, 1 / 0.72))
    assert bands[1] == pytest.approx((0.9, 1.0, 1, 1, 1, 1))


@pytest.fixture(scope="module")
def backtest(shop):
    return buyagain.evaluate(shop.orders(), products=shop.catalogue(), models="mpg", due=True).due


def test_the_backtest_scores_what_a_fit_at_the_cutoff_would_have_said(shop, backtest):
    (window,) = backtest.windows
    cutoff, orders = pd.Timestamp(window.cutoff), shop.orders().to_pandas(date_as_object=False)
    model = buyagain.fit(orders, products=shop.catalogue(), model="mpg", until=window.cutoff)
    pair = ["customer", "product"]
    rows = model.due(horizon=28).set_index(pair)
    rows["next"] = orders[orders.date >= cutoff].groupby(pair).date.min()
    rows["last"] = orders[orders.date < cutoff].groupby(pair).date.max()
    came = rows.dropna(subset="next")
    fixed = (came["last"] + pd.Timedelta(days=30)).clip(cutoff, orders.date.max())

    def days_off(dates):
        return (pd.to_datetime(dates) - came.next).dt.days.abs().mean()

    likelihood = rows.probability.where(rows.next.notna(), 1 - rows.probability)
    assert (window.pairs, window.observed) == (len(rows), len(came))
    assert backtest.methods["due"]["log_loss_28"] == pytest.approx(-np.log(likelihood).mean())
    assert backtest.methods["due"]["mean_error"] == pytest.approx(days_off(came.due_date))
    assert backtest.methods["30 days"]["mean_error"] == pytest.approx(days_off(fixed))


def test_due_beats_every_baseline_on_a_simulated_shop(backtest):
    ours = backtest.methods["due"]

    for metric in "log_loss_7", "log_loss_28", "mean_error":
        assert ours[metric] < backtest.methods[backtest.rival(metric)][metric]
    assert 0.72 < ours["coverage"] < 0.88
    assert ours["level"] == pytest.approx(1, abs=0.15)
    assert json.loads(json.dumps(backtest.to_dict(), allow_nan=False))["methods"]["due"] == ours


@pytest.mark.parametrize("days", [20, 30])
def test_a_short_history_is_tested_only_if_it_reaches_back_past_the_window(days):
    orders = buyagain.simulate(customers=30, products=20, days=days).orders()

    due = buyagain.evaluate(orders, models="mpg", due=True).due

    assert (due is not None) == (days > 28)
