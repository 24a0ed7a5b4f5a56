"""One person under two ids, and many under one."""

import json

import pyarrow as pa
import pytest

import buyagain
from buyagain.errors import DataError, UsageError
from buyagain.ingest import read_orders
from buyagain.ingest.customers import identity
from buyagain.state import erasures, open_state

PLAIN = "customer_id,email,product,date\n"
WOOCOMMERCE = "Order Number,Order Date,Email (Billing),Phone (Billing),First Name (Billing),SKU\n"


def plain(*buyers, month=1):
    rows = (f"{buyer},P{month}{n},2025-{month:02}-{n + 1:02}\n" for n, buyer in enumerate(buyers))
    return PLAIN + "".join(rows)


def shop(*buyers, month=1):
    rows = (
        f"{month}{n},2025-{month:02}-{n + 1:02},{buyer},P{month}{n}\n"
        for n, buyer in enumerate(buyers)
    )
    return WOOCOMMERCE + "".join(rows)


def phones(*numbers, month=1):
    return shop(*(f",{number}," for number in numbers), month=month)


@pytest.fixture
def customers(write, bought):
    """Return the customer of each row, in the file's order."""
    return lambda text, **options: [
        row[0] for row in sorted(bought(write(text), **options), key=lambda row: row[2])
    ]


def lists(model):
    found = {}
    for row in model.recommend(k=30).to_pylist():
        found.setdefault(row["customer"], set()).add(row["product"])
    return found


def test_a_guest_is_joined_to_the_account_that_has_the_address(customers, small_chunks):
    rows = plain(",Ann@x.org", "17.0,ann@x.org", "guest,ann@x.org", ",bo@x.org", "18,cy@x.org")
    assert customers(rows.replace("17.0", "17")) == ["17", "17", "17", "bo@x.org", "18"]
    assert customers(rows.replace("guest", "")) == ["17", "17", "17", "bo@x.org", "18"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (plain("1,home@x.org", "2,home@x.org", ",home@x.org"), ["1", "2", "home@x.org"]),
        (plain("9,ann@x.org", "9,bo@x.org", ",bo@x.org"), ["9", "9", "bo@x.org"]),
        (
            "customer_id,email,customer_name,product,date\n1,home@x.org,Ann,P,2025-01-01\n"
            ",home@x.org,Bo,P,2025-01-02\n",
            ["1", "home@x.org"],
        ),
    ],
    ids=["two accounts", "an account that orders for others", "two names"],
)
def test_a_doubtful_join_is_only_reported(customers, bought, text, expected):
    assert customers(text) == expected
    assert "--customer-column" in bought.report.summary()
    assert "@" not in bought.report.summary()
    assert expected[-1] in " ".join(bought.report.all_notes(personal=True))


def test_a_new_id_for_each_order_is_refused_and_the_answer_remembered(write):
    path = write(plain("1,ann@x.org", "2,Ann@x.org", "3,ann@x.org"))
    with pytest.raises(DataError, match="--customer-column ''"):
        read_orders(path)
    model = buyagain.fit(path, model="frequency", reading={"customer_column": ""})
    model.update(write(plain("4,ann@x.org", month=2), "night.csv"))
    assert lists(model) == {"ann@x.org": {"P10", "P11", "P12", "P20"}}


def test_a_family_whose_accounts_come_back_is_not_refused(customers):
    assert customers(plain("1,h@x.org", "2,h@x.org", "3,h@x.org", "1,h@x.org")) == list("1231")


@pytest.mark.parametrize(
    ("written", "id"),
    [
        (
            ["020 7946 0018", "+44 (0)20 7946 0018", "0044 2079460018", "2079460018"],
            "+442079460018",
        ),
        (["(202) 555-0142", "1-202-555-0142", "+1 202 555 0142"], "+12025550142"),
        (["(11) 98888-7766", "+55 11 98888-7766", "5511988887766"], "+5511988887766"),
        (["06 1234 5670", "+39 06 1234 5670"], "+390612345670"),
        (["91234560", "4791234560", "+47 912 34 560"], "+4791234560"),
        (["0600000123", "27600000123"], "+27600000123"),
    ],
)
def test_a_phone_with_and_without_its_country_code_is_one_person(customers, written, id):
    assert set(customers(phones(*written))) == {id}


def test_similar_phones_are_different_people(customers, bought):
    written = ["+1 202 555 0142", "+1 303 555 0142", "202 555 0143", "404 555 0142"]
    assert len(set(customers(phones(*written)))) == 4
    assert not bought.report.all_notes()


def test_phones_of_several_countries_are_joined_only_once_the_region_is_named(customers, bought):
    text = phones("+1 202 555 0142", "+44 20 2555 0142", "202 555 0142")
    assert len(set(customers(text))) == 3
    assert "--phone-region" in bought.report.summary()
    assert customers(text, phone_region="us") == ["+12025550142", "+442025550142", "+12025550142"]
    with pytest.raises(UsageError, match="'UK' is not a region"):
        customers(text, phone_region="uk")


@pytest.mark.parametrize("billing", ["", "n/a", "+1 000 000 0000", "1234567890", "0"])
def test_a_placeholder_does_not_hide_the_shipping_phone(customers, billing):
    header = "Name,Email,Created at,Lineitem quantity,Lineitem sku,Billing Phone,Shipping Phone\n"
    assert customers(f"{header}#1,,2025-01-06,1,T,{billing},2025550142\n") == ["2025550142"]


MARKETPLACE = [f"shop@x.org,20255501{n:02},Buyer {n}" for n in range(6)]


def test_buyers_under_the_shops_own_address_go_by_their_phones(customers, bought):
    found = customers(shop(*MARKETPLACE, "shop@x.org,,Nobody", "ann@x.org,2025550199,Ann"))
    assert found == [*(f"20255501{n:02}" for n in range(6)), "ann@x.org"]
    assert bought.orders.people["email"].drop_null().to_pylist() == ["ann@x.org"]
    assert "shop@" not in json.dumps(bought.orders.persistent_options)
    assert set(customers(shop(*MARKETPLACE), customer_column="Email (Billing)")) == {"shop@x.org"}
    assert "--guest" in bought.report.summary()


def test_fewer_buyers_are_told_apart_under_an_office_address_and_else_pointed_out(
    customers, bought
):
    assert len(set(customers(shop(*MARKETPLACE[:3])))) == 3
    assert len(set(customers(shop(*MARKETPLACE[:3]).replace("shop@", "smiths@")))) == 1
    assert "--guest" in bought.report.summary()


def test_the_shops_own_phone_names_nobody_either(customers):
    till = [f"shop@x.org,2025550100,Buyer {n}" for n in range(9)]
    assert customers(shop(*till, "ann@x.org,,Ann")) == ["ann@x.org"]


@pytest.mark.parametrize(
    "buyers",
    [
        [f"home@x.org,20255501{n:02},{name}" for n, name in enumerate("ABCD")],
        [f"home@x.org,20255501{n:02},Ann" for n in range(9)],
        [f"home@x.org,{p},{name}" for name in "ABCDE" for p in ("+1 202 555 0100", "2025550100")],
    ],
    ids=["a family", "many phones of one person", "one phone of a large family"],
)
def test_a_household_keeps_its_address(customers, buyers):
    assert set(customers(shop(*buyers))) == {"home@x.org"}


@pytest.mark.parametrize(
    ("first", "night", "expected"),
    [
        (plain("17,ann@x.org"), plain(",ann@x.org", month=2), "17"),
        (plain(",ann@x.org"), plain("17,ann@x.org", month=2), "ann@x.org"),
        (phones("+44 20 7946 0018"), phones("020 7946 0018", month=2), "+442079460018"),
        (phones("020 7946 0018"), phones("+44 20 7946 0018", month=2), "02079460018"),
        (shop(*MARKETPLACE), shop(MARKETPLACE[0], month=2), "2025550100"),
    ],
)
def test_a_small_update_finds_the_models_customer(write, tmp_path, first, night, expected):
    buyagain.fit(write(first), model="frequency", out=tmp_path / "model")
    model = buyagain.load(tmp_path / "model").update(write(night, "night.csv"))
    assert lists(model)[expected] == {"P10", "P20"}


def test_ids_that_a_model_holds_apart_stay_as_they_are(write):
    """Release 1.0 joined nobody, and stored nothing of the shop's own address."""
    ids = ["17,ann@x.org", "ann@x.org,ann@x.org", "02079460018,", "+442079460018,", "shop@x.org,"]
    model = buyagain.fit(
        write(plain(*ids)), model="frequency", reading={"customer_column": "customer_id"}
    )
    model.contents.reading = {}
    before = set(lists(model))
    night = shop("ann@x.org,,", ",020 7946 0018,", ",+442079460018,", *MARKETPLACE, month=2)
    after = lists(model.update(write(night, "night.csv")))
    assert set(after) == before
    assert after["ann@x.org"] == {"P11", "P20"} and after["02079460018"] == {"P12", "P21"}


@pytest.mark.parametrize(
    ("first", "forgotten", "later"),
    [
        (plain("17,ann@x.org", "9,z@x.org"), "17", plain(",ann@x.org", month=2)),
        (plain(",ann@x.org", "9,z@x.org"), "ann@x.org", plain("17,ann@x.org", month=2)),
        (phones("+442079460018", "+442079460999"), "+442079460018", phones("02079460018", month=2)),
        (phones("02079460018", "+442079460999"), "02079460018", phones("+442079460018", month=2)),
        (phones("+442079460018", "+442079460999"), "020 7946 0018", phones("2079460018", month=2)),
    ],
)
def test_a_forgotten_customer_does_not_return_under_another_id(
    write, tmp_path, first, forgotten, later
):
    paths, folder = [write(first), write(later, "later.csv")], tmp_path / "model"
    model = buyagain.fit(paths[0], model="frequency", out=folder).forget(forgotten)
    others = {"P11"}
    assert list(lists(model.update(paths[1])).values()) == [others]
    assert list(lists(buyagain.fit(paths, model="frequency", out=folder)).values()) == [others]


def test_a_format_1_erasure_of_one_spelling_covers_the_joined_customer(write, tmp_path):
    buyagain.fit(write(phones("+442079460999")), model="frequency", out=tmp_path / "model")
    with open_state(tmp_path / "model") as state:
        erasures.forget(state, ["02079460018"])  # as release 1.0 did, without its other spellings
    model = buyagain.load(tmp_path / "model")
    for numbers in (["020 7946 0018", "+442079460018"], ["+442079460018"]):
        assert set(lists(model.update(write(phones(*numbers, month=2))))) == {"+442079460999"}


def test_forgetting_an_account_reaches_its_orders_under_an_address_but_not_a_relatives(
    write, tmp_path
):
    first = write(plain(",ann@x.org", "1,home@x.org", "2,home@x.org"))
    model = buyagain.fit(first, model="frequency")
    model.update(write(plain("17,ann@x.org", month=2), "night.csv")).save(tmp_path / "model")
    assert set(lists(model.forget(["17", "1"]))) == {"2"}


def test_a_history_keeps_its_own_ids(write):
    model = buyagain.fit(write(plain("17,ann@x.org")), model="frequency")
    found = model.recommend(history=write(plain(",ann@x.org"), "history.csv"))
    assert found["customer"].to_pylist() == ["ann@x.org"]


def test_an_unsubscription_follows_a_joined_phone(write):
    clients = write("phone,consent\n020 7946 0018,no\n", "clients.csv")
    orders = read_orders(write(phones("020 7946 0018", "+442079460018")), clients)
    assert orders.contacts.select(["person", "subscribed"]).to_pylist() == [
        {"person": "+442079460018", "subscribed": False}
    ]


def test_a_customers_name_is_one_in_any_letter_case(customers):
    text = "partner_id,date_order,product_id,product_uom_qty\n"
    names = ["ACME LTD", "Acme\N{NO-BREAK SPACE}Ltd.", "Acme Ltd", "Acme Two"]
    text += "".join(f"{name},2025-01-0{n + 1},Tea,1\n" for n, name in enumerate(names))
    assert customers(text) == ["Acme Ltd"] * 3 + ["Acme Two"]


def test_only_letters_that_map_back_are_lowered():
    assert identity.email_id("\N{KELVIN SIGN}im@X.org") == "\N{KELVIN SIGN}im@x.org"
    frame = pa.table(
        {
            "email": ["\N{KELVIN SIGN}im@x.org", "Kim@x.org"],
            "product": ["x"] * 2,
            "date": ["2025-01-06"] * 2,
        }
    )
    assert len(read_orders(frame).purchases()) == 2
    assert identity.email_id("ZOË@X.org") == "zoë@x.org"
