"""What the widget shows of each recommendation."""

from typing import Literal, TypeAlias

from msgspec import Struct

from buyagain.service.context import CustomerView
from buyagain.settings import Mode

Badge: TypeAlias = Literal["due", "soon"]

SOON_DAYS = 7
# A product that is overdue because the customer has given it up earns no badge.
MIN_CHANCE = 0.3


class Card(Struct):
    product: str
    name: str | None
    price: float | None
    variant_id: str | None
    image_url: str | None
    url: str | None
    days_since: int | None
    badge: Badge | None


def cards(view: CustomerView, mode: Mode, k: int, model: str | None) -> list[Card]:
    answer, catalogue = view.answer(mode, k, model), view.recommender.catalogue
    columns = {name: catalogue.values(name) for name in ("price", "variant_id", "image_url", "url")}
    badges = _badges(view) if any(one.times_bought for one in answer) else {}
    return [
        Card(
            one.product,
            one.name,
            days_since=one.days_since,
            badge=badges.get(one.number),
            **{name: column[one.number] for name, column in columns.items()},
        )
        for one in answer
    ]


def _badges(view: CustomerView) -> dict[int, Badge]:
    """Mark the products that the customer buys repeatedly and has nearly or quite run out of."""
    recommender, history = view.recommender, view.history
    if recommender.timing is None:
        return {}
    known = history.where(history.days <= view.day)
    due = recommender.timing.due(
        known, recommender.statistics, view.day, min_probability=MIN_CHANCE
    )
    near = (due.counts > 1) & (due.last < view.day) & (due.runs_out <= view.day + SOON_DAYS)
    near &= ~(due.durable | due.substituted)
    return {
        int(product): "due" if runs_out <= view.day else "soon"
        for product, runs_out in zip(due.products[near], due.runs_out[near], strict=True)
    }
