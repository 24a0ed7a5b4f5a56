import numpy as np
import pytest
from scipy import stats

from benchmarks.experiment_errors import PLANTED, compared, error_rates, simulated
from buyagain.experiments.schedule import in_share
from buyagain.experiments.significance import Lift, customers_needed, lift, rate_of


def less_sure(control, treatment):
    return max(stats.ttest_ind(control, treatment, equal_var=equal).pvalue for equal in (0, 1))


@pytest.mark.parametrize("sizes", [(40, 25), (25, 40)])
def test_the_p_value_of_means_is_scipys(sizes):
    random = np.random.default_rng(0)
    control, treatment = random.gamma(2, 3, sizes[0]), random.gamma(2, 6, sizes[1])

    result = lift(control, treatment)

    assert result.p_value == pytest.approx(less_sure(control, treatment))
    assert result.lift == pytest.approx(treatment.mean() / control.mean() - 1)


def test_the_intervals_ends_are_the_lifts_that_are_just_rejected():
    random = np.random.default_rng(1)
    control, treatment = random.gamma(2, 3, 4000), random.gamma(2, 4, 2500)

    result = lift(control, treatment)

    for end in (result.low, result.high):
        assert less_sure(control * (1 + end), treatment) == pytest.approx(0.05, abs=1e-4)


def test_a_ratios_variance_is_the_jackknifes_worked_by_hand():
    rate = rate_of([1, 2, 6], [2, 4, 4])

    # Leaving out each customer gives 8/8, 7/6 and 3/6, whose mean is 8/9.
    assert rate.value == 0.9
    assert rate.variance == pytest.approx(2 / 3 * ((1 / 9) ** 2 + (5 / 18) ** 2 + (7 / 18) ** 2))


def test_one_busy_customer_is_one_observation():
    views, clicks = np.full(100, 10), np.tile([0, 2], 50)

    result = lift(clicks, [*clicks, 5000], views, [*views, 5000])

    assert result.lift > 7
    assert result.p_value > 0.2


@pytest.mark.parametrize(
    ("control", "treatment", "expected"),
    [
        ([], [], Lift(None, None)),
        ([1, 3], [], Lift(2.0, None)),
        ([2], [3, 5], Lift(2.0, 4.0, 1.0)),
        ([0, 0], [0, 0], Lift(0.0, 0.0)),
        ([2, 2], [3, 3], Lift(2.0, 3.0, 0.5)),
    ],
)
def test_what_the_data_cannot_give_is_none(control, treatment, expected):
    assert lift(control, treatment) == expected


def test_a_rate_of_zero_gives_a_p_value_but_no_interval():
    nobody, some = [0] * 50, [0, 1] * 25

    up, down = lift(nobody, some), lift(some, nobody)

    assert (up.lift, up.low, down.lift, down.high) == (None, None, -1.0, None)
    assert up.p_value == down.p_value < 1e-6


def test_one_in_twenty_a_a_tests_is_significant_however_unequal_the_customers():
    random = np.random.default_rng(2)

    rates = error_rates(lambda: simulated(random, 1000), 10_000, 0.0)

    assert len(rates) == 3
    for significant, _ in rates.values():
        assert 0.04 <= significant <= 0.06


def test_a_small_arm_raises_no_more_false_alarms():
    random = np.random.default_rng(5)

    rates = error_rates(lambda: simulated(random, 1000, share=0.1), 2000, 0.0)

    assert max(significant for significant, _ in rates.values()) <= 0.06


def test_a_planted_lift_lies_inside_the_interval_95_times_in_100():
    random = np.random.default_rng(3)

    rates = error_rates(lambda: simulated(random, 1000, planted=PLANTED), 2000, PLANTED)

    assert len(rates) == 3
    for _, covered in rates.values():
        assert 0.93 <= covered <= 0.97


def test_as_many_customers_as_planned_find_the_lift_four_times_in_five():
    random = np.random.default_rng(4)
    needed = customers_needed(rate_of(random.gamma(1, 1, 100_000)), 0.2, share=0.3)

    def found():
        treated = random.random(needed) < 0.3
        return compared(treated, [random.gamma(1, 1 + 0.2 * treated)]).p_value < 0.05

    assert np.mean([found() for _ in range(1000)]) == pytest.approx(0.8, abs=0.05)


def test_assignment_never_changes():
    # From coreutils: printf 'salt\0ann' | b2sum -l 64
    place = 0x74D4F34AAA3B916D / 2**64

    assert in_share("salt", "ann", place + 1e-9)
    assert not in_share("salt", "ann", place - 1e-9)


def test_consecutive_ids_split_as_asked_and_anew_for_each_salt():
    first, second = (
        np.array([in_share(salt, str(number), 0.3) for number in range(20_000)]) for salt in "ab"
    )

    assert first.mean() == pytest.approx(0.3, abs=0.01)
    assert (first & second).mean() == pytest.approx(0.09, abs=0.007)
