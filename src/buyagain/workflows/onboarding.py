"""Set a shop up: test each connection, and write the settings that `nightly` runs on."""

import json
import secrets
from collections.abc import Callable, Sequence
from pathlib import Path

from buyagain import destinations
from buyagain.destinations.shopify import SECTION
from buyagain.errors import BuyAgainError, UsageError
from buyagain.ingest.connectors import connect, is_shop
from buyagain.ingest.sources import matching_paths
from buyagain.progress import log
from buyagain.storage.folder import check_destination
from buyagain.storage.safeguards import changing
from buyagain.workflows.record import SecondCopy, copy_beside

LIST_FILE = "reminders.csv"


def init(
    orders: str | Sequence[str],
    *,
    send: str | None = None,
    publish: str | Sequence[str] = (),
    live: bool = False,
    consent_checked_elsewhere: bool = False,
    folder: str | Path = "model",
    config: str | Path = "buyagain.toml",
    force: bool = False,
) -> Path:
    """Test every connection and permission and, if all pass, write the settings file.

    `orders` is a shop's URL, perhaps with exports that supply older orders. Nothing is sent or
    published unless `live` is set. For Shopify, the theme's section is put beside the file.
    """
    config = Path(config)
    check_settings_file(config, force)
    check_destination(config.parent / folder)
    orders, publish = ([one] if isinstance(one, str) else list(one) for one in (orders, publish))
    problems: dict[str, None] = {}  # a missing key is said once

    def passes(check: Callable[..., str], *arguments: object) -> str:
        try:
            return check(*arguments)
        except BuyAgainError as error:
            problems[str(error)] = None
            return ""

    sources = [passes(check_source, source) for source in orders]
    shops = [source for source in sources if is_shop(source)]
    if send:
        passes(_check_sender, send)
    for name in publish if all(sources) else [name for name in publish if name != "shopify"]:
        passes(_check_publisher, name, shops)
    if problems:
        raise UsageError("\n".join([*problems, f"{config} was not written."]))

    lines = ["# `buyagain nightly` runs on these. Secrets stay in the environment."]
    lines += [_setting("folder", str(folder)), _setting("orders", shops or sources)]
    with changing(copy_beside(config), SecondCopy) as kept:
        kept.name = kept.name or secrets.token_hex(8)
    lines += ["# Names this shop's record of reminders, so that a fresh folder sends none twice."]
    lines.append(_setting("record", kept.name))
    if consent_checked_elsewhere:
        lines.append(_setting("consent-checked-elsewhere", True))
    lines += [
        "# Past and planned sales, as a table of start and end:",
        '# promotions = "sales.csv"',
    ]
    if shops and shops != sources:
        lines += ["", "[fit]", "# The exports are read once.", _setting("orders", sources)]
    lines += [
        "",
        "[remind]",
        _setting("out", LIST_FILE),
        *([_setting("send", send)] if send else []),
    ]
    lines += [
        "# While this is true, nothing is sent, recorded or published.",
        _setting("dry-run", not live),
    ]
    if publish:
        lines += ["", "[publish]", _setting("to", publish)]
    if "shopify" in publish and not (section := config.with_name(SECTION.name)).exists():
        section.write_bytes(SECTION.read_bytes())
    config.touch(0o600)  # whoever knows a webhook's URL may be able to post to it
    config.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return config


def check_settings_file(config: Path, force: bool) -> None:
    if config.exists() and not force:
        raise UsageError(f"{config} exists already. Edit it, or replace it with --force.")
    if not config.parent.is_dir():
        raise UsageError(f"The folder {config.parent} does not exist. Create it first.")


def check_source(source: str) -> str:
    """Test a source of orders, and return it as the settings file should name it."""
    if not is_shop(source):
        if "://" in source:
            raise UsageError("Name the shop as shopify://NAME or woocommerce://HOST.")
        matching_paths(source)
        return str(Path(source).expanduser().absolute())
    connector = connect(source)
    notes = connector.check()
    log.info("Connected to %s: its orders and products can be read.", connector.url)
    for note in notes:
        log.warning(note)
    return connector.url


def _check_sender(target: str) -> str:
    sender = destinations.sender(target)
    sender.check_sending()
    log.info("Connected to %s, for reminders.", sender.name)
    return target


def _check_publisher(name: str, shops: list[str]) -> str:
    publisher = destinations.publisher(destinations.target_of(name, shops))
    publisher.check_publishing()
    log.info("Connected to %s, for publishing.", publisher.name)
    return name


def _setting(key: str, value: object) -> str:
    return f"{key} = {json.dumps(value, ensure_ascii=False)}"  # for these types, JSON is TOML
