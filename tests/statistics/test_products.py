"""Sums and the estimates drawn from them."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import digamma

import buyagain
from buyagain.statistics import sums as s
from buyagain.statistics.products import gamma_shape
from tests.shops import fitted, histories_of, orders_of

customers = st.lists(
    st.dictionaries(st.integers(0, 4), st.sets(st.integers(0, 60), min_size=1, max_size=6)),
    min_size=1,
    max_size=8,
)


def summed(*groups):
    sums = s.empty_sums(5)
    for group in groups:
        s.add_sums(sums, histories_of(*group), 61)
    return sums


@given(customers, customers)
def test_sums_of_shards_add_up_exactly(first, second):
    assert np.array_equal(summed(first) + summed(second), summed(second + first))


@given(customers)
def test_sums_match_plain_counting(shop):
    sums = summed(shop)
    for product in range(5):
        own = [(sorted(c[product]), set().union(*c.values())) for c in shop if product in c]
        later = [visit for days, visits in own for visit in visits if visit > days[0]]
        repeats = [days for days, _ in own if len(days) > 1]
        expected = {
            s.BUYERS: len(own),
            s.REPEATERS: len(repeats),
            s.INTERVAL: sum(np.diff(days).mean() for days in repeats),
            s.RATE: sum((len(days) - 1) / (61 - days[0]) for days in repeats),
            s.LOG_INTERVAL: sum(np.log(np.diff(days).mean()) for days in repeats),
            s.LOG_RATE: sum(np.log((len(days) - 1) / (61 - days[0])) for days in repeats),
            s.REPEATS + 1: sum(np.exp((day - 60) / 7) for days in repeats for day in days[1:]),
            s.NEXT_VISIT_REPEATS: sum(
                {visit, following} <= set(days)
                for days, visits in own
                for visit, following in pairwise(sorted(visits))
            ),
            s.VISITS_HELD: len(later),
            s.CHANCES + 1: sum(np.exp((visit - 60) / 7) for visit in later),
            s.COUNTED: sum(day >= 61 - 28 for days, _ in own for day in days),
            s.SALES + 1: sum(np.exp((day - 60) / 2) for days, _ in own for day in days),
        }
        assert sums[product, list(expected)] == pytest.approx(list(expected.values()), abs=1e-5)
    assert sums[-1, s.PURCHASES] == sum(len(set().union(*c.values())) for c in shop)


def test_gamma_shape_solves_its_equation():
    shapes = np.geomspace(0.05, 400, 50)

    assert gamma_shape(np.log(shapes) - digamma(shapes)) == pytest.approx(shapes, rel=1e-4)


def test_known_parameters_are_recovered():
    random, buyers, end = np.random.default_rng(0), 4000, 3000
    gaps = np.rint(random.lognormal(3.4, 0.5, buyers)).astype(int)
    held = np.rint(1 / random.gamma(9, 1 / 900, buyers)).astype(int)
    shop = {(f"c{n}", "spaced"): [end - 400, end - 400 + int(g)] for n, g in enumerate(gaps)}
    shop |= {(f"c{n}", "rated"): [end - int(days), end - 1] for n, days in enumerate(held)}
    shop |= {(f"once{n}", "spaced"): [end - 5] for n in range(3 * buyers)}
    repeats = fitted(shop).statistics.repeats

    assert (repeats.alpha[0], repeats.beta[0]) == pytest.approx((9, 900), rel=0.05)
    assert (repeats.mu[1], repeats.sigma[1]) == pytest.approx((3.4, 0.5), abs=0.02)
    assert repeats.rcp[1] == pytest.approx(0.25, abs=0.01)


def test_a_thin_product_borrows_from_its_category():
    shop = {(f"c{n}", "milk"): [0, 7, 14] for n in range(200)}
    shop |= {(f"c{n}", "pan"): [0] for n in range(200)}
    shop |= {("c0", "new milk"): [14], ("c0", "new pan"): [14]}
    names = ["milk", "new milk", "new pan", "pan"]
    catalogue = pa.table({"product": names, "category": ["dairy", "dairy", "pots", "pots"]})
    recommender = buyagain.fit(orders_of(shop), products=catalogue, model="rcp", due=False)

    rcp = dict(zip(names, recommender.statistics.repeats.rcp, strict=True))
    assert rcp["new milk"] > 0.8 > 0.2 > rcp["new pan"]
