"""Exports, live events, lists of customers and refits, as they meet from night to night."""

import sqlite3
from contextlib import closing
from datetime import date, timedelta

import pyarrow as pa
import pytest

import buyagain
from buyagain.days import to_date, to_day
from buyagain.errors import UsageError
from buyagain.ledger.records import Kind
from buyagain.recommender.recording import UNDATED, deletion_of
from buyagain.state import Event, Line, open_state
from tests import live

ANN, BO = "ann@example.com", "bo@example.com"
PLAIN = "order,email,date,product,quantity,status"
WOO = "Order Number,Email (Billing),Order Date,SKU,Quantity (- Refund),Order Status"
FIRST, SECOND = (
    f"1,{ANN},2025-01-06 10:00,tea,2,completed",
    f"2,{ANN},2025-02-05 10:00,tea,1,completed",
)
THIRD = f"3,{BO},2025-03-07 10:00,jam,1,completed"
ALL = {(ANN, "tea", "01-06"): 2, (ANN, "tea", "02-05"): 1, (BO, "jam", "03-07"): 1}
JAN_6 = to_day("2025-01-06")


class Shop:
    def __init__(self, place):
        self.place, self.folder = place, place / "model"

    def export(self, *rows, header=PLAIN):
        path = self.place / f"{len(list(self.place.iterdir()))}.csv"
        path.write_text("\n".join([header, *rows]) + "\n")
        return path

    def fit(self, *rows, header=PLAIN, **options):
        quick = {"model": "frequency", "due": False, "out": self.folder}
        return buyagain.fit(self.export(*rows, header=header), **quick, **options)

    def update(self, *rows, header=PLAIN, **reading):
        orders = self.export(*rows, header=header) if rows else None
        return self.model.update(orders, reading=reading).save(self.folder)

    def report(self, *events):
        with open_state(self.folder) as state:
            return live.record(state, events, self.model)

    @property
    def model(self):
        return buyagain.load(self.folder)

    def bought(self):
        """The purchases, on which each customer's look-up and the batches must agree."""
        model, found = self.model, {}
        for shard in model.lookup.shards():
            for row, who in enumerate(shard.customers.to_pylist()):
                own, batch = model.history(who), shard.histories.part(row, row + 1)
                assert own.quantities.tolist() == batch.quantities.tolist()
                for product, day, units in zip(own.products, own.days, own.quantities, strict=True):
                    found[who, model.catalogue.ids[product].as_py(), f"{to_date(day):%m-%d}"] = (
                        units
                    )
        return found


@pytest.fixture(params=[1, 4], ids=["one shard", "four shards"])
def shop(request, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "buyagain.recommender.lifecycle.builder.shard_count", lambda _: request.param
    )
    monkeypatch.setattr("buyagain.ingest.lines.overlaps.shard_count", lambda _: request.param)
    return Shop(tmp_path)


def changed(old, new=None, units=None):
    rest = {key: value for key, value in ALL.items() if key != old}
    return rest | ({new or old: units} if units else {})


def test_a_live_refund_is_not_taken_off_an_export_that_is_already_net(shop):
    shop.fit(FIRST, header=WOO)
    shop.report(Event(ANN, "R1", JAN_6 + 3, [Line("tea", 1)], Kind.RETURN, "1"))
    for units in (2, 1, 1, 2):  # made before the refund, after it, again, and the first again
        shop.update(FIRST.replace(",2,", f",{units},"), header=WOO)
        assert shop.bought() == {(ANN, "tea", "01-06"): 1}


@pytest.mark.parametrize(("change", "units"), [(",2,cancelled", 0), (",5,completed", 5)])
def test_an_export_of_one_changed_order_holds_and_an_old_one_does_not_undo_it(shop, change, units):
    shop.fit(FIRST, SECOND, THIRD)
    shop.update(FIRST.replace(",2,completed", change))
    expected = changed((ANN, "tea", "01-06"), units=units)

    assert shop.bought() == expected
    shop.update(FIRST, SECOND, THIRD)
    shop.fit(FIRST)
    assert shop.bought() == expected


def test_an_older_export_that_was_never_given_does_not_undo_an_edit_or_a_payment(shop):
    shop.fit(FIRST, SECOND, THIRD)
    shop.update(FIRST, SECOND.replace(",1,", ",9,"))
    shop.update(FIRST, SECOND.replace("completed", "failed"))

    assert shop.bought() == ALL


def test_a_live_edit_without_a_time_or_a_date_changes_an_exported_order(shop):
    shop.fit(FIRST, SECOND, THIRD)
    edit = Event(ANN, "1", UNDATED, [Line("tea", 3)])

    assert shop.report(edit, edit) == ["recorded", "duplicate"]
    for _ in range(3):  # live, in the ledger, and once the event has been pruned
        assert shop.bought() == changed((ANN, "tea", "01-06"), units=3)
        shop.update(FIRST, SECOND, THIRD)
    assert shop.report(edit) == ["duplicate"]


@pytest.mark.parametrize("how", ["export", "event", "two files"])
def test_an_order_moves_to_a_corrected_address_with_its_refund(shop, how):
    moved, expected = (
        FIRST.replace(ANN, BO),
        changed((ANN, "tea", "01-06"), (BO, "tea", "01-06"), 1),
    )
    refund = f"1,{ANN},2025-01-09,tea,-1,"
    if how == "two files":
        files = shop.export(FIRST, refund, SECOND), shop.export(moved, THIRD)
        buyagain.fit(files, model="frequency", due=False, out=shop.folder)
    else:
        shop.fit(FIRST, SECOND, THIRD)
        shop.report(Event(ANN, "R1", JAN_6 + 3, [Line("tea", 1)], Kind.RETURN, "1"))
        shop.update(moved) if how == "export" else shop.report(
            Event(BO, "1", JAN_6, [Line("tea", 2)])
        )

    assert shop.bought() == expected
    shop.update(FIRST, SECOND, THIRD)
    assert shop.bought() == expected


@pytest.mark.parametrize(
    "theirs", ["2025-01-07 10:00,tea", "2025-01-06 10:00,jam", "2025-01-06 16:30,tea"]
)
def test_two_stores_may_share_a_number(shop, theirs):
    shop.fit(FIRST, SECOND, THIRD)
    shop.update(f"1,{BO},{theirs},1,completed")

    assert shop.bought() == ALL | {(BO, theirs[-3:], theirs[5:10]): 1}


@pytest.mark.parametrize(
    ("night", "day", "expected"),
    [
        (["06 01:00,tea"], ["06 14:00,tea"], {"tea": 2}),
        (["06 01:00,tea"], ["06 01:00,tea", "06 14:00,jam"], {"tea": 1, "jam": 1}),
        (["06,tea"], ["06,jam"], {"tea": 1, "jam": 1}),
        (["06,tea"], ["05,oil", "06,jam", "07,oil"], {"jam": 1}),
    ],
    ids=["by time", "overlapping", "without times", "the whole day again"],
)
def test_exports_without_order_ids_may_be_cut_in_mid_day(shop, night, day, expected):
    shop.fit(*(f"{ANN},2025-01-{row}" for row in night), header="email,date,product")
    shop.update(*(f"{ANN},2025-01-{row}" for row in day), header="email,date,product")

    assert {p: n for (_, p, when), n in shop.bought().items() if when == "01-06"} == expected


def test_a_sku_map_reaches_the_ledger_live_orders_posted_histories_and_hidden_products(shop):
    shop.fit(FIRST, SECOND, THIRD)
    shop.report(Event(BO, "4", JAN_6, [Line("tea")]))
    with open_state(shop.folder) as state:
        state.hide(ANN, "tea")
    shop.update(sku_map={"tea": "chai"})
    model = shop.update(sku_map={"chai": "masala"})
    shop.report(Event(BO, "5", JAN_6 + 1, [Line("tea")]))

    assert sum(n for (_, product, _), n in shop.bought().items() if product == "masala") == 5
    assert model.history_from(["tea"], [JAN_6]).products == [model.catalogue.number("masala")]
    assert not len(model.recommend(ANN))


def test_a_quantity_of_0_is_no_purchase_however_it_arrives(shop):
    model = shop.fit(FIRST, SECOND, THIRD, f"4,{BO},2025-02-01,tea,0,completed")
    shop.report(Event(BO, "5", JAN_6 + 99, [Line("tea", 0)]))

    assert shop.bought() == ALL
    assert shop.update().day == model.day
    assert not len(model.history_from(["tea"], [JAN_6], [0]).days)


def test_programs_that_save_keep_each_others_orders(shop):
    shop.fit(FIRST)
    one, other = shop.model, shop.model
    refit = buyagain.fit(shop.export(FIRST), model="mpg", due=False)
    one.update(shop.export(SECOND, FIRST.replace(",2,", ",7,"))).save(shop.folder)
    other.update(shop.export(THIRD)).save(shop.folder)
    refit.save(shop.folder)

    assert shop.bought() == changed((ANN, "tea", "01-06"), units=7)
    assert (shop.model.models["again"].name, to_date(shop.model.day)) == ("mpg", date(2025, 3, 8))


def test_a_refit_gives_up_orders_only_when_asked(shop, caplog):
    shop.fit(FIRST, SECOND, THIRD)
    shop.fit(FIRST)
    assert shop.bought() == ALL
    assert "Kept 2 order line(s)" in caplog.text

    with pytest.raises(UsageError, match=r"other customers.*--replace"):
        shop.fit("9,cy@example.com,2025-01-06,tea,1,")
    shop.fit(FIRST, replace=True)
    assert shop.bought() == {(ANN, "tea", "01-06"): 2}


def test_a_late_cancellation_counts_and_does_not_move_the_day(shop):
    header = "Name,Email,Created at,Lineitem sku,Lineitem quantity,Cancelled at,Id"
    rows = (
        f"#1,{BO},2025-01-06,jam,1,2025-06-15,71",
        f"#2,{ANN},2025-02-05,tea,1,,72",
        f"#3,{ANN},2025-03-07,tea,1,,73",
    )
    model = shop.fit(*rows, header=header)

    assert to_date(model.day) == date(2025, 3, 8)
    assert not len(model.recommend(BO))
    assert model.statistics.sums[model.catalogue.number("jam")].sum() == 0

    with open_state(shop.folder):
        shop.report(deletion_of(shop.model.lookup, 73))
    assert to_date(shop.update().day) == date(2025, 2, 6)


@pytest.mark.parametrize("year", [2026, date.today().year + 2])
def test_a_wrong_year_does_not_move_the_day_and_a_corrected_export_repairs_it(shop, year):
    before = shop.fit(FIRST, SECOND, THIRD).day

    assert shop.update(f"4,{BO},{year}-03-08,tea,1,").day == before
    assert shop.update(THIRD, f"4,{BO},2025-03-08,tea,1,").day == before + 1
    assert shop.bought() == ALL | {(BO, "tea", "03-08"): 1}


def test_an_order_dated_tomorrow_waits_for_its_day(shop):
    today = date.today()
    shop.fit(*(f"{n},{ANN},{today - timedelta(n)},tea,1," for n in (1, 9)))
    shop.report(Event(ANN, "T", to_day(today) + 1, [Line("tea")]))

    assert to_date(shop.update().day) == today
    assert len(shop.bought()) == 3


def test_an_address_is_forgotten_under_every_id_now_and_later(shop):
    header, row = "order,customer,email,date,product", "{0},{1},{2},2025-01-0{0},tea".format
    shop.fit(row(1, "17", ANN), row(2, "", ANN), row(3, "18", BO), header=header)
    shop.update(f"{ANN},no", header="email,consent")

    shop.model.forget(ANN.upper())
    shop.update(row(4, "19", ANN), header=header)
    model = shop.update(row(5, "19", ""), header=header)

    assert {who for who, _, _ in shop.bought()} == {"18"}
    assert not len(model.ledger.contacts)
    assert shop.report(Event("20", "6", JAN_6, [Line("tea")], email=ANN)) == ["forgotten"]


def test_events_go_once_every_kept_version_holds_them(shop):
    def stored():
        with closing(sqlite3.connect(shop.folder / "state.db")) as database:
            return database.execute("SELECT count(*) FROM events").fetchone()[0]

    shop.fit(FIRST, SECOND)
    shop.report(Event(BO, "3", to_day("2025-03-07"), [Line("jam")]))

    assert [shop.update() and stored() for _ in range(2)] == [1, 0]
    shop.fit(FIRST)
    assert shop.bought() == ALL


def test_reported_stock_cannot_bring_back_what_the_catalogue_rules_out(shop):
    shop.fit(FIRST, products=pa.table({"product": ["tea"], "available": [False]}))
    with open_state(shop.folder) as state:
        state.set_stock({"tea": True})

    assert not len(shop.model.recommend(ANN))


def test_a_net_export_of_an_order_that_grew_has_its_refund_taken_off_already(shop):
    shop.fit(FIRST, header=WOO)
    shop.report(Event(ANN, "R1", JAN_6, [Line("tea", 1)], Kind.RETURN, "1"))
    shop.update(FIRST.replace(",2,", ",4,"), header=WOO)
    assert shop.bought() == {(ANN, "tea", "01-06"): 4}
