import numpy as np
import pandas as pd
import pytest

from tests.timing.shops import bought, due_in_days, fitted


@pytest.fixture(scope="module")
def due():
    """Each month everyone buys one of two blends, and apart from that filters. No catalogue."""
    random, lines = np.random.default_rng(0), []
    for customer in map(str, range(80)):
        blend = random.integers(2)
        for ago in range(random.integers(1, 31), 360, 30):
            blend ^= random.random() < 0.2
            lines += bought(customer, ("dark", "mild")[blend], [ago + random.integers(3)])
        lines += bought(customer, "filters", range(random.integers(1, 31), 360, 30))
    for customer, other in ("switched", "mild"), ("added", "filters"):
        lines += bought(customer, "dark", range(25, 200, 30)) + bought(customer, other, [2])
    return due_in_days(fitted(lines))


def test_what_people_buy_instead_restarts_the_clock(due):
    assert due.runs_out["switched", "dark"] == pytest.approx(28, abs=2)
    assert due.probability["switched", "dark"] < due.probability["added", "dark"] / 2


def test_what_they_buy_as_well_does_not(due):
    assert due.runs_out["added", "dark"] == pytest.approx(5, abs=2)


def test_two_products_bought_in_turn_on_their_own_cycles_stay_apart():
    """Shampoo lasts 40 days and soap 30, and no day holds both."""
    lines = []
    for number in range(100):
        lines += bought(str(number), "shampoo", range(1 + number % 20 * 2, 400, 40))
        lines += bought(str(number), "soap", range(2 + number % 15 * 2, 400, 30))
    catalogue = pd.DataFrame({"product": ["shampoo", "soap"], "category": "Bath"})
    due = due_in_days(fitted(lines, products=catalogue))

    assert due.runs_out["15"].to_dict() == {"shampoo": 40 - 31, "soap": 30 - 2}
