import shutil
from datetime import date

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import buyagain
from buyagain.days import to_day
from buyagain.errors import StorageError
from buyagain.ledger.building import ShardBuilder, ShardRecords
from buyagain.ledger.records import CONTACTS, Kind
from buyagain.recommender.answering.lookup import NO_FACTS
from buyagain.state import Event, Line, open_state
from buyagain.state.facts import lines_of
from tests import live
from tests.coffee_shop import TODAY, day, fitted, orders_of, regulars

DAY = to_day(TODAY)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return fitted(regulars(), tmp_path_factory.mktemp("live") / "model", due=False)


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original.path, tmp_path / "model")


def record(folder, *events, database=None):
    with open_state(folder, database) as state:
        live.record(state, events, buyagain.load(folder, database))


def recent(model, customer):
    """Return what a customer has bought from TODAY on, as {(product, days after): quantity}."""
    history, ids = model.history(customer).since(DAY), model.catalogue.values("product")
    keys = zip((ids[n] for n in history.products), (history.days - DAY).tolist(), strict=True)
    return dict(zip(keys, history.quantities.tolist(), strict=True))


def test_an_event_counts_once_through_updates_exports_and_an_older_refit(folder, database):
    export = orders_of("c1", 0, times=1)
    sale = Event("c1", export[0]["order"], DAY, [Line("coffee", 2, 10)])
    newcomer = Event("new", "N1", DAY + 1, [Line("coffee"), Line("grinder")], consent=True)
    record(folder, sale, newcomer, database=database)
    model = buyagain.load(folder, database)
    assert recent(model, "c1") == {("coffee", 0): 2}
    assert recent(model, "new") == {("coffee", 1): 1}  # the model has yet to hear of grinders
    assert "new" in model.recommend()["customer"].to_pylist()

    for step in (
        lambda: model.update().save(folder),
        lambda: model.update(pa.Table.from_pylist(export)).save(folder),
        lambda: fitted(regulars(), folder, database, due=False),
    ):
        step()
        loaded = buyagain.load(folder, database)
        assert loaded.lookup.facts("c1").events == []
        assert loaded.day == DAY + 2
        assert recent(loaded, "c1") == {("coffee", 0): 2}
        assert recent(loaded, "new") == {("coffee", 1): 1, ("grinder", 1): 1}


@pytest.mark.parametrize("name", ["new", "."], ids=["a new folder", "an empty one"])
def test_a_fit_takes_events_from_postgresql_and_its_folder_remembers(
    folder, tmp_path_factory, postgres_url, name
):
    record(folder, Event("c1", "A", DAY, [Line("mug")]), database=postgres_url)
    replica = tmp_path_factory.mktemp("replica") / name

    assert fitted(regulars(), replica, postgres_url, due=False).day == DAY + 1
    with pytest.raises(StorageError, match="--database"):
        buyagain.load(replica).recommend("c1")


def test_a_refund_or_cancellation_changes_an_order_that_was_folded_in(folder):
    record(folder, *(Event(name, f"A{name}", DAY, [Line("coffee", 3)]) for name in ("c1", "c2")))
    model = buyagain.load(folder).update().save(folder)

    refund = Event("c1", "R", DAY + 1, [Line("coffee", 1)], Kind.RETURN, refers_to="Ac1")
    record(folder, refund, Event("c2", "Ac2", DAY + 1, kind=Kind.VOID))

    for _ in ("live", "folded"):
        assert (recent(model, "c1"), recent(model, "c2")) == ({("coffee", 0): 2}, {})
        model.update()


def test_events_from_the_cutoff_on_stay_out_of_a_fit_but_are_not_lost(folder):
    far = to_day(date.today()) + 30
    days = {"c1": DAY + 5, "c2": DAY, "c3": far}
    record(folder, *(Event(name, f"A{name}", when, [Line("mug")]) for name, when in days.items()))

    for until, expected in ((day(5), DAY + 1), (None, DAY + 6)):
        model = fitted(regulars(), folder, until=until, due=False)
        assert model.day == expected
        for name, when in days.items():
            assert recent(model, name) == {("mug", when - DAY): 1}


def test_stock_and_hidden_products_shape_every_list(folder):
    def listed(customer, **options):
        model = buyagain.load(folder)
        everyone = model.recommend(**options).to_pylist()
        own = model.recommend(customer, **options).to_pylist()
        assert own == [row for row in everyone if row["customer"] == customer]
        return {row["product"] for row in own}

    with open_state(folder) as state:
        state.hide("c0", "filters")
        assert (listed("c0"), listed("c2")) == ({"coffee"}, {"coffee", "filters"})
        state.set_stock({"coffee": False})
        assert (listed("c0"), listed("c2")) == (set(), {"filters"})
        assert listed("c0", rules=buyagain.Rules(available=["coffee"])) == {"coffee"}


LINES = st.builds(
    Line,
    st.sampled_from(["coffee", "mug", "unheard of"]),
    st.sampled_from([None, 0.0, 2.5]),
    st.sampled_from([None, 4.0]),
)
SALES = st.builds(
    Event,
    st.just("c4"),
    st.sampled_from(["A", "B", "C", "c4/5"]),
    st.integers(DAY - 6, DAY + 1),
    st.lists(LINES, min_size=1, max_size=3),
)


@settings(max_examples=60)
@given(st.lists(SALES, min_size=1, max_size=3, unique_by=lambda sale: sale.id))
def test_the_fast_path_for_new_sales_gives_the_history_that_netting_would(original, sales):
    shard, row = original.ledger.find("c4")
    builder, old = ShardBuilder(original.catalogue.ids), ShardRecords(shard.lines_of(row))
    records = builder.unmerged(old, ShardRecords(lines_of(sales)), ShardRecords())
    expected = builder.build(0, records, CONTACTS.empty_table())[0].histories

    found = original.lookup.history("c4", NO_FACTS._replace(events=sales))

    for name in ("starts", "products", "days", "quantities", "amounts", "keys"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))
