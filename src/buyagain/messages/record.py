"""Notice that the record of messages is missing or old, and go on without repeating any."""

import numpy as np

from buyagain.days import WEEK, to_date
from buyagain.errors import StorageError
from buyagain.messages.candidates import Proposer
from buyagain.messages.gate import message_id
from buyagain.messages.kinds import KINDS
from buyagain.messages.kinds.kind import REASONS, Period
from buyagain.messages.policy import MAX_LEAD_DAYS, LeftOut
from buyagain.messages.shoppers import Shoppers
from buyagain.state.erasures import witness_of
from buyagain.state.facts import Fate, Item, Message
from buyagain.state.store import State
from buyagain.timing.series import NEVER


class LostRecordError(StorageError):
    def __init__(self, what: str, command: str) -> None:
        super().__init__(
            f"The record of who was reminded {what}, so nothing is sent or published: people would "
            f"hear twice. Put the right live database back or, if it is lost, run: {command}"
        )


def check_record(state: State) -> None:
    with witness_of(state) as witness:
        if (serial := state.counter("lists")) < witness.serial:
            what = "is missing"
            if serial and witness.day:
                what = f"is older than the list of {to_date(witness.day)}"
            raise LostRecordError(what, f"buyagain resume {state.folder}")


def note_list(state: State, day: int) -> None:
    """Tell the folder how far the record has come, before anything on it goes out."""
    with witness_of(state) as witness:
        witness.serial, witness.day = state.counter("lists"), max(witness.day, day)


def possible_messages(proposer: Proposer, day: int, shoppers: Shoppers) -> list[Message]:
    """Return all that any list up to a day could have named, if it still has a bearing.

    That is what was due by then, and what could have joined a message about something else. What
    has been reordered since has a bearing only while its cooldown could last.
    """
    found, ids = [], shoppers.ids.to_pylist()
    recent = day - proposer.policy.cooldown_days
    period = Period(min(day - MAX_LEAD_DAYS - WEEK, recent), day)
    for kind, own in proposer.proposals(shoppers, period).items():
        own = own.take(own.reasons != REASONS.index(LeftOut.DURABLE))
        owners, is_due = shoppers.owners[own.rows], own.due_from <= np.minimum(day, own.ends)
        last_due = np.full(len(ids), -NEVER)
        np.maximum.at(last_due, owners[is_due], own.ends[is_due])
        chosen = (own.ends >= recent) & (own.joins_from <= np.minimum(day, last_due[owners]))
        items: dict[str, list[Item]] = {}
        for owner, item in zip(
            owners[chosen], KINDS[kind].describe(shoppers, own.take(chosen), day), strict=True
        ):
            items.setdefault(ids[owner], []).append(item)
        found += [
            Message(message_id(kind, id, named), id, day, False, named, kind, outcome=Fate.ASSUMED)
            for id, named in items.items()
        ]
    return found
