import json

import pytest

from buyagain.days import to_day
from buyagain.state import open_state
from tests.widget.site import log_visit


def test_create_list_report_and_stop(run, model_folder):
    arms = "--control", "atd", "--treatment", "mpg", "--start", "2025-04-10"
    assert "2025-04-10 to 2025-04-23" in run("experiment", "create", model_folder, "x", *arms).err
    with open_state(model_folder) as state:
        for number in range(1, 101):
            clicked = ["P00001"] * (number % 4 == 0)
            log_visit(state, f"C{number:06}", to_day("2025-04-10"), 1, "x", clicked=clicked)

    early = run("experiment", "report", model_folder, "x", "--at", "2025-04-23").out
    report = json.loads(run("experiment", "report", model_folder, "x", "--json").out)
    run("experiment", "stop", model_folder, "x", "--at", "2025-04-12")
    (listed,) = json.loads(run("experiment", "list", model_folder, "--json").out)

    assert "No verdict: this is an early look" in early
    assert "Revenue per customer" in early
    assert report["status"] == "finished"
    assert report["control"]["clicks"] + report["treatment"]["clicks"] == 25
    assert report["lifts"]["orders"]["control"] > 0
    assert (listed["status"], listed["last_day"]) == ("stopped", "2025-04-12")
    assert "stopped" in run("experiment", "list", model_folder).out


def test_a_report_before_any_visit_says_so(run, model_folder):
    run("experiment", "create", model_folder, "x", "--start", "2025-01-01")

    assert "only 0 customers" in run("experiment", "report", model_folder, "x").out


def test_plan_answers_from_orders_alone(run, model_folder):
    rows = run("experiment", "plan", model_folder, "--lift", "7").out.splitlines()[2:]

    assert "unknown" in rows[0]
    assert [row.split()[0] for row in rows if row.endswith("days")] == ["orders", "revenue"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["create", "x", "--treatment", "boosted"], "takes part as 'fitted'"),
        (["create", "x y"], "cannot name"),
        (["create", "x", "--days", "0"], "0 days"),
        (["create", "x", "--share", "nan"], "share is nan"),
        (["create", "x", "--goal", "joy"], "no goal 'joy'"),
        (["create", "x", "--start", "soon"], "not a date"),
        (["create", "x", "--start", "9999-12-31"], "too far off"),
        (["report", "x"], "no experiment 'x'"),
        (["stop", "x"], "no experiment 'x'"),
        (["plan", "--lift", "0"], "The lift is 0"),
        (["feedback", "--shuffle", "10%"], "'10%' is not a chance"),
        (["feedback", "--shuffle", "nan"], "Give 0 to 0.5"),
    ],
)
def test_mistakes_are_named(run, model_folder, arguments, words):
    result = run("experiment", arguments[0], model_folder, *arguments[1:])

    assert result.code == 2
    assert words in result.err
