"""Send a day's reminders one by one, recording each, so that a rerun sends only what is owed."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import Any

from buyagain.days import WEEK
from buyagain.destinations.destination import MANY_REJECTED, Sender
from buyagain.errors import RejectedError, ServiceError
from buyagain.progress import log, track
from buyagain.reminders.choosing import Entry
from buyagain.remote import TemporaryError
from buyagain.state.reminders import drop_untried, list_days, set_day, set_outcome
from buyagain.state.store import State

# A longer pause builds up a new backlog.
PAUSE_DAYS = 14
SMALLEST_LIMIT = 10
FAILURES_IN_A_ROW = 2


def first_week_limit(list_days: Collection[int], today: int, due: Iterable[Entry]) -> int | None:
    """Return the limit that spreads the backlog evenly over the first week of sending."""
    began = today
    for day in sorted((day for day in list_days if day < today), reverse=True):
        if began - day > PAUSE_DAYS:
            break
        began = day
    days_left = began + WEEK - today
    count = sum(not entry.reminder.held_out for entry in due)
    return max(math.ceil(count / days_left), SMALLEST_LIMIT) if days_left > 0 else None


def send_owed(
    state: State,
    day: int,
    entries: Iterable[Entry],
    message: Callable[[Entry], dict[str, Any]],
    sender: Sender,
) -> Counter[str]:
    """Count the reminders "sent" and "rejected", or raise ServiceError if some are still owed."""
    # Those that failed before go last, so that they cannot hold up the rest for ever.
    owed = [e for e in entries if e.reminder.is_owed and not e.reminder.held_out]
    owed.sort(key=lambda entry: entry.reminder.outcome is not None)
    was_delivered = list_days(state)[day].has_arrived  # perhaps as a file
    set_day(state, day, "recorded", None)
    sent, rejected, failures, failure = 0, [], 0, None
    for entry in track(owed, f"Sending to {sender.name}", len(owed)):
        key = entry.reminder.customer, entry.reminder.id
        if not set_outcome(state, *key, "attempted"):
            continue
        try:
            sender.send(message(entry))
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
            set_outcome(state, *key, "sent")
            sent, failures = sent + 1, 0
    for key, cause in rejected:
        set_outcome(state, *key, "rejected")
        log.warning("Reminder %s was rejected, and is not sent again: %s.", key[1], cause)
    if failure:
        left = len(owed) - sent - len(rejected)
        raise ServiceError(
            f"{failure} Sent {sent:,} reminder(s); the next run sends {left:,} more."
        )
    if not was_delivered:
        drop_untried(state, day)
    set_day(state, day, "delivered", None)
    return Counter(sent=sent, rejected=len(rejected))
