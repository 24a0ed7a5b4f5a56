"""Which model is advised, and the words for it, on scores made up to order."""

import pytest

from tests.scores import evaluation_of, reminders_of


@pytest.mark.parametrize(
    ("gains", "customers", "advised", "title"),
    [
        ({"auto": 0.1, "mpg": 0.101}, 400, "auto", "The default model is 25.0% better than"),
        ({"auto": 0.1, "mpg": 0.2}, 400, "mpg", "The mpg model is 50.0% better than"),
        ({"auto": -0.1}, 400, "frequency", "No model clearly beats"),
        ({"auto": -0.1, "mpg": 0.001}, 400, "frequency", "No model clearly beats"),
        ({"mpg": 0.001}, 400, "frequency", "No model clearly beats"),
        ({"mpg": 0.3}, 20, "frequency", "There are too few repeat orders"),
    ],
)
def test_only_a_clear_lead_changes_the_advice(gains, customers, advised, title):
    found = evaluation_of(gains, customers)

    assert found.to_dict()["advised"] == advised
    assert found.verdict().startswith(title)
    assert ("Keep the default" if advised == "auto" else f"--model {advised}") in found.verdict()


def test_a_higher_score_that_is_not_advised_is_explained():
    text = evaluation_of({"auto": 0.1, "mpg": 0.101}).verdict()

    assert "mpg scored highest, but its lead over auto may be chance" in text


def test_auto_is_advised_below_counting_only_with_a_reason():
    text = evaluation_of({"auto": -0.0224}, customers=40).verdict()

    assert "5.6% below frequency (most often bought) on 40 customers, which may be chance" in text
    assert "still the safer choice, as it picks a model anew" in text


@pytest.mark.parametrize(
    ("pick", "words"), [("frequency", "itself every week"), ("decayed", "exactly as well")]
)
def test_a_model_is_not_compared_with_itself(pick, words):
    found = evaluation_of({"auto": 0}, pick=pick, noise=0)

    assert found.best == "frequency"
    assert words in found.verdict()
    assert "%" not in found.verdict()
    assert found.advice.against_baseline(found.advice.advised) == "the same"


def test_no_model_can_lose_more_than_everything():
    found = evaluation_of({"mpg": 0}, customers=30)
    found.folds[0].values["frequency"]["ndcg@3"][:] = [1] + [0] * 29
    found.folds[0].values["mpg"]["ndcg@3"][:] = 0

    assert found.difference("mpg", "frequency").low == pytest.approx(-1 / 30)
    assert found.advice.against_baseline(found.advice.standings[1]).startswith(
        "-100.0% (-100.0% to +"
    )


@pytest.mark.parametrize(
    ("theirs", "reorders", "words"),
    [
        (0.4, 1000, "reminders reach more reorders than any simple rule. With 900 messages each"),
        (0.49, 1000, "reminders do not clearly beat a simple rule."),
        (0.51, 1000, "than buyagain’s reminders, which may be chance."),
        (0.6, 1000, "A simple rule reaches more reorders than buyagain’s reminders. With"),
        (0.25, 4, "reached 2 of 4 reorders in the 14 days before, against 1 for “30 days”"),
    ],
)
def test_reminders_win_only_by_a_clear_lead(theirs, reorders, words):
    assert words in reminders_of(0.5, theirs, reorders).verdict()
