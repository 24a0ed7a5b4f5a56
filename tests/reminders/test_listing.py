import csv
import json

import pyarrow as pa
import pytest

import buyagain
from buyagain.days import to_day
from buyagain.errors import DataError, UsageError
from buyagain.ledger import ids
from buyagain.reminders import LeftOut, Policy, remind
from buyagain.state import Event, Line, erasures, open_state
from tests.coffee_shop import CUSTOMERS, TODAY, day, fitted, orders_of, regulars
from tests.live import record

# Coffee lasts 30 days, so with 7 days' notice it is due from 23 days after the last purchase.
DUE = {f"c{n}" for n in range(CUSTOMERS) if 1 + n % 30 >= 23}
BARRED = {LeftOut.NO_CONSENT: 2, LeftOut.SUBSCRIBED: 1, LeftOut.LAPSED: 1}


@pytest.fixture
def listed(model, tmp_path):
    """Run `remind`, by default without a holdout, and return its rows by customer."""

    def listed(offset=0, model=model, dry_run=False, shop_url=None, **policy):
        out = tmp_path / "list.csv"
        policy = Policy(**{"holdout": 0, "max_age_days": 99, **policy})
        listed.summary = remind(
            model, out, policy, at=day(offset), dry_run=dry_run, shop_url=shop_url
        )
        rows = list(csv.DictReader(out.read_text().splitlines()))
        assert len({row["customer"] for row in rows}) == len(rows) == listed.summary.listed
        return {row["customer"]: row for row in rows}

    return listed


def test_the_list_holds_who_is_running_out_and_says_who_was_left_out(listed):
    rows = listed(shop_url="shop.example/")

    assert rows.keys() == DUE
    assert listed.summary.left_out == BARRED
    row = rows["c27"]
    assert (row["email"], row["date"]) == ("c27@example.com", "2025-09-01")
    assert (row["product_1"], row["name_1"], row["product_2"]) == ("coffee", "House blend", "")
    assert row["reason_1"] == "bought 6 times, about every 30 days, last 28 days ago"
    assert row["runs_out_1"] == "2025-09-03"
    assert row["cart_url"] == "https://shop.example/cart/111:2"
    both = rows["c28"]
    assert sorted(both["cart_url"].rpartition("/")[2].split(",")) == ["111:2", "222:1"]
    assert {both["name_1"], both["name_2"]} == {"House blend", "'=Filters"}
    assert {both["url_1"], both["url_2"]} == {"https://shop.example/coffee", ""}


def test_links_from_shopify_s_product_export_are_joined_to_the_shop(listed, tmp_path):
    export = tmp_path / "products.csv"
    export.write_text("Handle,Title,Option1 Value,Variant SKU\nhouse,House,Default Title,coffee\n")
    model = fitted(regulars(), tmp_path / "other", products=export)

    row = listed(model=model, shop_url="shop.example", dry_run=True)["c27"]
    assert row["url_1"] == row["cart_url"] == "https://shop.example/products/house"
    row = listed(model=model, dry_run=True)["c27"]
    assert row["url_1"] == row["cart_url"] == ""


def test_the_policy_decides_who_is_listed(listed):
    def customers(**policy):
        return listed(dry_run=True, **policy).keys()

    assert customers(lead_days=0) == {"c29", "c59", "c89", "c119"}
    assert customers(consent_checked_elsewhere=True) == DUE | {"refused", "unasked"}
    assert customers(suppress=["c22", " C23@Example.com"]) == DUE - {"c22", "c23"}
    assert listed.summary.left_out[LeftOut.SUPPRESSED] == 2
    assert customers(min_probability=0) == DUE
    assert listed.summary.left_out[LeftOut.LAPSED] == 1
    assert customers(min_probability=0, max_lapse_risk=1) == DUE | {"gone"}
    assert "product_2" not in listed(dry_run=True, max_products=1)["c28"]
    # However long the notice, nobody hears of a product before it is half used up.
    assert customers(lead_days=28) == {f"c{n}" for n in range(CUSTOMERS) if 1 + n % 30 >= 15}


def test_a_dry_run_gives_the_real_list_and_records_nothing(listed, folder):
    before = sorted(folder.iterdir())
    tried = listed(dry_run=True, holdout=0.3)
    assert sorted(folder.iterdir()) == before

    assert listed(holdout=0.3) == tried
    assert listed(1, dry_run=True) == listed(1) != {}
    assert not listed.summary.is_rerun


def test_a_rerun_repeats_the_list_less_anyone_excluded_since(listed, folder, database):
    model = buyagain.load(folder, database)
    first = listed(model=model)
    assert listed(model=model, lead_days=20, holdout=0.5) == first

    with open_state(folder, database) as state:
        record(state, [Event("c23", "new", to_day(TODAY), [Line("coffee")])])
        record(state, [Event("c25", "mug", to_day(TODAY), [Line("mug")], consent=False)])
        state.hide("c27", "coffee")
        state.set_stock({"filters": False})
        erasures.forget(state, ["c29"])
    again = listed(model=model, suppress=["c22"])

    assert again.keys() == DUE - {"c22", "c23", "c25", "c27", "c29"}
    assert listed.summary.left_out[LeftOut.REORDERED] == 1
    assert {row["products"] for row in again.values()} == {"House blend"}
    assert all(row["id"] == first[customer]["id"] for customer, row in again.items())


def test_nobody_is_reminded_twice_of_one_purchase_or_within_the_cooldown(listed, model):
    first, second = listed(), listed(1)
    assert second.keys() == {"c21", "c51", "c81", "c111"}
    assert listed.summary.left_out[LeftOut.COOLDOWN] == len(DUE)
    assert len({row["id"] for row in [*first.values(), *second.values()]}) == len(DUE) + 4

    assert not listed(3, cooldown_days=2).keys() & DUE
    assert listed.summary.left_out[LeftOut.REMINDED] == len(DUE)

    model.update(pa.Table.from_pylist(orders_of("c29", -3, times=1)))
    assert "c29" not in listed(33, cooldown_days=33, dry_run=True)
    assert "c29" in listed(33, cooldown_days=32)


def test_buying_another_size_counts_as_reordering(listed, tmp_path):
    names = {"coffee": "House blend 250 g", "big": "House Blend, 1 kg", "filters": "Filters"}
    catalogue = pa.table({"product": list(names), "name": list(names.values())})
    model = fitted(regulars(), tmp_path / "sizes", products=catalogue)
    assert "c27" in listed(model=model)
    model.update(pa.Table.from_pylist(orders_of("c27", 0, ["big"], times=1)))

    assert listed(model=model).keys() == DUE - {"c27"}
    assert listed(28, model)["c27"]["products"] == "House Blend, 1 kg"


def test_buying_something_else_of_the_category_does_not(listed, model):
    model.update(pa.Table.from_pylist(orders_of("c27", 0, ["decaf"], times=1)))

    assert listed()["c27"]["runs_out_1"] == "2025-09-03"


def test_the_limit_keeps_the_likeliest_and_the_rest_come_the_next_day(listed):
    everyone = listed(dry_run=True)
    first = listed(limit=5)

    chances = sorted((row["probability_1"] for row in everyone.values()), reverse=True)
    assert sorted((row["probability_1"] for row in first.values()), reverse=True) == chances[:5]
    assert listed.summary.left_out[LeftOut.OVER_LIMIT] == len(DUE) - 5
    assert listed(1).keys() & DUE == DUE - first.keys()


def test_the_same_customers_are_held_out_every_day(listed):
    held_out = DUE - listed(holdout=0.3, dry_run=True).keys()

    assert 3 < len(held_out) == listed.summary.left_out[LeftOut.HELD_OUT] < 17
    assert DUE - listed(2, holdout=0.3).keys() == held_out


def test_many_shards_give_the_same_list(listed, tmp_path, monkeypatch):
    monkeypatch.setattr(ids, "LINES_PER_SHARD", 300)
    sharded = fitted(regulars(), tmp_path / "sharded")

    assert len(sharded.ledger) == 4
    assert listed(model=sharded).keys() == listed(model=sharded).keys() == DUE


def test_klaviyo_events_have_the_shape_of_its_create_event_request(model, tmp_path):
    out = tmp_path / "events.jsonl"
    remind(model, out, Policy(holdout=0), at=TODAY, shop_url="https://shop.example")

    events = [json.loads(line)["data"] for line in out.read_text().splitlines()]
    assert {event["type"] for event in events} == {"event"}
    by_customer = {e["attributes"]["properties"]["customer"]: e["attributes"] for e in events}
    assert len({one["unique_id"] for one in by_customer.values()}) == len(DUE)
    one = by_customer["c27"]
    assert one.keys() == {"unique_id", "metric", "profile", "properties"}
    assert one["metric"] == {"data": {"type": "metric", "attributes": {"name": "Reorder Due"}}}
    assert one["profile"] == {
        "data": {"type": "profile", "attributes": {"email": "c27@example.com"}}
    }
    assert one["properties"]["cart_url"] == "https://shop.example/cart/111:2"
    assert [item["runs_out"] for item in one["properties"]["items"]] == ["2025-09-03"]
    assert out.stat().st_mode & 0o777 == 0o600


def test_mistakes_are_refused_before_anything_is_recorded(model, folder, tmp_path):
    out = tmp_path / "list.csv"
    with pytest.raises(DataError, match="newest order is from 2025-08-31, 4 days before"):
        remind(model, out, at=day(3))
    with pytest.raises(DataError, match="buyagain update"):
        remind(model, out)
    with pytest.raises(UsageError, match="cannot answer for 2025-08-30"):
        remind(model, out, at=day(-2))
    with pytest.raises(UsageError, match="not a shop's address"):
        remind(model, out, at=TODAY, shop_url="javascript:alert(1)")
    with pytest.raises(UsageError, match="which format"):
        remind(model, tmp_path / "list.txt", at=TODAY)
    with pytest.raises(UsageError, match="inside the model folder"):
        remind(model, folder / "list.csv", at=TODAY)
    with pytest.raises(UsageError, match="holdout setting is 10"):
        Policy(holdout=10)
    assert not out.exists()
    assert not (folder / "state.db").exists()
