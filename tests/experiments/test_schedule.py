import pytest

from buyagain import experiments
from buyagain.errors import UsageError
from buyagain.state import open_state


def test_an_experiment_runs_for_fourteen_days(state):
    made = experiments.create(state, "launch", "none", "atd", first_day=100)

    assert [experiments.running(state, day) for day in (99, 100, 113, 114)] == [
        None,
        made,
        made,
        None,
    ]
    assert [made.status(day) for day in (99, 100, 114)] == ["scheduled", "running", "finished"]


def test_every_replica_assigns_alike_and_sees_a_stop_at_once(state, tmp_path, database):
    customers = [f"c{number}" for number in range(200)]
    with open_state(tmp_path, database) as replica:
        assert experiments.running(replica, 100) is None
        made = experiments.create(state, "models", "atd", "mpg", first_day=100)
        arms = [experiments.arm_of(experiments.running(replica, 105), one) for one in customers]

        assert arms == [experiments.arm_of(made, one) for one in customers]
        assert set(arms) == {"atd", "mpg"}

        experiments.stop(state, "models", 105)
        assert experiments.arm_of(experiments.running(replica, 105), "c1") == "fitted"


def test_one_runs_at_a_time_and_the_next_splits_customers_anew(state):
    first = experiments.create(state, "first", "atd", "mpg", first_day=100)
    with pytest.raises(UsageError, match="'first' has the widget from 1970-04-11 to 1970-04-24"):
        experiments.create(state, "second", "atd", "mpg", first_day=113)
    with pytest.raises(UsageError, match="already an experiment 'first'"):
        experiments.create(state, "first", "atd", "mpg", first_day=200)

    experiments.stop(state, "first", 103)
    second = experiments.create(state, "second", "atd", "mpg", first_day=103)

    assert experiments.running(state, 103) == second
    assert any(
        experiments.arm_of(first, c) != experiments.arm_of(second, c) for c in map(str, range(60))
    )


def test_stopping_a_finished_experiment_does_not_cost_it_its_verdict(state):
    made = experiments.create(state, "done", "atd", "mpg", first_day=100)

    assert experiments.stop(state, "done", 114) == made
