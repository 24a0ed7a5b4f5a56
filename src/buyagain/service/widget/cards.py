"""What the widget shows of each recommendation."""

from typing import Literal, TypeAlias

import numpy as np
from msgspec import Struct

from buyagain.messages.kinds.refill import is_well_overdue
from buyagain.service.context import CustomerView
from buyagain.timing.series import NONE

Badge: TypeAlias = Literal["due", "soon"]

SOON_DAYS = 7
# A product that is well overdue, and less likely than this to be bought, has been given up.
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


def badges(view: CustomerView, products: list[int]) -> dict[int, Badge]:
    """Mark those of the customer's repeat products that they have nearly or quite run out of."""
    recommender, day = view.recommender, view.day
    if not products or (timing := recommender.timing) is None:
        return {}
    history = recommender.counted(view.history, day)
    pairs = np.searchsorted(history.pairs.products, products)
    forecasts, rows = timing.of(history, recommender.statistics), history.pairs.rows[pairs + 1] - 1
    runs_out, is_latest = forecasts.runs_out(rows), forecasts.customers.purchases.following == NONE
    is_near = (runs_out <= day + SOON_DAYS) & is_latest[rows] & ~forecasts.is_durable(rows)
    if (overdue := is_near & is_well_overdue(history.days[rows], runs_out, day)).any():
        curves = forecasts.on(day, pairs[overdue])
        is_near[overdue] = curves.within(timing.horizons(curves)) >= MIN_CHANCE
    return {products[n]: "due" if runs_out[n] <= day else "soon" for n in np.flatnonzero(is_near)}
