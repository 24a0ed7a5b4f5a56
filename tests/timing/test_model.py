"""What due dates promise, on a shop whose habits are known."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import buyagain
from buyagain.errors import UsageError
from tests.timing.shops import COLUMNS, TODAY, bought, fitted

CATALOGUE = pd.DataFrame(
    [
        ("coffee", "Coffee", "House blend"),
        ("decaf", "Coffee", "Decaf"),
        ("kettle", "Kitchen", "Kettle"),
        ("soap", None, "Hand soap, 250 ml"),
        ("big soap", None, "Hand Soap 1 l"),
        ("salt", None, "Salt 1 kg"),
    ],
    columns=["product", "category", "name"],
)


def monthly(customer, last, product="coffee"):
    return bought(customer, product, range(last, last + 200, 30))


def regulars(count):
    """A bag of coffee lasts 30 days and soap 40, give or take a tenth; one in five gives up."""
    random, lines = np.random.default_rng(0), bought("0", "salt", [1])
    for customer in map(str, range(count)):
        gives_up = random.integers(300) if random.random() < 0.2 else 0
        for product, lasts in ("coffee", 30), ("soap", 40):
            ago = 360 - random.integers(lasts)
            while ago > gives_up:
                bags = 3 if random.random() < 0.15 else 1
                lines += bought(customer, product, [ago], bags)
                ago -= round(lasts * bags * random.normal(1, 0.1))
        lines += bought(customer, "kettle", [random.integers(1, 360)])
    return lines


PEOPLE = [
    *monthly("regular", 20),
    *monthly("just bought", 2),
    *monthly("silent", 160),
    *monthly("three bags", 50), *bought("three bags", "coffee", [20], 3),
    *monthly("switched", 20), *bought("switched", "decaf", [2]),
    *monthly("takes both", 20), *bought("takes both", "decaf", range(2, 220, 10)),
    *bought("slow", "coffee", range(35, 330, 45)),
    *bought("once", "coffee", [20]),
    *bought("once, long ago", "coffee", [300]),
    *bought("kettle", "kettle", [20]),
    *bought("salt", "salt", [20]),
    *bought("soap", "soap", range(30, 300, 40)),
    *bought("other size", "soap", range(30, 300, 40)), *bought("other size", "big soap", [2]),
]  # fmt: skip


@pytest.fixture(scope="module")
def recommender():
    return fitted(regulars(200) + PEOPLE, products=CATALOGUE)


def answers(recommender, **options):
    """Each customer's row for the first product that they bought, with dates as days from now."""
    firsts = pd.DataFrame(PEOPLE, columns=COLUMNS).drop_duplicates("customer")
    rows = recommender.due(at=TODAY, **options).merge(firsts[["customer", "product"]])
    for name in "due_date", "due_from", "due_to", "runs_out":
        rows[name] = (rows[name] - pd.Timestamp(TODAY)).dt.days
    return rows.set_index("customer")


@pytest.fixture(scope="module")
def due(recommender):
    return answers(recommender, within=14, horizon=120)


def test_a_regular_is_due_when_their_own_interval_is_up(due):
    for customer, days in ("regular", 10), ("just bought", 28), ("slow", 10), ("soap", 10):
        assert due.due_date[customer] == pytest.approx(days, abs=2)
        assert due.due_from[customer] <= days <= due.due_to[customer]
    assert due.due_to["regular"] - due.due_from["regular"] < 14
    assert due.probability["just bought"] < 0.05 < 0.7 < due.probability["regular"]


def test_a_one_time_buyer_follows_the_products_pattern(due):
    assert due.due_date["once"] == pytest.approx(10, abs=3)
    assert due.probability["once"] > 0.5


def test_three_bags_last_three_times_as_long(due):
    assert due.due_date["three bags"] == pytest.approx(70, abs=6)
    assert due.probability["three bags"] < 0.05


def test_another_size_restarts_the_clock(due):
    # Nobody has finished the larger bottle yet, but it outlasts the small one.
    assert due.runs_out["other size"] >= 38
    assert due.probability["other size"] < due.probability["soap"] / 2


def test_a_shared_category_alone_does_not(due):
    assert due.runs_out["switched"] == pytest.approx(10, abs=2)


def test_what_was_always_bought_alongside_is_no_substitute(due):
    assert due.due_date["takes both"] == pytest.approx(10, abs=2)


def test_long_silence_fades(due):
    assert due.probability[["silent", "once, long ago"]].max() < 0.05


def test_durables_and_thin_evidence_are_marked(due):
    assert due.index[due.durable].tolist() == ["kettle"]
    assert due.probability["kettle"] < 0.01
    expected = {"regular": "own", "once": "product", "kettle": "product", "salt": "thin"}
    assert due.evidence[list(expected)].to_dict() == expected


def test_the_outlook_tells_who_has_lapsed_and_when_the_rest_will_order(recommender):
    outlook = recommender.outlook(at=TODAY).set_index("customer")

    assert outlook.lapse_risk["regular"] < 0.1
    assert outlook.lapse_risk[["silent", "once, long ago"]].min() > 0.6
    assert (outlook.next_order["regular"] - pd.Timestamp(TODAY)).days == pytest.approx(10, abs=3)


def test_probabilities_never_fall_as_the_window_grows(recommender):
    histories = recommender.ledger.shard(0).histories
    curves = recommender.timing.of(histories, recommender.statistics).on(recommender.day)
    chances = curves.by_day(360).T

    assert (np.diff(chances, axis=0) >= 0).all()
    assert 0 < chances.min() < chances.max() <= 1
    asked_alone = recommender.due(within=10).sort_values(["customer", "product"])
    assert asked_alone.probability.tolist() == chances[9].tolist()


def test_dates_are_the_quantiles_of_the_probabilities(recommender):
    histories = recommender.ledger.shard(0).histories
    curves = recommender.timing.of(histories, recommender.statistics).on(recommender.day)
    by_day, (median, early, late, _) = curves.by_day(50).T, curves.dates(50)

    def first_day_past(share):
        return (by_day < share * by_day[-1]).sum(axis=0)

    assert median.tolist() == first_day_past(0.5).tolist()
    assert set(early - first_day_past(0.1)) == set(first_day_past(0.9) - late) == {0, 1}


def test_a_long_window_is_marked_and_one_past_the_history_is_refused(recommender):
    assert set(recommender.due("regular", within=200).evidence) == {"extrapolated"}
    with pytest.raises(UsageError, match=r"window of 361 days .* 360 days of orders"):
        recommender.due(within=361)


def test_one_customer_or_a_given_history_gets_the_answer_from_among_everyone(recommender, tmp_path):
    everyone = recommender.due(at=TODAY)
    expected = everyone[everyone.customer == "switched"].reset_index(drop=True)
    history = pd.DataFrame([line for line in PEOPLE if line[0] == "switched"], columns=COLUMNS)
    loaded = buyagain.load(buyagain.Recommender(recommender.contents).save(tmp_path / "m").path)

    assert len(expected) == 2
    assert loaded.due("switched", at=TODAY, frame="pandas").equals(expected)
    assert loaded.due(history=history, at=TODAY).equals(expected)


def test_an_update_that_brings_a_new_product_moves_no_other_answer():
    recommender = fitted(regulars(30))
    before = recommender.due("3", at=TODAY)
    recommender.update(pd.DataFrame(bought("new", "almonds", [1]), columns=COLUMNS))

    assert recommender.due("3", at=TODAY).equals(before)
    assert recommender.due("new", at=TODAY).evidence.tolist() == ["thin"]


def test_a_shop_of_ten_orders_follows_its_one_regular():
    due = answers(
        fitted(
            monthly("regular", 20) + bought("once", "coffee", [20]) + bought("x", "salt", [5, 9])
        )
    )

    assert due.due_date["regular"] == pytest.approx(10, abs=2)
    assert due.probability["regular"] > due.probability["once"] > 0.1


LINE = st.tuples(
    st.sampled_from("abc"),
    st.sampled_from(["coffee", "decaf", "salt"]),
    st.sampled_from([1, 2, 3, 8, 15, 22, 40, 400, 900]).map(lambda n: TODAY - timedelta(n)),
    st.sampled_from([0.001, 1.0, 3.0, 1e6]),
    st.just(False),
)


@pytest.mark.filterwarnings("error")
@settings(max_examples=20, phases=[Phase.generate])
@given(st.lists(LINE, min_size=1, max_size=12), st.sampled_from([0, 5000]), st.integers(1, 28))
def test_any_small_shop_gets_orderly_answers(lines, days_later, within):
    recommender, at = fitted(lines, products=CATALOGUE), pd.Timestamp(TODAY + timedelta(days_later))
    due, outlook = recommender.due(at=at, within=within), recommender.outlook(at=at)

    assert len(due) == len({line[:2] for line in lines})
    assert due.probability.between(0, 1).all() and outlook.lapse_risk.between(0, 1).all()
    assert ((at <= due.due_from) & (due.due_from <= due.due_date)).all()
    assert (due.due_date <= due.due_to).all()
    assert (recommender.due(at=at, horizon=28).due_to < at + timedelta(28)).all()
    assert ((at <= outlook.next_from) & (outlook.next_from <= outlook.next_to)).all()
