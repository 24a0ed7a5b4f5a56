"""A month of `nightly` in a busy shop, with failing services and kills.

BUYAGAIN_NIGHTS_SEEDS=8 runs so many months on each platform, with the default model.
"""

import multiprocessing
import os
import random
import signal
from collections import defaultdict
from datetime import timedelta
from pathlib import Path

import pytest

import buyagain
from buyagain import remote
from buyagain.reminders import remind
from buyagain.state import open_state, tables
from tests.connect.checks import held
from tests.standins.mailers import Klaviyo, Webhook
from tests.standins.shop import TODAY, ZONE, coffee_shop, moment
from tests.standins.shopify import Shopify
from tests.standins.woocommerce import WooCommerce

SEEDS = int(os.environ.get("BUYAGAIN_NIGHTS_SEEDS", 0))
PAIRS = [(Shopify, Klaviyo), (WooCommerce, Webhook)]
MONTHS = [(*pair, seed) for seed in range(SEEDS) for pair in PAIRS] or [(*PAIRS[0], 0)]
MODEL = "auto" if SEEDS else "frequency"
FAULTS = [429, 500, 503, "lose", "hang up"] * 3 + ["stall"]
# Forking saves each night from importing and loading again.
processes = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def a_day_of_trade(shop, day, chance):
    shop.now = moment(day, 14)
    last = {order.customer: order.at for order in shop.orders}
    for key, customer in list(shop.customers.items())[:40]:  # the rest wait to be reminded
        if customer in last and (shop.now - last[customer]).days >= 28 and chance.random() < 0.2:
            shop.sell(key, {"coffee": 2})
    shop.sell(f"new{day}", {"small": 1, "mug": 1})
    changes = [shop.cancel, shop.delete, shop.refund, lambda order: shop.refund(order, 1)]
    changes.append(lambda order: shop.edit(order, remove=1, add={"mug": 1}))
    for order in chance.sample([one for one in shop.orders if one.updated == one.at][-80:], 2):
        shop.now += timedelta(minutes=1)
        chance.choice(changes)(order)
    state = chance.choice(["UNSUBSCRIBED"] * 3 + ["SUBSCRIBED"])
    shop.choose(chance.choice(list(shop.customers)), state)


def write_subscribers(shop):
    """WooCommerce keeps no consent, so it comes as a list."""
    rows = [f"{c.email},{c.state},{c.chosen.isoformat()}" for c in shop.customers.values()]
    Path("subscribers.csv").write_text("\n".join(["email,consent,consent_at", *rows]))


def night(day):
    steps = buyagain.nightly(at=TODAY + timedelta(day))
    os._exit(2 * any(step.status == "failed" for step in steps))


def run_in_trouble(day, chance, services, calm):
    """Fail some calls, keep a service down on some nights, and kill the run on others."""
    process = processes.Process(target=night, args=(day,))
    down = not calm and chance.random() < 0.2 and chance.choice(services)
    killer = not calm and chance.random() < 0.45 and chance.choice([*services, "timer"])

    def trouble_at(service):
        def trouble(request):
            if service is killer and chance.random() < 0.3:
                process.kill()
                return chance.choice(["lose", "hang up"])
            if service is down:
                return 500
            return chance.choice(FAULTS) if not calm and chance.random() < 0.1 else None

        return trouble

    for service in services:
        service.trouble = trouble_at(service)
    process.start()
    process.join(chance.uniform(0, 0.6) if killer == "timer" else None)
    process.kill()
    process.join()
    assert process.exitcode in (0, 2, -signal.SIGKILL)
    return process.exitcode


@pytest.mark.parametrize(("platform", "mailer", "seed"), MONTHS)
def test_no_order_or_reminder_is_lost_or_doubled(platform, mailer, seed, start, monkeypatch):
    shop, chance, codes = coffee_shop(60, times=3), random.Random(seed), []
    services = platform, mailer = start(platform, shop), start(mailer)
    write_subscribers(shop)
    is_shopify = isinstance(platform, Shopify)
    orders = [platform.url] if is_shopify else [platform.url, "subscribers.csv"]
    Path("buyagain.toml").write_text(
        f'folder = "model"\norders = {orders}\nfit.model = "{MODEL}"\n'
        f"publish.to = {['shopify', 'klaviyo'] * is_shopify}\n"
        f'[remind]\nsend = "{mailer.target}"\nholdout = 0\n'
    )
    model = buyagain.fit(orders, out="model", model=MODEL)  # compiles, once for all nights
    remind(model, "first.csv", at=TODAY, dry_run=True)
    monkeypatch.setenv("BUYAGAIN_TIMEOUT", "0.9")
    monkeypatch.setattr(remote, "ATTEMPTS", 3)
    ids = defaultdict(set)  # by the purchase that a reminder is about

    for day in range(31):
        if day:
            a_day_of_trade(shop, day - 1, chance)
        shop.now, before = moment(day, 6), len(mailer.received)
        write_subscribers(shop)
        if day == 30:
            monkeypatch.delenv("BUYAGAIN_TIMEOUT")
        codes.append(run_in_trouble(day, chance, services, calm=day == 30))
        if codes[-1] and chance.random() < 0.3:
            codes.append(run_in_trouble(day, chance, services, calm=False))

        states = {customer.email: customer.state for customer in shop.customers.values()}
        latest = {(who, product): on for who, product, on in sorted(shop.purchases())}
        with mailer.lock:
            for message in mailer.received[before:]:
                assert states[message["email"]] == "SUBSCRIBED"
                for item in message["items"]:
                    pair = message["email"], item["product"]
                    assert (TODAY + timedelta(day) - latest[pair]).days > 3
                    ids[*pair, latest[pair]].add(message["id"])
        assert codes[-1] or held() == shop.purchases()

    assert codes[-1] == 0 and {2, -signal.SIGKILL} <= set(codes)
    assert len(ids) > 40 and max(map(len, ids.values())) == 1
    with open_state("model") as state, state.reading() as connection:
        outcomes = {row.id: row.outcome for row in connection.execute(tables.reminders.select())}
    owed = {id for id, outcome in outcomes.items() if outcome != "given up"}
    assert owed <= {message["id"] for message in mailer.received} <= outcomes.keys()
    # By the shop's own records, no subscriber with a steady habit has run out unreminded.
    unsteady = {order.customer for order in shop.orders if order.updated != order.at}
    unsteady |= {order.customer for _, order in shop.deleted}
    run_out = {
        (order.email, order.at.astimezone(ZONE).date())
        for customer, order in {order.customer: order for order in shop.orders}.items()
        if 31 <= (shop.now - order.at).days <= 50
        and customer.chosen < moment(0)
        and customer not in unsteady
    }
    assert run_out and run_out <= {(email, on) for email, _, on in ids}
