"""The shop that the widget's tests visit."""

from buyagain.state import widget_log
from buyagain.state.tables import widget_events
from buyagain.state.widget_log import Action, Interaction, LoggedCard, ServedList
from tests.browser import HOSTILE

TODAY = "2025-05-01"
PAGE = """<!doctype html><html lang="{lang}"><title>Shop</title>
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
  content="style-src 'nonce-own'; require-trusted-types-for 'script'">
<style nonce="own">{style}</style>
<main><h1>Shop</h1><button data-buyagain-other="jam">Jam</button>
<script src="{service}/v1/widget.js" async></script>
<div id="parent"><buy-it-again token="{token}" {attributes}></buy-it-again></div></main>
"""
LONG_NAME = "Grain-free dry food for adult dogs with salmon and sweet potato"
REGULARS = [f"regular {number}" for number in range(100)]
# The products of each of the regulars, with the days since each purchase.
OWN = {
    "milk & more": (
        {
            "name": "Milk",
            "price": 1.5,
            "url": "/milk.html",
            "image_url": "/milk.svg",
            "variant_id": "7",
        },
        range(8, 110, 7),
    ),
    "hostile": (
        {"name": HOSTILE, "url": " JavaScript:window.hacked=1", "image_url": "javascript:hacked=1"},
        range(2, 110, 21),
    ),
    "tea": ({"name": "Tea", "url": "/milk.html?tea"}, range(18, 110, 20)),
    "food 2": ({"name": f"{LONG_NAME}, 2 kg"}, (25, 50, 75)),
    "food 12": ({"name": f"{LONG_NAME}, {LONG_NAME}, 12 kg"}, (26, 50, 75)),
    **{f"plain {number}": ({}, (30 + number, 70)) for number in range(6)},
}
MILK = "[data-product='milk & more']"


def logged(site, customer, action):
    query = widget_events.select().filter_by(customer=customer, kind=action)
    with site.state.reading() as connection:
        return sorted(row.product for row in connection.execute(query))


def wait_for_log(site, customer, action, products):
    site.server.wait_until(lambda: logged(site, customer, action) == sorted(products), 20)


def log_visit(state, customer, day, view, experiment="", seen=(), clicked=(), other=()):
    """Store a page view whose cards are the products that were seen or clicked."""
    products = dict.fromkeys([*seen, *clicked])
    cards = [LoggedCard(product, rank, 1.0) for rank, product in enumerate(products)]
    done = {Action.IMPRESSION: seen, Action.CLICK: clicked, Action.OTHER_CLICK: other}
    widget_log.write(
        state,
        [ServedList(customer, day, view, experiment, "fitted", "again", cards)],
        [Interaction(customer, day, view, action, one) for action in done for one in done[action]],
    )
