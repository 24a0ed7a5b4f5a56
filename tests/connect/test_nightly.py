"""`init` and `nightly`, as someone new would meet them."""

import io
import os
import subprocess
import sys
import tomllib
from datetime import timedelta
from pathlib import Path

import pytest

import buyagain
from buyagain import feedback
from buyagain.state import open_state
from tests.connect.checks import files_with, held
from tests.standins.shop import TODAY, moment
from tests.widget.test_feedback import fill_log

QUICK = '[fit]\nmodel = "frequency"\n'
EVERYTHING = "--send", "klaviyo", "--publish", "klaviyo", "--publish", "shopify"


def set_up(run, *arguments):
    result = run("init", *arguments)
    assert result.code == 0, result.err
    text = Path("buyagain.toml").read_text()
    text = text.replace("[fit]\n", QUICK) if "[fit]" in text else text + QUICK
    Path("buyagain.toml").write_text(text)
    return result


def statuses(day=0):
    return {step.name: step.status for step in buyagain.nightly(at=TODAY + timedelta(day))}


def test_nothing_is_sent_until_that_is_switched_on(shopify, klaviyo, run):
    set_up(run, shopify.url, *EVERYTHING)
    assert Path("buy-it-again.liquid").exists() and not klaviyo.profiles

    first = run("nightly", "--at", TODAY)
    assert first.code == 0 and "dry run" in first.out and "@" not in first.out + first.err
    assert len(Path("reminders.csv").read_text().splitlines()) > 5
    assert (
        run("publish", "--at", TODAY).code
        == run("remind", "--send", "klaviyo", "--at", TODAY).code
        == 0
    )
    assert not (klaviyo.received or klaviyo.profiles or shopify.metafields)
    assert "60 written" in first.out and "Nothing was published" in first.out

    file = Path("buyagain.toml")
    file.write_text(file.read_text().replace("dry-run = true", "dry-run = false\nlimit = 3"))
    assert "Sent now: 3" in run("nightly", "--at", TODAY).out
    assert len(klaviyo.received) == 3 and len(klaviyo.profiles) == len(shopify.metafields) == 60
    for secret in (os.environ["SHOPIFY_CLIENT_SECRET"], os.environ["KLAVIYO_API_KEY"], "shpat_"):
        assert not files_with(secret)


def test_the_questions_do_what_the_flags_do(woocommerce, webhook, run, monkeypatch):
    address = woocommerce.url.replace("woocommerce", "http")
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"magento\n\n{address}/\n{webhook.target}\ny\n"))
    assert run("init").code == 0
    flags = "--send", webhook.target, "--consent-checked-elsewhere"
    assert run("--config", "flags.toml", "init", woocommerce.url, *flags).code == 0

    asked, flagged = (tomllib.loads(Path(n).read_text()) for n in ("buyagain.toml", "flags.toml"))
    assert asked.pop("record") != flagged.pop("record")
    assert (
        asked
        == flagged
        == {
            "folder": "model",
            "orders": [woocommerce.url],
            "consent-checked-elsewhere": True,
            "remind": {"out": "reminders.csv", "send": webhook.target, "dry-run": True},
        }
    )
    assert not webhook.received
    assert "exists already" in run("init", woocommerce.url).err


def test_init_names_every_problem_and_writes_nothing(shopify, klaviyo, run, monkeypatch):
    shopify.scopes = {"read_orders", "read_products", "read_customers"}
    klaviyo.scopes = {"profiles:read"}

    result = run("init", shopify.url, *EVERYTHING)
    assert result.code == 2 and not list(Path().iterdir())
    for words in ("60 days", "write_customers", "events:write", "lists:write"):
        assert words in result.err

    monkeypatch.setenv("KLAVIYO_API_KEY", "pk_wrong")
    monkeypatch.delenv("SHOPIFY_CLIENT_ID")
    said = run("init", shopify.url, *EVERYTHING).err
    assert said.count("Check KLAVIYO_API_KEY") == said.count("SHOPIFY_CLIENT_ID is not set") == 1
    assert "pk_wrong" not in said


def test_an_export_is_read_once_and_a_refit_comes_weekly(shopify, shop, run):
    shopify.scopes.remove("read_all_orders")
    export = shop.shopify_export(Path("export.csv"))
    set_up(run, shopify.url, export)
    assert statuses() == {"fit": "ok", "remind": "ok"}
    export.unlink()

    for day, refit in ((5, {}), (6, {"refit": "ok"}), (7, {})):
        shop.now = moment(day, 6)
        shop.sell("ann", {"mug": 1})
        assert statuses(day) == {"update": "ok", "remind": "ok"} | refit
    assert held() == shop.purchases()


def test_the_widget_s_order_is_learned_on_nights_without_a_fit(model, shopify, run):
    set_up(run, shopify.url)
    with open_state("model") as state:
        fill_log(state, {"COF-1": 0.05, "COF-2": 0.1, "Paper filters": 0.2, "00417": 0.4})

        assert statuses() == {"update": "ok", "remind": "ok"}
        assert feedback.load_policy(state).learned


def test_a_failed_step_stops_only_what_depends_on_it(shopify, klaviyo, run):
    set_up(run, shopify.url, *EVERYTHING, "--live")
    klaviyo.trouble = lambda request: 500
    result = run("nightly", "--at", TODAY)
    assert result.code == 2 and result.out.count("FAILED") == 2
    assert len(shopify.metafields) == 60 and Path("reminders.csv").exists()

    klaviyo.trouble, shopify.trouble = lambda request: None, lambda request: 500
    assert statuses(1) == {"update": "failed", "remind": "skipped", "publish": "skipped"}
    assert not klaviyo.received

    file = Path("buyagain.toml")
    file.write_text(file.read_text().replace('send = "klaviyo"', ""))
    statuses(1)
    assert not Path("reminders.csv").exists()  # for whatever would send it again


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (None, "buyagain init"),
        ("k = 3", "names no model folder"),
        ('folder = "m"', "No orders"),
        ('folder = "m"\nlive = true', "'live'"),
        ('folder = "m"\n[fit]\nthreshold = "x"', "threshold"),
    ],
)
def test_wrong_settings_are_explained(run, settings, said):
    if settings:
        Path("buyagain.toml").write_text(settings)

    result = run("nightly")

    assert result.code == 2 and said in result.out + result.err


def test_the_line_for_cron_works_from_anywhere_and_twice_at_once(shopify, webhook, run, tmp_path):
    line = set_up(run, shopify.url, "--send", webhook.target, "--live").out.splitlines()[-1]
    (home := tmp_path / "home").mkdir()
    secrets = shopify.environment | webhook.environment
    (home / ".buyagain.env").write_text("".join(f"export {k}='{v}'\n" for k, v in secrets.items()))
    bare = {"HOME": home, "PATH": "/usr/bin:/bin", "PYTHONPATH": os.environ.get("PYTHONPATH", "")}

    command = f"{line.split(maxsplit=5)[5]} --at {TODAY}"
    runs = [subprocess.Popen(command, shell=True, cwd=home, env=bare) for _ in range(2)]

    assert [one.wait() for one in runs] == [0, 0]
    assert len(webhook.received) == len({one["id"] for one in webhook.received}) == 10
    assert not (home / "model").exists()
