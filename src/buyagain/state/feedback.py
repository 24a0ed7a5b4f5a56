"""Reading the widget's log to learn from it, and keeping what was learned."""

import math
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import sqlalchemy as sa

from buyagain.state.store import State
from buyagain.state.tables import widget_events, widget_lists, widget_settings
from buyagain.state.widget_log import NO_EXPERIMENT, Action, ServedList, decode_cards

# Each of these days is one bit of an integer.
ACTIVITY_DAYS = 56

_DAY_BIT = "CAST(1 AS BIGINT) << (:today - 1 - day)"
_ACTIVITY = f"""
SELECT product, sum(DISTINCT {_DAY_BIT}),
    coalesce(sum(DISTINCT {_DAY_BIT}) FILTER (WHERE kind = {Action.CLICK:d}), 0)
FROM widget_events
WHERE experiment IN (SELECT name FROM experiments UNION ALL SELECT '{NO_EXPERIMENT}')
    AND customer = :customer AND kind IN ({Action.IMPRESSION:d}, {Action.CLICK:d})
    AND day BETWEEN :today - {ACTIVITY_DAYS} AND :today - 1
GROUP BY product
"""


class Activity(NamedTuple):
    """The days on which a customer saw a card, and clicked it. Bit 0 is yesterday."""

    seen: int = 0
    clicked: int = 0


class Outcome(NamedTuple):
    """A served list, with the products in it that were seen, and those that were clicked."""

    served: ServedList
    seen: set[str]
    clicked: set[str]
    weight: int  # how many page views it stands for


def activity(state: State, customer: str, today: int) -> dict[str, Activity]:
    """Return what a customer did with each card before today. Every page view asks this."""
    sql = _compiled_activity(state.database.engine.dialect)
    rows = state.database.fetch(sql, {"customer": customer, "today": today})
    return {product: Activity(int(seen), int(clicked)) for product, seen, clicked in rows}


@cache
def _compiled_activity(dialect: sa.Dialect) -> str:
    return str(sa.text(_ACTIVITY).compile(dialect=dialect))


def outcomes(state: State, where: sa.ColumnElement[bool], limit: int) -> list[Outcome]:
    """Return the first such list of each page view, sampled down to about `limit` views."""
    lists, events = widget_lists.c, widget_events.c
    with state.reading() as connection:
        count = connection.execute(sa.select(sa.func.count()).where(where)).scalar_one()
        stride = max(math.ceil(count / limit), 1)
        where &= (lists.view + lists.day) % stride == 0
        fields = (lists[name] for name in ServedList._fields)
        found: dict[tuple[str, int], Outcome] = {}
        for row in connection.execute(
            sa.select(*fields).where(where).order_by(*widget_lists.primary_key)
        ):
            served = ServedList(*row)._replace(cards=decode_cards(row.cards))
            found.setdefault((served.customer, served.view), Outcome(served, set(), set(), stride))
        same_view = (lists[name] == events[name] for name in ("experiment", "customer", "view"))
        query = sa.select(events.customer, events.view, events.kind, events.product).where(
            where, *same_view, events.kind.in_([int(Action.IMPRESSION), int(Action.CLICK)])
        )
        for customer, view, kind, product in connection.execute(query):
            if outcome := found.get((customer, view)):
                outcome.seen.add(product)
                if kind == Action.CLICK:
                    outcome.clicked.add(product)
    return list(found.values())


def has_clicks_from(state: State, customers: int) -> bool:
    """Say whether at least so many customers have clicked a card."""
    who = sa.select(widget_events.c.customer).filter_by(kind=int(Action.CLICK)).distinct()
    with state.reading() as connection:
        return len(connection.execute(who.limit(customers)).all()) == customers


def settings(state: State) -> dict[str, str]:
    with state.reading() as connection:
        return {row.name: row.value for row in connection.execute(widget_settings.select())}


def change_settings(state: State, changes: Mapping[str, str | None]) -> None:
    """Store settings, or with None remove them. Every worker takes them up at once."""
    with state.writing(announce=True) as connection:
        connection.execute(widget_settings.delete().where(widget_settings.c.name.in_(changes)))
        for name, value in changes.items():
            if value is not None:
                connection.execute(widget_settings.insert(), {"name": name, "value": value})
