"""Learn the correction from the widget's log, judge it offline, and store both."""

from collections.abc import Sequence

import numpy as np

from buyagain.experiments.schedule import FEEDBACK, FITTED
from buyagain.feedback.correction import (
    POSITIONS,
    Impressions,
    category_of,
    features,
    fit_correction,
)
from buyagain.feedback.off_policy import MIN_CUSTOMERS, Click, estimate_lift
from buyagain.feedback.policy import (
    FIRST_SHUFFLE_CHANCE,
    LEARNED_MODE,
    Learned,
    load_policy,
    store_learned,
)
from buyagain.ledger.catalogue import Catalogue
from buyagain.ledger.ledger import Ledger
from buyagain.numeric.arrays import IntArray, owners_of, starts_of
from buyagain.numeric.parallel import one_blas_thread
from buyagain.state.feedback import Outcome, outcomes
from buyagain.state.store import State
from buyagain.state.tables import widget_lists

# A larger log is sampled down to about so many page views of each kind.
MAX_ORDERED_VIEWS, MAX_SHUFFLED_VIEWS = 30_000, 20_000
FOLDS = 5
PURCHASE_DAYS = 7
PURCHASED_CLICK_WEIGHT = 2.0
# A busy shop shuffles only as often as it takes to have so many clicks to judge by.
ENOUGH_SHUFFLED_CLICKS = 2_000
MIN_SHUFFLE_CHANCE = 0.02


def learn(
    state: State, ledger: Ledger, catalogue: Catalogue, until: int | None = None
) -> Learned | None:
    """Learn from the page views before `until`. A running service takes up the result at once."""
    columns = widget_lists.c
    usable = (columns.mode == LEARNED_MODE) & columns.arm.in_([FITTED, FEEDBACK])
    if until is not None:
        usable &= columns.day < until
    ordered = outcomes(state, usable & ~columns.shuffled, MAX_ORDERED_VIEWS)
    shuffled = outcomes(state, usable & columns.shuffled, MAX_SHUFFLED_VIEWS)
    both = [one for one in ordered + shuffled if any(_cards_among(one, one.seen))]
    if len({one.served.customer for one in both if one.clicked}) < MIN_CUSTOMERS:
        if (policy := load_policy(state)).learned:
            store_learned(state, None, policy.automatic_chance)
        return None

    codes = {name: code for code, name in enumerate(sorted({o.served.customer for o in both}))}
    seen = _impressions(both, codes, ledger, catalogue)
    with one_blas_thread():
        correction = fit_correction(seen, np.ones(len(seen.clicked), bool))
        estimate = estimate_lift(_cross_fitted_clicks(both, codes, seen, catalogue))
    clicks = _count_clicks(both)
    learned = Learned(
        correction,
        estimate,
        last_day=max(one.served.day for one in both),
        views=sum(one.weight for one in ordered + shuffled),
        clicks=clicks,
        shuffled_clicks=_count_clicks(shuffled),
    )
    chance = round(ENOUGH_SHUFFLED_CLICKS / clicks, 2)
    store_learned(state, learned, min(max(chance, MIN_SHUFFLE_CHANCE), FIRST_SHUFFLE_CHANCE))
    return learned


def _count_clicks(views: Sequence[Outcome]) -> int:
    return sum(one.weight * len(one.clicked) for one in views)


def _cards_among(outcome: Outcome, products: set[str]) -> list[bool]:
    return [card.product in products for card in outcome.served.cards[:POSITIONS]]


def _impressions(
    views: Sequence[Outcome], codes: dict[str, int], ledger: Ledger, catalogue: Catalogue
) -> Impressions:
    lists = [one.served.cards[:POSITIONS] for one in views]
    sizes = np.array([len(cards) for cards in lists])
    starts = starts_of(sizes)
    rows = np.concatenate([np.array(features(cards), np.float32) for cards in lists])
    seen = np.flatnonzero([hit for one in views for hit in _cards_among(one, one.seen)])
    clicked = np.array([hit for one in views for hit in _cards_among(one, one.clicked)])[seen]
    owners = owners_of(starts)[seen]
    names, products = _encoded([card.product for cards in lists for card in cards])
    products = products[seen]
    category_names, categories = _encoded([category_of(name, catalogue) for name in names])
    customers = np.array([codes[one.served.customer] for one in views])[owners]

    # A key is a customer, a product and a day, so that the days of each pair follow in order.
    numbers = np.array([catalogue.numbers.get(name, -1) for name in names])[products]
    days = np.array([one.served.day for one in views])[owners]
    keys = _keys(customers, numbers, days, len(catalogue))
    purchases = _purchase_keys(codes, ledger, len(catalogue))
    bought = np.searchsorted(purchases, keys) < np.searchsorted(purchases, keys + PURCHASE_DAYS)
    # A card that was bought without a click was not passed over, so it counts for nothing.
    weights = np.where(bought, clicked * PURCHASED_CLICK_WEIGHT, 1.0)
    return Impressions(
        features=rows[seen],
        list_means=(np.add.reduceat(rows, starts[:-1]) / sizes[:, None])[owners],
        positions=seen - starts[owners],
        customers=customers,
        products=products,
        categories=categories[products],
        clicked=clicked,
        weights=weights,
        product_names=names,
        category_names=category_names,
    )


def _encoded(values: list[str]) -> tuple[list[str], IntArray]:
    codes = {value: code for code, value in enumerate(dict.fromkeys(values))}
    return list(codes), np.array([codes[value] for value in values])


def _keys(customers: IntArray | int, products: IntArray, days: IntArray, size: int) -> IntArray:
    return ((customers * (size + 1) + products.astype(np.int64) + 1) << 22) + days


def _purchase_keys(codes: dict[str, int], ledger: Ledger, size: int) -> IntArray:
    keys: list[IntArray] = [np.zeros(0, np.int64)]
    for customer, code in codes.items():
        if found := ledger.find(customer):
            shard, row = found
            own = slice(*shard.histories.starts[row : row + 2])
            keys.append(_keys(code, shard.histories.products[own], shard.histories.days[own], size))
    return np.sort(np.concatenate(keys))


def _cross_fitted_clicks(
    views: Sequence[Outcome], codes: dict[str, int], seen: Impressions, catalogue: Catalogue
) -> list[Click]:
    """Place each clicked card by a correction that was fitted without its customer."""
    corrections = [fit_correction(seen, seen.customers % FOLDS != fold) for fold in range(FOLDS)]
    clicks = []
    for outcome in (one for one in views if one.clicked):
        customer, cards = codes[outcome.served.customer], outcome.served.cards[:POSITIONS]
        corrected = corrections[customer % FOLDS].ordered(cards, catalogue)
        clicks += [
            Click(customer, outcome.served, position, corrected.index(card), outcome.weight)
            for position, card in enumerate(cards)
            if card.product in outcome.clicked
        ]
    return clicks
