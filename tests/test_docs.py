"""The manual's examples run as written, and its links lead somewhere."""

import csv
import json
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from datetime import date
from pathlib import Path

import pytest

import buyagain
from buyagain.cli.app import app
from buyagain.features.family import FeatureInputs, featurize, past_products
from buyagain.ingest.formats import FORMATS
from buyagain.models.registry import MODELS
from tests.service.running import serving
from tests.shops import fitted
from tests.standins.mailers import Klaviyo
from tests.standins.shop import simulated_shop
from tests.standins.shopify import Shopify

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def follow(run, tmp_path, monkeypatch):
    """Do what a page says in an empty folder; return its Python names and commands' output."""
    monkeypatch.chdir(tmp_path)

    def follow(page, shop="no-shop"):
        names, printed = {"__name__": __name__}, {}
        with ExitStack() as servers:
            for language, text in blocks(page):
                text = re.sub(r"(shopify|woocommerce)://[\w.-]+", shop, text)  # never a real one
                if language == "python":
                    exec(text, names)
                elif language == "toml":
                    Path("buyagain.toml").write_text(text)
                for line in text.replace("\\\n", "").splitlines() if language == "sh" else ():
                    program, *words = shlex.split(line, comments=True)
                    if program == "curl":
                        line = line.replace("http://127.0.0.1:8000", names["server"].url)
                        printed[program] = subprocess.check_output(f"{line} -sSf", shell=True)
                    elif words[0] == "serve":
                        names["server"] = servers.enter_context(serving(*words[1:-1]))
                    else:
                        result = run(*words)
                        assert result.code == 0, f"{line}\n{result.err}"
                        printed.setdefault(words[0], result.out)
        return names, printed

    return follow


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_the_readme(follow):
    names, printed = follow("README.md")

    assert printed["recommend"].count("days ago") == 2
    assert "30 days" in printed["evaluate"] and "cycle_days" in printed["products"]
    assert min(float(row["probability"]) for row in rows_of("due.csv")) >= 0.5
    assert names["model"].models["basket"].name == "boosted"


def test_products_and_customers(follow):
    names, printed = follow("docs/products-and-customers.md")

    page = (ROOT / "docs/products-and-customers.md").read_text()
    columns = {*names["products"], *names["buyers"].column_names} - {"customer", "product", "name"}
    assert [name for name in columns if f"`{name}`" not in page] == []
    assert rows_of("customers.csv")[0]["stage"] == "slipping" and "50%" in printed["remind"]


def tea_shop():
    """A simulated shop whose orders run up to yesterday. One customer in ten has unsubscribed."""
    shop = simulated_shop(customers=60, days=100, end=date.today())
    shop.customers["C000003"].email = "Ann@example.com"
    for key, customer in shop.customers.items():
        customer.state = "UNSUBSCRIBED" if key.endswith("0") else "SUBSCRIBED"
    for order in shop.orders:
        order.email = order.customer and order.customer.email
    return shop


def test_the_tutorial(follow, monkeypatch):
    monkeypatch.setitem(sys.modules, "umap", None)  # as without the extra
    with Shopify(tea_shop()) as shopify, Klaviyo() as klaviyo:
        for name, value in (shopify.environment | klaviyo.environment).items():
            monkeypatch.setenv(name, value)
        _, printed = follow("docs/tutorial.md", shopify.url)

    assert not shopify.metafields and not klaviyo.received
    assert "Shopify" in printed["inspect"]
    assert "ann@example.com,1," in printed["recommend"]
    assert json.loads(printed["curl"])["token"]
    assert "most often" in Path("report.html").read_text()
    reminded = [row["email"] for row in rows_of("reminders.csv")]
    assert reminded
    assert not any(address.endswith("0@example.com") for address in reminded)


def test_the_python_page(follow):
    names, _ = follow("docs/python.md")

    assert len(names["lists"]) == 200 * 5
    assert set(names["theirs"]["customer"]) == {"C000007"}


def test_the_data_formats_page(follow):
    names, _ = follow("docs/data-formats.md")

    assert names["backtest"].metrics["present"]["has_list"] == 1


def test_the_additions_in_contributing_work(follow, monkeypatch):
    names, _ = follow("CONTRIBUTING.md")
    model = fitted({("ann", "tea"): [0, 3], ("bob", "mug"): [1]})
    history = model.history("ann")

    assert names["Recent"]().score(history, model.statistics, model.day, "again").scores == [1 / 8]
    batch = FeatureInputs(history, model.statistics, model.day, past_products(history))
    assert featurize([names["REACH"]], batch).features.tolist() == [[0.5]]
    monkeypatch.setitem(FORMATS, "tillpoint", names["FORMAT"])
    Path("till.csv").write_text(
        "Receipt No,Member E-mail,Sold On,PLU,Units,State\n"
        "1,Ann@example.com,2025-01-06,17,2,done\n2,ann@example.com,2025-01-07,17,1,training\n"
    )
    assert buyagain.read_orders("till.csv").purchases()["quantity"].to_pylist() == [2]


def test_every_model_and_command_is_in_the_manual():
    commands = [command.callback.__name__ for command in app.registered_commands]
    for page, names in {"models": MODELS, "command-line": commands}.items():
        text = (ROOT / "docs" / f"{page}.md").read_text()
        assert [name for name in names if f"`{name}" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        titles = (
            re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor and target.exists() else []
        )
        anchors = {re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles}
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(f"{name}#{anchor}")
    assert broken == []
