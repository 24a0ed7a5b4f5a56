"""Lists of customers as people keep them, and addresses as they change."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine

import buyagain
from buyagain.errors import DataError
from buyagain.reminders import LeftOut, Policy, remind
from buyagain.state import open_state
from buyagain.state.events import choose
from tests.coffee_shop import TODAY, day, orders_of
from tests.workflows.conftest import rows_in, shop_rows, write_orders

ANN = "c27@example.com"
DATED = "email,consent,consent_updated_at"


def take_in(*lines, name="list.csv"):
    Path(name).write_text("\n".join(lines) + "\n")
    buyagain.update("model", name)


def listed(**policy):
    policy = Policy(**{"holdout": 0, "max_age_days": 99, **policy})
    listed.summary = remind(buyagain.load("model"), "list-out.csv", policy, at=TODAY, dry_run=True)
    return rows_in("list-out.csv")


@pytest.mark.parametrize(
    ("header", "no", "other"),
    [
        *(("consent", word, "yes") for word in ("opted out", "Revoked", "cleaned", "pending", "?")),
        ("Email Marketing Consent", "UNSUBSCRIBED", "SUBSCRIBED"),
        ("Newsletter", "nein", "ja"),
        ("unsubscribed", "TRUE", "false"),
        ("unsubscribed_at", "2025-08-01", ""),
        ("UNSUB_REASON", "Too many", ""),
        ("Do Not Email", "x", "0"),
        ("status", "cleaned", "subscribed"),
        ("Tags", '"vip, do not contact"', "vip"),
        ("Marketing emails OK?", "N", "Y"),
        ("consent,opted_out", "yes,1", "yes,0"),
        ("consent,Email Suppressions", 'yes,"[{""reason"": ""HARD_BOUNCE""}]"', "yes,[]"),
        ("consent,SMS Marketing Consent,unsubscribe_url", "no,yes,u", "yes,UNSUBSCRIBED,u"),
        ("Title,Created,Email Marketing Consent", "Dr,2024-01-01,UNSUBSCRIBED", "Dr,2024-01-01,"),
        ("last order id,order_id,consent", "1,1,no", "2,2,yes"),
    ],
)
def test_whatever_may_be_a_refusal_is_one(night, header, no, other):
    take_in(f"Email,{header}", f"{ANN.upper()},{no}", f"c28@example.com,{other}")

    rows = listed(consent_checked_elsewhere=True)

    assert "c27" not in rows and "c28" in rows
    assert listed.summary.left_out[LeftOut.UNSUBSCRIBED] == 1


def test_a_file_s_name_may_be_the_refusal_and_one_that_cannot_be_read_stops_the_update(night):
    take_in("Email Address,First Name", f"{ANN},Ann", name="unsubscribed_members_export.csv")
    assert "c27" not in listed()

    Path("in").mkdir()
    write_orders(shop_rows(), "in/orders.csv")
    Path("in/people.csv").write_text("who,unsubscribed\nc28,yes\n")
    with pytest.raises(DataError, match="may say who has unsubscribed"):
        buyagain.update("model", "in")


def test_an_order_s_own_words_refuse_too(night):
    write_orders(orders_of("c27", 1, ["mug"], times=1, consent="opted out"), "new.csv")
    write_orders(orders_of("c28", 1, ["mug"], times=1, unsubscribed=True), "newer.csv")
    buyagain.update("model", ["new.csv", "newer.csv"])

    assert not listed().keys() & {"c27", "c28"}


@pytest.mark.parametrize("no_first", [False, True])
@pytest.mark.parametrize(
    ("yes", "no", "is_mailed"),
    [
        ("", "2025-08-20", False),
        ("", "", False),
        ("2025-08-20T15:00:00Z", "2025-08-20", False),
        ("2025-08-20T23:00:00-08:00", "2025-08-20", False),
        ("2025-08-20", "2025-08-20T01:00:00+10:00", False),
        ("2025-08-20T15:00:00Z", "2025-08-20T15:00:00Z", False),
        ("2062-08-10", "2025-08-20", False),
        ("2025-08-25", "", False),
        ("2025-08-25", "2062-08-20", False),
        ("2025-08-21", "2025-08-20", True),
        ("2025-08-21T00:30:00Z", "2025-08-20", True),
        ("2025-08-20T15:01:00Z", "2025-08-20T15:00:00Z", True),
    ],
)
def test_only_a_surely_later_yes_undoes_a_no(night, yes, no, is_mailed, no_first):
    rows = [f"{ANN},yes,{yes}", f"{ANN},no,{no}"][:: -1 if no_first else 1]
    for number, row in enumerate([*rows, *rows, rows[0]]):
        take_in(DATED, row, *[f"new{number}@example.com,yes,"] * (number == 4))

    assert ("c27" in listed()) == is_mailed


def test_a_yes_that_stays_in_the_folder_never_undoes_a_no(night):
    Path("customers.csv").write_text(f"email,consent,updated_at\n{ANN},yes,2025-08-31\n")
    Path("stop.csv").write_text(f"{DATED}\n{ANN},no,2025-08-20\n")
    for files in (["customers.csv"], ["customers.csv", "stop.csv"], ["customers.csv"]):
        buyagain.update("model", files)
        assert ("c27" in listed()) == (buyagain.load("model").version == "2")


def test_reading_a_file_again_changes_nothing(night):
    take_in("email,consent", f"{ANN},no", "c28@example.com,yes")
    with open_state("model") as state:
        choose(state, "c27", True, datetime.now(UTC))
    assert "c27" in listed()

    take_in("Consent;Email", "yes;c28@example.com", f"no;{ANN}")
    assert "c27" in listed()
    take_in("email,consent", f"{ANN},no")  # another list, so it may be a new refusal
    assert "c27" not in listed()


def test_a_mistyped_date_does_not_come_true(night):
    soon = datetime.now(UTC) + timedelta(30)
    take_in(DATED, f"{ANN},yes,{soon.date()}")
    take_in(DATED, f"{ANN},no,2025-08-20")

    with time_machine.travel(soon + timedelta(30)):
        take_in(DATED, f"{ANN},yes,{soon.date()}", "new@example.com,yes,")
        assert "c27" not in listed()


def test_going_back_a_version_keeps_a_refusal(night):
    take_in("customer,consent", "c27,no")
    Path("model/CURRENT").write_text("1")

    assert "c27" not in listed()


@pytest.fixture
def twins(night):
    """Two more ids have Ann's address. One is due with her, and the other five days later."""
    rows = orders_of("twin", 28, ["filters"], email=ANN) + orders_of("late", 18, email=ANN.upper())
    write_orders([*shop_rows(), *rows])
    buyagain.update("model", "orders.csv")


def test_an_address_gets_one_message_and_one_cooldown(twins):
    mailed = []
    for offset in range(17):
        remind(
            buyagain.load("model"), "day.csv", Policy(holdout=0, max_age_days=99), at=day(offset)
        )
        mailed += [offset for row in rows_in("day.csv").values() if row["email"] == ANN]

    assert mailed == [0, 15]


@pytest.mark.parametrize("name", ["twin", "late", ANN])
def test_a_refusal_or_suppression_holds_for_every_id_at_the_address(twins, name):
    assert ANN not in {row["email"] for row in listed(suppress=[name]).values()}
    take_in("customer,consent", f"{name},no")
    assert ANN not in {row["email"] for row in listed().values()}


def test_an_erasure_ends_mail_to_an_address_that_others_share(twins):
    buyagain.load("model").forget("late")

    assert buyagain.load("model").ledger.find("twin")
    assert ANN not in {row["email"] for row in listed().values()}


def test_an_address_is_held_out_as_a_whole(night):
    pairs = [
        r
        for n in range(40)
        for ago in (28, 10)
        for r in orders_of(f"p{n}/{ago}", ago, email=f"p{n}@x.org")
    ]
    write_orders(pairs, "pairs.csv")
    model, mailed = buyagain.update("model", "pairs.csv"), []
    for offset in (0, 15):
        remind(model, "day.csv", Policy(holdout=0.5, max_age_days=99), at=day(offset))
        mailed.append(
            {row["email"] for row in rows_in("day.csv").values() if "/" in row["customer"]}
        )

    assert mailed[0] == mailed[1] and 10 < len(mailed[0]) < 30


def export(name, address, later=0):
    rows = [row | {"email": address} if row["customer"] == "c27" else row for row in shop_rows()]
    write_orders(rows + orders_of("c0", 1 - later, ["mug"], times=1), name)
    return name


@pytest.mark.parametrize("later", [0, 1], ids=["corrected", "a day later"])
@pytest.mark.parametrize("address", ["a@example.com", "z@example.com"])
def test_mail_follows_a_changed_address_however_often_the_old_export_is_read(night, address, later):
    new = export("new.csv", address, later)
    for files in ([new], ["orders.csv"], [new, "orders.csv"], ["orders.csv", new]):
        buyagain.update("model", files)
        assert listed()["c27"]["email"] == address


def test_an_older_export_that_comes_late_changes_no_address(night):
    buyagain.update("model", export("new.csv", "z@example.com", later=1))
    buyagain.update("model", export("old.csv", "a@example.com"))

    assert listed()["c27"]["email"] == "z@example.com"


def test_consent_stays_with_its_address_and_a_refusal_follows_the_customer(night):
    take_in("customer,email,consent", f"c27,{ANN},yes", "c28,c28@example.com,no")
    moved = orders_of("c27", 0, ["mug"], times=1, email="new@example.com", consent=None)
    write_orders(moved + orders_of("c28", 0, ["mug"], times=1, email="next@example.com"), "new.csv")
    buyagain.update("model", ["new.csv", "list.csv"])

    assert not listed().keys() & {"c27", "c28"}
    assert listed(consent_checked_elsewhere=True)["c27"]["email"] == "new@example.com"
    assert "c28" not in listed(consent_checked_elsewhere=True)


def test_a_list_can_change_an_address_but_doubt_stops_the_mail(night):
    take_in("customer,email,consent", "c27,a@example.com,yes")
    buyagain.update("model", export("new.csv", ANN, later=1))
    assert listed()["c27"]["email"] == "a@example.com"

    take_in("customer,email,consent", f"c27,{ANN},yes")
    assert "c27" not in listed(consent_checked_elsewhere=True)
    assert listed.summary.left_out[LeftOut.NO_ADDRESS] == 1


def test_a_renamed_product_is_not_a_new_reason_to_write(night):
    policy = Policy(holdout=0, max_age_days=99, cooldown_days=1)
    remind(buyagain.load("model"), "day.csv", policy, at=TODAY)
    model = buyagain.update("model", reading={"sku_map": {"coffee": "beans"}})

    remind(model, "day.csv", policy, at=day(2))

    assert "c27" not in rows_in("day.csv") and "c21" in rows_in("day.csv")


@pytest.mark.parametrize("how", ["tick box", "list", "service"])
def test_someone_erased_comes_back_by_opting_in_again_but_not_their_past(night, how):
    with time_machine.travel(datetime(2025, 9, 1, 12, tzinfo=UTC)):
        buyagain.load("model").forget("c27")
    new = orders_of("c27", -2, ["decaf"], times=1, consent=how == "tick box" or None)
    Path("old.csv").write_text(f"{DATED},age\n{ANN},yes,2025-08-01,40\n{ANN},yes,,40\n")
    write_orders([*shop_rows(), *orders_of("c27", 0, ["mug"], times=1)])
    assert not buyagain.update("model", ["orders.csv", "old.csv"]).ledger.find("c27")

    if how == "list":
        take_in(DATED, f"{ANN},yes,2025-09-03")
    elif how == "service":
        with open_state("model") as state:
            assert choose(state, ANN, True, datetime(2025, 9, 3, 9, tzinfo=UTC)) == "recorded"
    write_orders([*shop_rows(), *new], "new.csv")
    for files in (["new.csv"], ["orders.csv", "old.csv", "new.csv"]):
        model = buyagain.update("model", files)
        assert model.recommend("c27", at=day(3))["product"].to_pylist() == ["decaf"]
        assert len(model.history("c27").days) == 1 and model.ledger.contacts[
            "age"
        ].null_count == len(model.ledger.contacts)

    assert not model.forget("c27").update("new.csv").ledger.find("c27")
