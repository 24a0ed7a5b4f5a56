import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import betaln, gammaln

from buyagain.models.bgnbd_likelihood import (
    POOLING,
    Buyers,
    chance_alive,
    chance_of_purchase,
    fit_bgnbd,
    log_likelihood,
)

TRUTH = np.array([0.8, 12.0, 1.2, 4.0])


def drawn(count, parameters=TRUTH, seed=0):
    """Act out the model's story, and note who buys again in the 30 days after the cutoff."""
    random, (r, alpha, a, b) = np.random.default_rng(seed), parameters
    age = random.uniform(50, 300, count)
    times = random.exponential(1, (count, 200)).cumsum(1) / random.gamma(r, 1 / alpha, (count, 1))
    lifetime = random.geometric(random.beta(a, b, count)) - 1
    times[np.arange(200) >= lifetime[:, None]] = np.inf
    seen = times < age[:, None]
    buyers = Buyers(seen.sum(1), np.where(seen, times, 0).max(1), age)
    return buyers, (~seen & (times < age[:, None] + 30)).any(1)


def textbook_likelihood(buyers, parameters, classic):
    (x, recency, age), (r, alpha, a, b) = buyers, parameters
    chances = x if classic else x + 1
    alive = betaln(a, b + chances) - (r + x) * np.log(alpha + age)
    gone = betaln(a + 1, b + np.maximum(chances - 1, 0)) - (r + x) * np.log(alpha + recency)
    shared = gammaln(r + x) - gammaln(r) + r * np.log(alpha) - betaln(a, b)
    return (shared + np.logaddexp(alive, np.where(chances > 0, gone, -np.inf))).sum()


def test_the_classic_form_gives_the_published_cdnow_parameters(shared_data):
    orders = pd.read_csv(shared_data / "cdnow" / "orders.csv", parse_dates=["date"])
    days = orders[orders.date <= "1997-09-30"].groupby("customer").date
    weeks, first = pd.Timedelta(weeks=1), days.min()
    buyers = Buyers(
        (days.nunique() - 1).to_numpy(),
        ((days.max() - first) / weeks).to_numpy(),
        ((pd.Timestamp("1997-09-30") - first) / weeks).to_numpy(),
    )

    for groups in (None, np.zeros(len(first), int)):
        (fitted,) = fit_bgnbd(buyers, groups, classic=True)
        assert fitted.round(3).tolist() == [0.243, 4.414, 0.793, 2.426]
        assert round(log_likelihood(buyers, fitted, classic=True), 1) == -9582.4


@pytest.mark.parametrize("classic", [False, True])
def test_the_likelihood_is_the_textbook_one(classic):
    buyers, _ = drawn(300)

    expected = textbook_likelihood(buyers, TRUTH, classic)
    assert log_likelihood(buyers, TRUTH, classic) == pytest.approx(expected)


def test_known_parameters_and_the_next_month_are_recovered():
    buyers, comes_back = drawn(15_000)
    (fitted,) = fit_bgnbd(buyers)
    chances = chance_of_purchase(buyers, fitted, 30)

    assert fitted == pytest.approx(TRUTH, rel=0.15)
    for band in (chances < 0.2, chances > 0.5):
        assert chances[band].mean() == pytest.approx(comes_back[band].mean(), abs=0.02)


def test_only_the_classic_form_holds_a_one_time_buyer_alive_for_ever():
    once = Buyers(np.zeros(2, int), np.zeros(2), np.array([0.0, 3000.0]))

    assert chance_alive(once, TRUTH, classic=True).tolist() == [1, 1]
    assert chance_alive(once, TRUTH) == pytest.approx([4 / 5.2, 1 / (1 + 0.3 * 251**0.8)])


def test_a_thin_product_stays_near_its_pool_and_a_rich_one_leaves_it():
    rows = np.concatenate([[0], np.arange(6), np.tile(np.arange(6), 100)])
    every_200_days = Buyers(np.full(6, 2), np.full(6, 400.0), np.arange(400.0, 580, 30))
    groups = np.repeat([0, 1, 2], [1, 6, 600])

    fitted = fit_bgnbd(every_200_days.take(rows), groups, pools=np.tile(TRUTH, (4, 1)))

    mean_gaps = fitted[:, 1] / fitted[:, 0]
    assert mean_gaps[0] == mean_gaps[3] == 15 < mean_gaps[1] < mean_gaps[2]
    assert mean_gaps[2] == pytest.approx(475 / 2, rel=0.1)


BUYER = st.tuples(st.integers(0, 400), st.integers(1, 30), st.integers(0, 2000))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(BUYER, min_size=1, max_size=6), st.sampled_from([5, 200]), st.booleans())
def test_any_product_reaches_a_summit(kinds, copies, classic):
    repeats, gap, silence = np.array(kinds * copies).T
    buyers = Buyers(repeats, 1.0 * repeats * gap, 1.0 * repeats * gap + silence)

    def height(parameters):
        prior = POOLING / 2 * (np.log(parameters / TRUTH) ** 2).sum()
        return textbook_likelihood(buyers, parameters, classic) - prior

    (fitted,) = fit_bgnbd(buyers, np.zeros(len(gap), int), classic, TRUTH[None])

    nudges = np.exp(0.01 * np.vstack([np.eye(4), -np.eye(4)]))
    assert max(height(fitted * nudge) for nudge in nudges) < height(fitted) + 1e-4
    assert np.isfinite(chance_of_purchase(buyers, fit_bgnbd(buyers, None, classic), 7)).all()
