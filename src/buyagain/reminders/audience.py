"""A saved model's audience, and what is heard of it while messages are going out."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from buyagain.messages.gate import Decision
from buyagain.messages.policy import LeftOut, Policy
from buyagain.messages.recipients import Audience, Recipient
from buyagain.recommender import Recommender
from buyagain.recommender.answering.lookup import CustomerLookup
from buyagain.state.store import State
from buyagain.storage import folder, safeguards
from buyagain.storage.safeguards import REFUSALS_FILE, Refusals
from buyagain.storage.version import read_version


def audience_of(model: Recommender, lookup: CustomerLookup, policy: Policy) -> Audience:
    refusals = safeguards.read(model.path / REFUSALS_FILE, Refusals) if model.path else Refusals()
    return Audience(lookup.people(), lookup.contacts(), refusals, policy, model.contents.reading)


class LateNews:
    """Looks again at those who are listed whenever the model, a refusal or a suppression list
    changes. Make it before the audience is first read, so that nothing slips in between."""

    def __init__(self, model: Recommender, state: State, policy: Policy) -> None:
        assert model.path is not None
        self.model, self.path, self.state, self.policy = model, model.path, state, policy
        self._seen, self._now = self._stamp(), dict[str, Recipient]()
        if model.version != folder.current_version(self.path):
            self._seen = []

    def _stamp(self) -> list[object]:
        found: list[object] = [self.state.counter("consents")]
        own_files = [self.path / folder.CURRENT, self.path / REFUSALS_FILE]
        for path in own_files + list(map(Path, self.policy.suppress_files)):
            with suppress(FileNotFoundError):
                found.append(((own := path.stat()).st_ino, own.st_mtime_ns, own.st_size))
        return found

    def objection(self, listed: Sequence[Decision], one: Decision) -> LeftOut | None:
        if (stamp := self._stamp()) != self._seen:
            self._seen, lookup = (
                stamp,
                CustomerLookup(read_version(self.path, models=False)[0], self.state),
            )
            recipients = audience_of(self.model, lookup, self.policy).of(
                [own.customer for own in listed]
            )
            self._now = {own.customer: own for own in recipients}
        if (now := self._now.get(one.customer)) is None:
            return None
        has_moved = one.recipient is not None and now.address != one.recipient.address
        return now.exclusion or (LeftOut.NO_ADDRESS if has_moved else None)
