"""Send a day's reminders one by one, recording each, so that a rerun sends only what is owed."""

import math
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

from buyagain.days import WEEK
from buyagain.destinations.destination import MANY_REJECTED, Sender
from buyagain.errors import RejectedError, ServiceError
from buyagain.messages.gate import Decision
from buyagain.messages.kinds import KINDS
from buyagain.progress import log, track
from buyagain.remote import TemporaryError
from buyagain.state.facts import OWED, Fate
from buyagain.state.messages import set_outcome
from buyagain.state.store import State

# A longer pause builds up a new backlog.
PAUSE_DAYS = 14
SMALLEST_LIMIT = 10
FAILURES_IN_A_ROW = 2


def first_week_limit(list_days: Collection[int], today: int, count: int) -> int | None:
    """Return the limit that spreads the backlog evenly over the first week of sending."""
    began = today
    for day in sorted((day for day in list_days if day < today), reverse=True):
        if began - day > PAUSE_DAYS:
            break
        began = day
    days_left = began + WEEK - today
    return max(math.ceil(count / days_left), SMALLEST_LIMIT) if days_left > 0 else None


def send_owed(
    state: State,
    listed: list[Decision],
    worded: Callable[[Decision], dict[str, Any]],
    sender: Sender,
) -> Counter[str]:
    """Count the messages "sent" and "rejected", or raise ServiceError if some are still owed."""
    messages = [(one.message, one) for one in listed if one.message]
    owed = [
        own for own in messages if not own[0].held_out and own[0].outcome in (*OWED, Fate.LISTED)
    ]
    # Those that failed before go last, so that they cannot hold up the rest for ever.
    owed.sort(key=lambda own: own[0].outcome == Fate.ATTEMPTED)
    sent, rejected, failures, failure = 0, [], 0, None
    for key, decision in track(owed, f"Sending to {sender.name}", len(owed)):
        if not set_outcome(state, [key], Fate.ATTEMPTED):
            continue
        try:
            sender.send(worded(decision), KINDS[key.kind].metric)
        except RejectedError as error:
            rejected.append((key, error))
            if len(rejected) >= MANY_REJECTED and not sent:
                failure, rejected = f"Every reminder is rejected. {error}.", []
                break
        except ServiceError as error:
            failure, failures = str(error), failures + 1
            if failures == FAILURES_IN_A_ROW or not isinstance(error, TemporaryError):
                break
        else:
            set_outcome(state, [key], Fate.SENT)
            sent, failures = sent + 1, 0
    for key, cause in rejected:
        set_outcome(state, [key], Fate.REJECTED)
        log.warning("Reminder %s was rejected, and is not sent again: %s.", key.id, cause)
    if failure:
        left = len(owed) - sent - len(rejected)
        raise ServiceError(
            f"{failure} Sent {sent:,} reminder(s); the next run sends {left:,} more."
        )
    set_outcome(state, (one for one, _ in messages if one.held_out), Fate.HELD_OUT)
    return Counter(sent=sent, rejected=len(rejected))
