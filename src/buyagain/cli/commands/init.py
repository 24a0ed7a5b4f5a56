"""`buyagain init`"""

import os
import re
import shlex
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from buyagain.cli.console import note
from buyagain.errors import UsageError
from buyagain.keys import key


@dataclass(frozen=True)
class Init:
    orders: Collection[str] = key(
        (), "The shop's URL, and exports of older orders.", "ORDERS", flag=""
    )
    send: str | None = key(None, "klaviyo, or a webhook's URL, for reminders.", "WHERE")
    publish: Collection[str] = key((), "shopify or klaviyo.", "NAME")
    live: bool = key(False, "Really send and publish, from the first night.")
    consent_checked_elsewhere: bool = key(
        False, "Your e-mail tool checks consent.", flag="--consent-checked-elsewhere"
    )
    folder: str = key("model", "The model folder.")
    force: bool = key(False, "Replace the settings file.")


def init(context: typer.Context, own: Init) -> None:
    """Connect a shop, and write buyagain.toml for `nightly`. Without ORDERS it asks questions."""
    from buyagain.workflows import onboarding

    config, answers, orders = context.obj, dict(vars(own)), own.orders
    onboarding.check_settings_file(config, own.force)
    try:
        if not orders:
            _ask(answers)
        onboarding.init(**answers, config=config)
    except typer.Abort:
        raise UsageError("No answer was given. Or type: buyagain init shopify://NAME") from None
    except UsageError as error:
        again = "" if orders else f"\nTo try again with these answers: {_as_command(answers)}"
        raise UsageError(f"{error}{again}") from None
    print(_next_steps(config, answers, own.live))


def _ask(answers: dict[str, Any]) -> None:
    """Fill in what the flags have left open."""
    likely = "woocommerce" if os.environ.get("WOOCOMMERCE_CONSUMER_KEY") else "shopify"
    kind = _answer("Is the shop on shopify or woocommerce?", "shopify|woocommerce", likely).lower()
    example = "NAME.myshopify.com" if kind == "shopify" else "shop.example.com"
    address = _answer(f"Its address, as {example}", r"\S+")
    address = re.sub(r"^(\w+://)?(admin\.shopify\.com/store/([^/]+).*)?", r"\3", address)
    answers["orders"] = [f"{kind}://{address}"]
    if answers["send"] is None:
        question = "Send reminders to klaviyo, to a webhook's URL, or to a file only?"
        where = _answer(question, r"klaviyo|file|https?://\S+", "klaviyo")
        answers["send"] = {"file": None, "klaviyo": "klaviyo"}.get(where.lower(), where)
    offers = {}
    if kind == "shopify":
        offers["shopify"] = (
            'Publish each customer\'s list for a "Buy it again" section in the theme?'
        )
    if answers["send"] == "klaviyo":
        offers["klaviyo"] = "Publish next order, products due and lapse risk to Klaviyo's profiles?"
    if not answers["publish"]:
        answers["publish"] = [name for name, question in offers.items() if typer.confirm(question)]
    if kind == "woocommerce" and not answers["consent_checked_elsewhere"]:
        question = "WooCommerce keeps no marketing consent. Does your e-mail tool check it?"
        answers["consent_checked_elsewhere"] = typer.confirm(question)


def _answer(question: str, pattern: str, default: str | None = None) -> str:
    while not re.fullmatch(pattern, answer := typer.prompt(question, default).strip(), re.I):
        note(f"{answer!r} is not among the answers.")
    return str(answer)


def _as_command(answers: dict[str, Any]) -> str:
    words = ["buyagain", "init", *answers["orders"]]
    words += ["--send", answers["send"]] if answers["send"] else []
    words += [word for name in answers["publish"] for word in ("--publish", name)]
    return shlex.join(
        words + ["--consent-checked-elsewhere"] * answers["consent_checked_elsewhere"]
    )


def _next_steps(config: Path, answers: dict[str, Any], live: bool) -> str:
    words = [sys.executable, "-m", "buyagain", "--config", str(config.absolute()), "nightly"]
    command = shlex.join(words).replace("%", r"\%")
    steps = ["Run `buyagain nightly`. It fetches the orders, fits, and writes reminders.csv."]
    if live:
        steps[0] += " It also sends them." * bool(answers["send"])
    else:
        steps.append(f"To send and publish, set dry-run = false in {config}.")
    if answers["send"] == "klaviyo":
        steps.append('In Klaviyo, start a flow from the metric "Reorder Due".')
    if "shopify" in answers["publish"]:
        steps.append("Add buy-it-again.liquid to your theme's sections, and place it on a page.")
    steps.append(
        "Put the secrets' `export` lines in ~/.buyagain.env, for you alone to read, and this line "
        f"in `crontab -e`:\n\n17 6 * * * . ~/.buyagain.env && {command}"
    )
    return "\n".join([f"Wrote {config}. Next:", *(f"{n}. {s}" for n, s in enumerate(steps, 1))])
