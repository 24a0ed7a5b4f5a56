"""Every key of the settings file takes effect."""

import shutil
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest
import typer

import buyagain
from buyagain.cli.app import app
from buyagain.cli.options import defaults_from, key_of
from buyagain.days import to_day
from buyagain.keys import keys_of
from buyagain.ledger import netting
from buyagain.workflows.settings_file import OTHER_KEYS, OTHER_TABLES, STEPS, SettingsFile
from tests.coffee_shop import day, orders_of
from tests.standins.shop import coffee_shop
from tests.standins.shopify import Shopify
from tests.workflows.conftest import rows_in, write_orders

ANN = ("ann", "tea", date(2025, 2, 1), 1, None)
PLAIN = "customer,product,date"
# By key: its value, the orders' header and rows, and the purchases that only it gives.
READING = {
    "customer-column": ("who", f"{PLAIN},who", "x,tea,2025-02-01,ann", [ANN]),
    "product-column": ("what", f"{PLAIN},what", "ann,x,2025-02-01,tea", [ANN]),
    "date-column": ("when", f"{PLAIN},when", "ann,tea,2025-03-03,2025-02-01", [ANN]),
    "quantity-column": ("n", f"{PLAIN},n", "ann,tea,2025-02-01,4", [(*ANN[:3], 4, None)]),
    "amount-column": ("paid", f"{PLAIN},paid", "ann,tea,2025-02-01,9", [(*ANN[:4], 9)]),
    "order-column": (
        "no",
        f"{PLAIN},no",
        "ann,tea,2025-02-01,1\n,tea,2025-02-01,1",
        [(*ANN[:3], 2, None)],
    ),
    "status-column": (
        "how",
        f"{PLAIN},how",
        "ann,tea,2025-02-01,paid\nbo,tea,2025-02-01,cancelled",
        [ANN],
    ),
    "format": (
        "plain",
        f"{PLAIN},Lineitem quantity,Lineitem name",
        "ann,tea,2025-02-01,5,x",
        [(*ANN[:3], 5, None)],
    ),
    "day-first": (True, PLAIN, "ann,tea,01/02/2025", [ANN]),
    "date-format": ("%Y.%j", PLAIN, "ann,tea,2025.032", [ANN]),
    "decimal-comma": (True, f"{PLAIN},quantity", 'ann,tea,2025-02-01,"1,000"', [ANN]),
    "timezone": ("Asia/Tokyo", PLAIN, "ann,tea,2025-01-31T20:00:00Z", [ANN]),
    "encoding": ("cp1251", PLAIN, "ann,чай,2025-02-01", [("ann", "чай", *ANN[2:])]),
    "sku-map": ("skus.csv", PLAIN, "ann,old,2025-02-01", [ANN]),
    "guest": ("till", PLAIN, "ann,tea,2025-02-01\ntill,tea,2025-02-01", [ANN]),
    "status": (
        "odd=void",
        f"{PLAIN},status",
        "ann,tea,2025-02-01,paid\nbo,tea,2025-02-01,odd",
        [ANN],
    ),
    "add-on": ("bow", PLAIN, "ann,tea,2025-02-01\nann,bow,2025-02-01", [ANN]),
    "keep-product": (
        "P",
        "Name,Email,Created at,Lineitem quantity,Lineitem name,Lineitem sku",
        "#1,a@x.org,2025-02-01,1,Parcel protection,P",
        [("a@x.org", "P", *ANN[2:])],
    ),
    "item-separator": ("/", PLAIN, "ann,tea/tea,2025-02-01", [(*ANN[:3], 2, None)]),
    "phone-region": (
        "GB",
        "phone,product,date",
        "\n".join(f"{n},tea,2025-02-01" for n in ("02079460018", "+33123456789", "+442079460018")),
        None,
    ),
    "query": ("SELECT 'ann' AS customer, 'tea' AS product, '2025-02-01' AS date", "", "", [ANN]),
}


def first_fit(settings):
    shutil.rmtree("model", ignore_errors=True)
    Path("buyagain.toml").write_text(f'folder = "model"\n{settings}')
    return buyagain.load("model") if buyagain.nightly()[0].status == "ok" else None


def purchases(model):
    tables = [netting.purchases(one.lines, True) for one in model.ledger.shards()] if model else []
    return [tuple(row.values()) for table in tables for row in table.to_pylist()]


@pytest.mark.parametrize("key", READING)
def test_a_reading_key(key):
    value, header, rows, expected = READING[key]
    Path("orders.csv").write_text(f"{header}\n{rows}\n", "cp1251")
    Path("skus.csv").write_text("old,new\nold,tea\n")
    with closing(sqlite3.connect("shop.db")) as shop:
        shop.execute("CREATE TABLE orders (id)")
    source = "sqlite:///shop.db" if key == "query" else "orders.csv"
    quick = f'orders = "{source}"\nmodel = "frequency"\ndue = false\n'

    without = first_fit(quick)
    model = first_fit(f"{quick}{key} = {str(value).lower() if value is True else repr(value)}")

    if key == "phone-region":
        assert model.lookup.phone_region == "GB" and len(purchases(model)) == 2
    else:
        assert purchases(model) == expected != purchases(without)


FITTING = {
    "folder": ("", lambda model: model.path == Path("model")),
    "orders": ("", lambda model: model.ledger.find("c27")),
    "products": ("", lambda model: "House blend" in model.catalogue.values("name")),
    "model": ("", lambda model: model.models["again"].name == "decayed"),
    "promotions": (
        'promotions = "sales.csv"',
        lambda model: model.timing.products.seasons.promotions.tolist() == [to_day("2025-06-01")],
    ),
    "until": ("until = 2025-08-01", lambda model: model.day == to_day("2025-08-01")),
    "mode": ('mode = "again"', lambda model: list(model.models) == ["again"]),
    "due": ("due = false", lambda model: model.timing is None),
    "features": ('features = "url"', lambda m: m.statistics.settings.features == ("url",)),
    "threshold": ("threshold = 0.2", lambda model: model.statistics.settings.threshold == 0.2),
    "lookback-days": ("lookback-days = 90", lambda m: m.statistics.settings.lookback_days == 90),
    "set": ("set = { tau = 30 }", lambda model: model.models["again"].tau == 30),
}


@pytest.mark.parametrize("key", FITTING)
def test_a_key_of_the_fit(night, key):
    Path("sales.csv").write_text("start\n2025-06-01\n")
    files = 'orders = "orders.csv"\nproducts = "products.csv"\n'

    assert FITTING[key][1](first_fit(f'{files}[fit]\nmodel = "decayed"\n{FITTING[key][0]}'))


def test_the_keys_replace_engine_and_master(night, run):
    write_orders(orders_of("ann", 1), "other.csv")
    Path("buyagain.toml").write_text('folder = "model"\nmodel = "frequency"\nreplace = true')
    assert run("fit", "other.csv").code == 0
    assert buyagain.load("model").ledger.line_count == 6

    shutil.rmtree("model")
    assert "no engine 'steam'" in night('engine = "steam"', fails=["fit"])["fit"]
    assert "--master yarn is for Spark" in night('master = "yarn"', fails=["fit"])["fit"]


def test_the_key_database(night, postgres_url):
    night(f'[remind]\nout = "reminders.csv"\ndatabase = "{postgres_url}"')

    assert Path("model/database.json").exists() and not Path("model/state.db").exists()


def named(rows):
    return {row["products"] for row in rows.values()}


# By key: a line of settings, and what then holds of the list. Without it there are 32 rows.
REMINDING = {
    "out": ("", lambda rows: len(rows) == 32),
    "lead-days": ("lead-days = 0", lambda rows: rows.keys() == {"c29", "c59", "c89", "c119"}),
    "max-products": ("max-products = 1", lambda rows: "product_2" not in rows["c28"]),
    "limit": ("limit = 5", lambda rows: len(rows) == 5),
    "min-probability": ("min-probability = 1", lambda rows: not rows),
    "max-lapse-risk": ("min-probability = 0\nmax-lapse-risk = 1", lambda rows: "gone" in rows),
    "consent-checked-elsewhere": ("consent-checked-elsewhere = true", lambda r: "unasked" in r),
    "suppress": ('suppress = "stop.txt"', lambda rows: len(rows) == 31 and "c27" not in rows),
    "shop-url": ('shop-url = "a.example"', lambda r: "a.example/cart" in r["c27"]["cart_url"]),
    "exclude": ('exclude = "filters"', lambda rows: named(rows) == {"House blend"}),
    "unavailable": ('unavailable = "coffee"', lambda rows: named(rows) == {"'=Filters"}),
    "category": ('category = "Paper"', lambda rows: named(rows) == {"'=Filters"}),
    "exclude-category": ('exclude-category = ["beans"]', lambda r: named(r) == {"'=Filters"}),
}


@pytest.mark.parametrize("place", ["", "[remind]\n"], ids=["at the top", "in its table"])
@pytest.mark.parametrize("key", REMINDING)
def test_a_key_of_the_list(night, key, place):
    Path("stop.txt").write_text("C27@example.com\n")

    night(f'holdout = 0\n{place}out = "reminders.csv"\n{REMINDING[key][0]}')

    assert REMINDING[key][1](rows_in())


def test_the_keys_holdout_at_and_per_category(night):
    Path("products.csv").write_text("product,category\ncoffee,shelf\nfilters,shelf\n")

    night('out = "reminders.csv"\nholdout = 0.5\nper-category = 1\nat = 2025-09-01', at=None)

    assert 8 < len(rows_in()) < 24
    assert {(row["date"], row["product_2"]) for row in rows_in().values()} == {("2025-09-01", "")}


def test_the_keys_cooldown_days_max_age_days_and_closed(night):
    live = 'out = "reminders.csv"\nholdout = 0\n'
    night(live)

    assert "32  reminded recently" in night(live, day(2))["remind"]
    assert (
        "reminded recently" not in night(f"{live}cooldown-days = 1", day(4), ["remind"])["remind"]
    )
    assert (
        "40  already reminded"
        in night(f"{live}cooldown-days = 1\nmax-age-days = 5", day(4))["remind"]
    )
    night(f'{live}closed = "2025-09-01..2025-09-09"', day(9))


def test_the_keys_send_and_dry_run(night, webhook):
    night(f'[remind]\nsend = "{webhook.target}"\ndry-run = true')
    assert not webhook.requests
    night(f'[remind]\nsend = "{webhook.target}"')
    assert len(webhook.received) == 10


def test_the_keys_to_k_and_rewrite(start):
    shopify = start(Shopify, coffee_shop())
    settings = f'orders = "{shopify.url}"\nmodel = "frequency"\n[publish]\nto = "shopify"\nk = 1\n'

    first_fit(settings)
    assert len(shopify.shelf_of("c4")["items"]) == 1 and shopify.writes == 60
    Path("buyagain.toml").write_text(f'folder = "model"\n{settings}rewrite = true')
    buyagain.nightly()
    assert shopify.writes == 120


def test_no_key_of_a_night_goes_untested():
    in_names = "replace engine master database holdout at per-category cooldown-days max-age-days"
    in_names += " closed send dry-run to k rewrite"

    assert keys_of(*STEPS.values()) == {*READING, *FITTING, *REMINDING, *in_names.split()}


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        if name not in ("init", "nightly"):
            for child, own in getattr(command, "commands", {None: command}).items():
                yield [name, *filter(None, [child])], own


def test_the_library_knows_the_keys_and_tables_of_every_command():
    keys = {key_of(one) for _, command in commands() for one in command.params}

    assert keys == keys_of(*STEPS.values(), OTHER_KEYS)
    assert {names[0] for names, _ in commands()} == {*STEPS, *OTHER_TABLES.split()}


@pytest.mark.parametrize(
    ("names", "command"), [pytest.param(*own, id=" ".join(own[0])) for own in commands()]
)
def test_every_key_reaches_its_command_as_the_flag_would(names, command):
    keys = {key_of(one): one for one in command.params}
    lines = [f"{key} = {'true' if getattr(one, 'is_flag', 0) else 3}" for key, one in keys.items()]
    (path := Path("buyagain.toml")).write_text("\n".join([f"[{'.'.join(names)}]", *lines]))

    context = command.make_context(
        "", [], default_map=defaults_from(SettingsFile(path), command, *names)
    )

    for one in keys.values():
        value = context.params[one.name]
        assert str(value[0] if isinstance(value, list | tuple) else value) in ("3", "3.0", "True")


@pytest.mark.parametrize("command", ["remind", "publish", "fit", "serve", "experiment report"])
def test_help_shows_no_secret_of_the_file(run, command):
    Path("buyagain.toml").write_text('database = "postgresql://a:hush@b"\nsend = "https://b/hush"')

    result = run(*command.split(), "--help")

    assert "--database" in result.out and "hush" not in result.out
