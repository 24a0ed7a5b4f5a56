"""Writing the widget's log: the lists that were served, and what customers did with them.

Browsers supply this data, so how much one customer can store is limited here.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from buyagain.state.store import State
from buyagain.state.tables import widget_events, widget_lists

NO_EXPERIMENT = ""
# Planning an experiment and learning from feedback look back no further than this.
KEPT_DAYS = 91
MAX_VIEWS_A_DAY = 100
MAX_CARDS_A_DAY = 2_400
MAX_OTHER_CLICKS_A_VIEW = 20
MAX_OTHER_PRODUCT_BYTES = 64


class Action(IntEnum):
    VIEW = 0  # a page that holds the widget was opened, whether or not the widget showed
    IMPRESSION = 1
    CLICK = 2
    OTHER_CLICK = 3  # on another of the page's recommendations


class LoggedCard(msgspec.Struct, array_like=True, gc=False):
    """A card, with what was known of it when it was served. Only ever add fields at the end."""

    product: str
    rank: int  # in the model's own order, from 0
    score: float
    times_bought: int = 0
    days_since: int = 0
    badge: str | None = None
    # On how many earlier days the customer clicked it, saw it without clicking, and did the
    # latter since they last clicked or bought it.
    clicked_days: int = 0
    unclicked_days: int = 0
    passed_days: int = 0
    usual_position: int = 0  # where it would have stood without a shuffle


class ServedList(NamedTuple):
    """One answer of the widget. A card's position is its index in `cards`."""

    customer: str
    day: int
    view: int
    experiment: str = NO_EXPERIMENT
    arm: str = ""
    mode: str = ""
    cards: Sequence[LoggedCard] = ()
    shuffle_chance: float = 0.0
    shuffled: bool = False


class Interaction(NamedTuple):
    """An impression or a click, as a browser reported it."""

    customer: str
    day: int
    view: int
    action: Action
    product: str


class _View(NamedTuple):
    experiment: str
    lists: list[tuple[str, set[str]]]  # the mode and products of each list


ViewKey = tuple[str, int]  # the customer, and their number for the page view
decode_cards = msgspec.json.Decoder(list[LoggedCard]).decode


def write(
    state: State, lists: Sequence[ServedList], interactions: Sequence[Interaction]
) -> list[Interaction]:
    """Store a batch in one transaction, leaving out forgotten customers and what is past a limit.

    Return the interactions with cards that are not known to have been served. Another worker may
    be about to write their list.
    """
    with state.writing() as connection:
        entries: list[ServedList | Interaction] = [*lists, *interactions]
        forgotten = state.forgotten_among({one.customer for one in entries}, connection)
        views = _stored_views(connection, entries)
        lists = [one for one in lists if one.customer not in forgotten]
        events = _insert_lists(connection, lists, views)
        unmatched = []
        other_clicks: dict[ViewKey, set[str]] = {}
        for one in (one for one in interactions if one.customer not in forgotten):
            view, product = views.get((one.customer, one.view)), one.product
            if view and one.action == Action.OTHER_CLICK:
                product = _shortened(product)
                if _admit_other_click(connection, other_clicks, view, one, product):
                    events.append(_event(view.experiment, one, one.action, product))
            elif view and any(product in products for _, products in view.lists):
                events.append(_event(view.experiment, one, one.action, product))
            else:
                unmatched.append(one)
        if events:
            connection.execute(state.insert(widget_events).on_conflict_do_nothing(), events)
    return unmatched


def prune(state: State, today: int) -> None:
    """Delete old lists, and old events outside experiments."""
    first_kept = today - KEPT_DAYS
    with state.writing() as connection:
        connection.execute(widget_lists.delete().where(widget_lists.c.day < first_kept))
        outside = widget_events.delete().filter_by(experiment=NO_EXPERIMENT)
        connection.execute(outside.where(widget_events.c.day < first_kept))


def _recent_lists(entries: Sequence[ServedList | Interaction]) -> sa.ColumnElement[bool]:
    """Select these customers' lists since yesterday, as a page may stay open over midnight."""
    columns, yesterday = widget_lists.c, min((one.day for one in entries), default=0) - 1
    return columns.customer.in_({one.customer for one in entries}) & (columns.day >= yesterday)


def _stored_views(
    connection: sa.Connection, entries: Sequence[ServedList | Interaction]
) -> dict[ViewKey, _View]:
    named = widget_lists.c.view.in_({one.view for one in entries})
    views: dict[ViewKey, _View] = {}
    for row in connection.execute(widget_lists.select().where(_recent_lists(entries), named)):
        view = views.setdefault((row.customer, row.view), _View(row.experiment, []))
        view.lists.append((row.mode, {card.product for card in decode_cards(row.cards)}))
    return views


def _insert_lists(
    connection: sa.Connection, lists: Sequence[ServedList], views: dict[ViewKey, _View]
) -> list[dict[str, Any]]:
    """Store the lists that show something new, add them to `views`, and return the view events."""
    columns = widget_lists.c
    totals = sa.func.count(columns.view.distinct()), sa.func.sum(columns.size)
    query = sa.select(columns.customer, columns.day, *totals).where(_recent_lists(lists))
    used: dict[tuple[str, int], tuple[int, int]] = defaultdict(lambda: (0, 0))
    for customer, day, *counts in connection.execute(query.group_by(columns.customer, columns.day)):
        used[customer, day] = counts[0], counts[1]
    rows, events = [], []
    for one in lists:
        view_count, card_count = used[one.customer, one.day]
        # The page view counts even then, or an arm with cards would lose views that others keep.
        cards = one.cards if card_count + len(one.cards) <= MAX_CARDS_A_DAY else ()
        view, products = views.get((one.customer, one.view)), {card.product for card in cards}
        if view is None:
            if view_count >= MAX_VIEWS_A_DAY:
                continue
            view = views[one.customer, one.view] = _View(one.experiment, [])
            view_count += 1
            events.append(_event(one.experiment, one, Action.VIEW, ""))
        elif not products.difference(*(shown for mode, shown in view.lists if mode == one.mode)):
            continue
        row = one._replace(experiment=view.experiment)._asdict()
        row |= {"number": len(view.lists), "size": len(cards)}
        rows.append(row | {"cards": msgspec.json.encode(cards).decode()})
        view.lists.append((one.mode, products))
        used[one.customer, one.day] = view_count, card_count + len(cards)
    if rows:
        connection.execute(widget_lists.insert(), rows)
    return events


def _admit_other_click(
    connection: sa.Connection,
    admitted: dict[ViewKey, set[str]],
    view: _View,
    click: Interaction,
    product: str,
) -> bool:
    key = click.customer, click.view
    if key not in admitted:
        stored = sa.select(widget_events.c.product).filter_by(
            experiment=view.experiment, customer=click.customer, view=click.view, kind=click.action
        )
        admitted[key] = set(connection.scalars(stored))
    if len(admitted[key]) < MAX_OTHER_CLICKS_A_VIEW:
        admitted[key].add(product)
    return product in admitted[key]


def _shortened(product: str) -> str:
    """Another recommendation's name only tells clicks apart, so a long one's hash will do."""
    data = product.encode()
    return product if len(data) <= MAX_OTHER_PRODUCT_BYTES else hashlib.sha256(data).hexdigest()


def _event(
    experiment: str, source: ServedList | Interaction, action: Action, product: str
) -> dict[str, Any]:
    where = {"experiment": experiment, "customer": source.customer, "view": source.view}
    return where | {"kind": int(action), "product": product, "day": source.day}
