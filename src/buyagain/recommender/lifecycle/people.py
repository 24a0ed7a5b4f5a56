"""What new records say of people: their choices, who stays forgotten, and who has come back."""

from collections.abc import Iterator
from datetime import date
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.days import to_day
from buyagain.ledger.choices import DAY_MICROSECONDS, UNDATED, choices_in
from buyagain.ledger.contacts import merge_contacts
from buyagain.ledger.forgotten import ForgottenIds
from buyagain.ledger.histories import LONG_AGO
from buyagain.ledger.ledger import Ledger, NewRecords
from buyagain.progress import log

if TYPE_CHECKING:
    from buyagain.state.store import State


def current_erasures(state: "State | None", new: NewRecords) -> ForgottenIds:
    """Return the erasures, once those who have opted in again are let back in."""
    if state is None or not (forgotten := state.forgotten()):
        return ForgottenIds(key=state.key if state else b"")
    from buyagain.state import erasures

    # Whoever was forgotten under one id stays so under the id that it was joined to.
    joined = ((to, forgotten.of(id)) for id, to in new.joined.items() if id in forgotten)
    erasures.extend(state, {to: one for to, one in joined if one and to not in forgotten})
    for signs in (_opt_ins, _orders):
        forgotten, today = state.forgotten(), to_day(date.today())
        found = (own for own in signs(new, forgotten) if own[1] <= today + 1)
        if back := {name for own in found for name in forgotten.returning(*own)}:
            with state.writing() as connection:
                erasures.readmit(state, connection, back)
            log.info("Someone who was forgotten has opted in again. Their new orders count.")
    return state.forgotten()


def _opt_ins(new: NewRecords, forgotten: ForgottenIds) -> Iterator[tuple[list[str], int, bool]]:
    for person, email, choice in choices_in(new.contacts.filter(forgotten.among(new.contacts))):
        day = choice.day - 1 if choice.day else choice.at // DAY_MICROSECONDS
        yield [person, *filter(None, [email])], day, choice.subscribed and choice.at != UNDATED


def _orders(new: NewRecords, forgotten: ForgottenIds) -> Iterator[tuple[list[str], int, bool]]:
    for row in new.people.filter(forgotten.among(new.people)).to_pylist():
        names = [row["customer"], *filter(None, [row["email"]])]
        yield names, to_day(row["as_of"]), False
        if row["consent"]:
            yield names, to_day(row["ticked_on"] or row["as_of"]), True


def all_contacts(
    ledger: Ledger, new: NewRecords, forgotten: ForgottenIds, state: "State | None"
) -> pa.Table:
    contacts, arriving, latest = ledger.contacts, new.contacts, 0
    if len(arriving) and state:
        from buyagain.state.events import latest_yes

        latest = latest_yes(state)
    if forgotten.has_returners:  # an old list still says yes, and holds what was erased
        days = arriving["at"].cast(pa.date32()).cast(pa.int32()).fill_null(LONG_AGO).to_numpy()
        is_current = pc.or_kleene(pc.invert(arriving["subscribed"]), arriving["shop_id"].is_valid())
        is_erased = (days <= forgotten.out_through(arriving)) & (
            forgotten.out_through(arriving) > LONG_AGO
        )
        arriving = arriving.filter(pc.or_kleene(is_current, pa.array(~is_erased)))
    next_day = max(ledger.last_day, new.span[1] if new.line_count else LONG_AGO) + 1
    contacts = merge_contacts(contacts, arriving, next_day, latest)
    return contacts.filter(~forgotten.among(contacts)) if forgotten else contacts
