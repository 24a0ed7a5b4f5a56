import math

import pytest

from buyagain.errors import DataError
from buyagain.experiments.power import Duration
from buyagain.reminders import Policy, reminder_plan
from tests.coffee_shop import fitted, orders_of


@pytest.fixture(scope="module")
def halves():
    """2,000 people ran out 5 days ago, and every other one has just reordered."""
    rows = [
        row
        for n in range(2000)
        for row in orders_of(f"c{n}", 5 if n % 2 else 35, times=5 if n % 2 else 4)
    ]
    return fitted([*rows, *orders_of("today", 1, ["mug"], times=1)], None)


def test_the_plan_agrees_with_the_textbooks_sample_size(halves):
    plan = reminder_plan(halves, 0.2, window=10)

    def needed(holdout):
        """For a rate of one half, whose variance equals its square."""
        return (1 / holdout + 1.2**2 / (1 - holdout)) * (2.8016 / 0.2) ** 2

    assert plan.customers == 2000 and needed(0.2) < 2000 < needed(0.1)
    assert plan.durations[0.2]["reorder_rate"] == Duration(21)
    assert plan.durations[0.1]["reorder_rate"].days > 21


def test_a_smaller_lift_or_holdout_takes_longer(halves):
    def days(lift):
        plan = reminder_plan(halves, lift, Policy(holdout=0.15))
        assert list(plan.durations) == [0.05, 0.1, 0.15, 0.2, 0.3, 0.5]
        return [own["orders_per_customer"].days for own in plan.durations.values()]

    small, smaller = days(0.01), days(0.005)

    assert small == sorted(set(small), reverse=True)
    assert math.isclose(smaller[0] / small[0], 4, rel_tol=0.05)


def test_only_those_who_may_be_written_to_count(model):
    everyone = [*(f"c{n}" for n in range(120)), "gone"]

    assert reminder_plan(model, 0.1).customers == len(everyone)
    assert reminder_plan(model, 0.1, Policy(consent_checked_elsewhere=True)).customers == 123
    with pytest.raises(DataError, match="Nobody would have had a reminder"):
        reminder_plan(model, 0.1, Policy(suppress=everyone))


def test_the_command_plans_and_touches_no_list(folder, run, tmp_path):
    out = tmp_path / "list.csv"
    out.write_text("yesterday's")

    settings = tmp_path / "shop.toml"
    settings.write_text(f'[remind]\nout = "{out}"\n')

    done = run("--config", settings, "remind", folder, "--lift", "--plan", 20)

    assert done.code == 0 and "a lift of 20%" in done.out and "Revenue per customer" in done.out
    assert "--plan" in run("remind", folder, "--lift").err
    assert run("remind", folder, "--plan", 0, "--out", out).code == 2
    assert out.read_text() == "yesterday's" and not (folder / "state.db").exists()
