"""Send a day's messages one by one, recording each, so that a rerun sends only what is owed.

A receiver that takes nothing is at fault itself. So a message is blamed, and given up, only when
the receiver has shown that it takes others.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from buyagain.destinations.destination import MANY_REJECTED, Sender
from buyagain.errors import RejectedError, ServiceError
from buyagain.messages.gate import Decision
from buyagain.messages.kinds import KINDS
from buyagain.messages.policy import LeftOut
from buyagain.progress import log, track
from buyagain.state.facts import OWED, Fate, Message
from buyagain.state.messages import set_outcome
from buyagain.state.store import State

FAILURES_IN_A_ROW = 2
# A message is given up after failing in so many runs in which others went through.
FAILED_RUNS = 3
# The declined go first, for a later success to settle. Those that failed go last, so that they
# cannot hold up the rest.
TURNS = {Fate.DECLINED: 0, Fate.ATTEMPTED: 2}


class Outbox:
    """One run against one receiver."""

    def __init__(
        self, state: State, sender: Sender, worded: Callable[[Decision], dict[str, Any]]
    ) -> None:
        self.state, self.sender, self.worded = state, sender, worded
        self.sent = self.rejected = 0
        self.withdrawn = Counter[LeftOut]()
        self._declined: list[tuple[Message, str]] = []  # since the last success
        self._failed: list[tuple[Message, str]] = []
        self._failures_in_a_row = 0

    @property
    def waiting(self) -> int:
        return len(self._declined)

    def send(
        self, day: int, decisions: list[Decision], objection: Callable[[Decision], LeftOut | None]
    ) -> None:
        """Raise ServiceError if the receiver is at fault. `objection` is asked before each."""
        messages = [(replace(one.message, day=day), one) for one in decisions if one.message]
        owed = [
            own
            for own in messages
            if not own[0].held_out and own[0].outcome in (*OWED, Fate.LISTED)
        ]
        owed.sort(key=lambda own: (TURNS.get(own[0].outcome, 1), own[0].failures))
        for message, decision in track(owed, f"Sending to {self.sender.name}", len(owed)):
            if why := objection(decision):  # it stays owed, for the next run's gate to drop
                self.withdrawn[why] += 1
            elif set_outcome(self.state, [message], Fate.ATTEMPTED):
                self._attempt(message, decision)
            if (
                self._failures_in_a_row == FAILURES_IN_A_ROW
                or self._newly_declined() >= MANY_REJECTED
            ):
                break
        if self.sent or not owed:
            set_outcome(self.state, (one for one, _ in messages if one.held_out), Fate.HELD_OUT)
        if cause := self._fault():
            left = len(owed) - self.sent - self.rejected - self.withdrawn.total()
            raise ServiceError(
                f"{cause} Sent {self.sent:,} reminder(s); the next run sends {left:,} more."
            )
        for message, cause in self._declined:
            log.warning("Reminder %s is tried again in the next run: %s.", message.id, cause)

    def _attempt(self, message: Message, decision: Decision) -> None:
        try:
            self.sender.send(self.worded(decision), KINDS[message.kind].metric)
        except RejectedError as error:
            set_outcome(self.state, [message], Fate.DECLINED)
            self._declined.append((message, str(error)))
        except ServiceError as error:
            self._failed.append((message, str(error)))
            self._failures_in_a_row += 1
        else:
            set_outcome(self.state, [message], Fate.SENT)
            self.sent, self._failures_in_a_row = self.sent + 1, 0
            while self._declined:
                self._give_up(*self._declined.pop(0))

    def _give_up(self, message: Message, cause: str) -> None:
        set_outcome(self.state, [message], Fate.REJECTED)
        self.rejected += 1
        log.warning(
            "Reminder %s was rejected, and is not sent again: %s.", message.id, cause.rstrip(".")
        )

    def _newly_declined(self) -> int:
        return sum(one.outcome != Fate.DECLINED for one, _ in self._declined)

    def _fault(self) -> str | None:
        """Say why the run has failed, if it has. One known bad address fails no run."""
        for message, cause in self._failed if self.sent else ():
            set_outcome(self.state, [message], Fate.ATTEMPTED, failures=1)
            if message.failures + 1 >= FAILED_RUNS:
                self._give_up(message, cause)
        if self._failed:
            return self._failed[-1][1]
        if self.waiting > 1 or (self._newly_declined() and not self.sent):
            return f"No reminder is taken{' any more' * bool(self.sent)}: {self._declined[-1][1]}."
        return None
