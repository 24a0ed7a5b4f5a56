"""A logistic correction to the order of the widget's cards.

    log-odds of a click = position + weights · features + product + category

The position's term takes up the position bias, and is left out when cards are ordered.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log, log1p
from operator import mul

import msgspec
import numpy as np

from buyagain.ledger.catalogue import Catalogue
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray
from buyagain.state.widget_log import LoggedCard

# Only the first cards are reordered, shuffled and learned from. Few shoppers scroll further.
POSITIONS = 12
# Each feature's weight before any feedback, which keeps roughly to the model's order.
PRIOR_WEIGHTS = {
    "log_rank": -0.3,
    "log_relative_score": 0.2,
    "log_times_bought": 0.0,
    "log_days_since": 0.0,
    "due": 0.0,
    "due_soon": 0.0,
    "log_clicked_days": 0.0,
    "log_unclicked_days": 0.0,
    "log_passed_days": -0.2,
}
# Whatever else the log says, a card that is passed over again and again must sink.
MAX_WEIGHTS = {"log_unclicked_days": 0.0, "log_passed_days": -0.1}
MIN_RELATIVE_SCORE = 0.01
FEATURE_RIDGE, POSITION_RIDGE, GROUP_RIDGE = 10.0, 0.01, 6.0
# With fewer, a product's or category's term would tell of single customers.
MIN_CUSTOMERS = 5


def features(cards: Sequence[LoggedCard]) -> list[tuple[float, ...]]:
    """Return a row for each card of one list, in the order of PRIOR_WEIGHTS."""
    # Relative to the list's best, as a refit may choose a model with another scale.
    best = max((abs(card.score) for card in cards), default=0) or 1
    return [
        (
            log1p(card.rank),
            log(max(card.score / best, MIN_RELATIVE_SCORE)),
            log1p(card.times_bought),
            log1p(card.days_since),
            card.badge == "due",
            card.badge == "soon",
            log1p(card.clicked_days),
            log1p(card.unclicked_days),
            log1p(card.passed_days),
        )
        for card in cards
    ]


class Correction(msgspec.Struct, frozen=True):
    """Terms of the log-odds, by feature, product id and category."""

    weights: dict[str, float]
    products: dict[str, float]
    categories: dict[str, float]

    def ordered(self, cards: Sequence[LoggedCard], catalogue: Catalogue) -> list[LoggedCard]:
        """Return the cards with the likeliest click first, and ties in the model's order."""
        weights = [self.weights.get(name, 0.0) for name in PRIOR_WEIGHTS]
        log_odds = {
            card.rank: sum(map(mul, weights, row))
            + self.products.get(card.product, 0.0)
            + self.categories.get(category_of(card.product, catalogue), 0.0)
            for card, row in zip(cards, features(cards), strict=True)
        }
        return sorted(cards, key=lambda card: (-log_odds[card.rank], card.rank))


def category_of(product: str, catalogue: Catalogue) -> str:
    number = catalogue.numbers.get(product)
    return "" if number is None else catalogue.values("category")[number] or ""


@dataclass
class Impressions:
    """Cards that were seen, one entry each. Products and categories are places in their names."""

    features: FloatArray
    # The means of each list's features. They say how readily this customer clicks at all, which
    # would otherwise be put down to the cards, and they cannot change a list's order.
    list_means: FloatArray
    positions: IntArray
    customers: IntArray
    products: IntArray
    categories: IntArray
    clicked: BoolArray
    weights: FloatArray
    product_names: list[str]
    category_names: list[str]


def fit_correction(seen: Impressions, chosen: BoolArray) -> Correction:
    """Fit a ridge-penalised logistic regression to the chosen impressions."""
    from scipy import optimize, sparse, special

    def indicators(codes: IntArray, size: int, kept: BoolArray | bool = True) -> sparse.csr_array:
        values = np.broadcast_to(kept, size)[codes[chosen]].astype(float)
        starts = np.arange(len(values) + 1)
        return sparse.csr_array((values, codes[chosen], starts), (len(values), size))

    def common(codes: IntArray, names: list[str]) -> sparse.csr_array:
        pairs = np.unique(seen.customers[chosen] * len(names) + codes[chosen])
        customers = np.bincount(pairs % len(names), minlength=len(names))
        return indicators(codes, len(names), customers >= MIN_CUSTOMERS)

    dense = np.hstack([seen.features[chosen], seen.list_means[chosen]])
    dense -= dense.mean(0)
    groups = [
        common(seen.products, seen.product_names),
        common(seen.categories, seen.category_names),
        indicators(seen.positions, POSITIONS),
    ]
    grouped = sparse.hstack(groups, format="csr")
    clicked, weights = seen.clicked[chosen], seen.weights[chosen]
    rate = (weights @ clicked + 1) / (weights.sum() + 2)

    sizes = [dense.shape[1], *(group.shape[1] for group in groups)]
    ridge = np.repeat([FEATURE_RIDGE, GROUP_RIDGE, GROUP_RIDGE, POSITION_RIDGE], sizes)
    prior = np.repeat([0, 0, 0, special.logit(rate)], sizes)
    prior[: len(PRIOR_WEIGHTS)] = list(PRIOR_WEIGHTS.values())
    upper = np.full(len(prior), np.inf)
    upper[: len(PRIOR_WEIGHTS)] = [MAX_WEIGHTS.get(name, np.inf) for name in PRIOR_WEIGHTS]
    # The optimiser needs far fewer steps when the loss curves alike along every term.
    curvature = np.concatenate([weights @ dense**2, weights @ grouped]) * rate * (1 - rate)
    scale = np.sqrt(curvature + ridge)

    def loss(scaled: FloatArray) -> tuple[float, FloatArray]:
        terms = scaled / scale
        log_odds = dense @ terms[: sizes[0]] + grouped @ terms[sizes[0] :]
        errors = weights * (special.expit(log_odds) - clicked)
        gradient = np.concatenate([errors @ dense, errors @ grouped]) + ridge * (terms - prior)
        misfit = weights @ (np.logaddexp(0, log_odds) - clicked * log_odds)
        return misfit + ridge @ (terms - prior) ** 2 / 2, gradient / scale

    bounds = optimize.Bounds(-np.inf, upper * scale)
    found = optimize.minimize(loss, prior * scale, jac=True, bounds=bounds, options={"ftol": 1e-6})
    own, products, categories, _ = np.split(found.x / scale, np.cumsum(sizes[:-1]))
    return Correction(
        dict(zip(PRIOR_WEIGHTS, own.tolist(), strict=False)),
        _by_name(seen.product_names, products),
        _by_name(seen.category_names, categories),
    )


def _by_name(names: list[str], terms: FloatArray) -> dict[str, float]:
    return {name: term for name, term in zip(names, terms.round(4).tolist(), strict=True) if term}
