import numpy as np
import pytest

from buyagain.ledger.histories import Histories
from buyagain.timing.correction import Correction
from buyagain.timing.examples import NEVER, choose, days_to_next, openness
from buyagain.timing.habits import MEMORY, habits_of
from buyagain.timing.signals import ShopRhythms, Signals

NO_NEEDS = np.full(3, -1, np.int32)


def histories(lines):
    """Build from rows of customer, product, day and, optionally, quantity."""
    customers, products, days, *quantities = np.array(lines).T
    ones = np.ones(len(days))
    blank = Histories.blank(customers.max() + 1)
    return blank.with_lines(customers, products, days, quantities[0] if quantities else ones, ones)


def signals_of(past, day):
    return Signals(past, ShopRhythms.fit(past, NO_NEEDS, day), NO_NEEDS, day, 28)


def test_a_wait_gives_examples_only_for_spans_that_it_reached_and_that_are_over():
    whole = histories([(0, 0, 90), (0, 0, 104), (0, 0, 106), (0, 1, 95), (1, 0, 80), (1, 0, 115)])
    past = whole.before(100)
    waited = days_to_next(past, whole, 100)

    chosen = choose(signals_of(past, 100), waited, np.ones(16), 1000)

    assert waited.tolist() == [4, NEVER, 15]
    # Spans end after 3, 7, 14 and 21 days, so the purchase on day 15 is in one still open.
    assert sorted(zip(chosen.pairs, chosen.spans, chosen.bought, strict=True)) == [
        (0, 0, False), (0, 1, True),
        (1, 0, False), (1, 1, False), (1, 2, False),
        (2, 0, False), (2, 1, False), (2, 2, False),
    ]  # fmt: skip


def test_thinning_the_examples_does_not_move_the_level_learned():
    random = np.random.default_rng(0)
    past = histories([(n // 2, 0, day) for n, day in enumerate(random.integers(0, 99, 120_000))])
    signals = signals_of(past, 100)
    truth = 1 / (1 + np.exp(-signals.odds[0] + 0.7))
    waited = np.where(random.random(60_000) < truth, 1, NEVER)

    def level(most):
        chosen = choose(signals, waited, np.ones(3), most)
        return len(chosen.pairs), Correction.fit(signals.by_span(*chosen[:2]), *chosen[2:])

    (few, thinned), (many, _) = level(3000), level(10**6)

    odds = signals.odds[0] + thinned.shifts(signals.by_span(0))
    assert (few, many) == (pytest.approx(3000, rel=0.1), 60_000)
    assert (1 / (1 + np.exp(-odds))).mean() == pytest.approx(truth.mean(), rel=0.1)


def test_a_hole_in_the_orders_is_a_closure_and_a_weekly_day_off_is_not():
    days = [day for day in range(100) if day % 7 and not 80 <= day < 83]
    shop = histories([(customer, 0, day) for customer in range(20) for day in days])

    assert (70 + np.flatnonzero(openness(shop, 100, 30) < 0.1)).tolist() == [80, 81, 82]


def test_gap_sums_match_weighted_moments():
    days, quantities = np.array([0, 10, 45, 52, 80]), np.array([1, 3, 1, 2, 5])
    gaps, sizes, weights = np.log(np.diff(days)), np.log(quantities[:-1]), MEMORY ** np.r_[3:-1:-1]
    moments = np.cov(gaps, sizes, aweights=weights, ddof=0) * weights.sum()

    habits = habits_of(histories(np.c_[0 * days, 0 * days, days, quantities]), NO_NEEDS)

    assert habits.gap == pytest.approx(np.average(gaps, weights=weights))
    found = np.concatenate([habits.gap_gap, habits.gap_size, habits.size_size])
    assert found == pytest.approx(moments[np.triu_indices(2)])


def test_a_substitute_is_the_same_customers_latest_other_product_for_the_need():
    known = histories([(0, 0, 1), (0, 0, 9), (0, 1, 5), (0, 1, 12), (0, 2, 20), (1, 0, 3)])

    habits = habits_of(known, np.array([0, 0, -1], np.int32))

    assert habits.substitute.tolist() == [3, -1, -1, -1]
    assert habits.accompanied.tolist() == [1, 1, 0, 0]
