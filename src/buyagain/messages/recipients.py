"""Where a customer can be reached, and whether they may be."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from buyagain.ingest.customers.identity import id_spellings, phone_number
from buyagain.ledger.people import consent_of
from buyagain.messages.policy import LeftOut, Policy
from buyagain.messages.suppression import read_suppression_list


class Recipient(NamedTuple):
    customer: str
    email: str | None
    phone: str | None  # only of someone without an address
    exclusion: LeftOut | None


class Audience:
    def __init__(self, contacts: pa.Table, policy: Policy, reading: Mapping[str, Any]) -> None:
        self.contacts, self.policy, self.reading = contacts, policy, reading
        names = [policy.suppress] if isinstance(policy.suppress, str) else policy.suppress
        names = [
            *names,
            *(n for file in policy.suppress_files for n in read_suppression_list(file)),
        ]
        self.suppressed = {str(name).strip().casefold() for name in names}

    def of(self, people: pa.Table) -> Iterator[Recipient]:
        """Yield a recipient for each of some PEOPLE."""
        columns = people["customer"], people["email"], *consent_of(people, self.contacts).columns
        for id, email, consent, refused in zip(*(c.to_pylist() for c in columns), strict=True):
            email = email or (id if "@" in id else None)
            phone = None if email else phone_number(id, self.reading)
            keys = filter(None, [email, *id_spellings(id)] if self.suppressed else [])
            reasons = {
                LeftOut.UNSUBSCRIBED: refused,
                LeftOut.NO_CONSENT: not (consent or self.policy.consent_checked_elsewhere),
                LeftOut.SUPPRESSED: any(key.casefold() in self.suppressed for key in keys),
            }
            yield Recipient(id, email, phone, next((why for why in reasons if reasons[why]), None))
