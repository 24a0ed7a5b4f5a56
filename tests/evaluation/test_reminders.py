import numpy as np
import pytest

from buyagain.evaluation.reminders import evaluate_reminders
from buyagain.messages.kinds.refill import bundling_days, reminder_days
from buyagain.statistics.training_data import TrainingData
from tests.timing.shops import bought, fitted


def backtest(subscription=False):
    """Sixty people buy tea every 30 days, and sixty buy oil every 60, each on another day."""
    lines = []
    for number in range(60):
        lines += bought(f"t{number}", "tea", range(1 + number % 30, 420, 30), 1, subscription)
        lines += bought(f"o{number}", "oil", range(1 + number, 420, 60))
    model = fitted(lines, due=False)
    return evaluate_reminders(TrainingData(model.ledger, model.catalogue, model.day))


def test_a_fixed_delay_reaches_only_the_product_that_it_suits():
    found = backtest()

    # Of the 112 days, the last 98 count. Each holds two reorders of tea and one of oil.
    assert (found.days, found.reorders, found.messages) == (112, 3 * 98, 3 * 112)
    for name in "remind", "best delay by product", "own mean gap":
        assert found.methods[name][:2] == (1, 1)
    assert found.methods["30 days"][:2] == pytest.approx((2 / 3, 2 / 3))


def test_deliveries_of_a_subscription_are_neither_mailed_nor_counted():
    found = backtest(subscription=True)

    assert (found.reorders, found.messages) == (98, 112)
    assert (found.methods["remind"].caught, found.methods["30 days"].caught) == (1, 0)


def test_the_default_notice_is_7_to_14_days_and_never_over_half_a_cycle():
    bought_on, cycles = np.zeros(5, int), np.array([1, 7, 30, 80, 240])

    assert reminder_days(bought_on, cycles).tolist() == [1, 4, 23, 70, 226]
    assert reminder_days(bought_on, cycles, 3).tolist() == [1, 4, 27, 77, 237]
    assert bundling_days(bought_on, cycles).tolist() == [1, 4, 16, 66, 226]
