"""Where a customer can be reached, and whether they may be. Consent belongs to the address."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.days import to_day
from buyagain.ingest.customers.identity import id_spellings, phone_number
from buyagain.ledger.choices import Choice, choices_in
from buyagain.ledger.contacts import shop_ids_of
from buyagain.ledger.people import Person, addresses_of
from buyagain.ledger.spelling import lower_case, lower_cased
from buyagain.messages.policy import LeftOut, Policy
from buyagain.messages.suppression import read_suppression_list
from buyagain.storage.safeguards import Refusals


class Recipient(NamedTuple):
    customer: str
    email: str | None
    phone: str | None  # only of someone without an e-mail address
    shop_id: int | None
    address: str  # their e-mail address, or else their id
    ids: list[str]  # of everyone who has that address
    exclusion: LeftOut | None


class Audience:
    """All of a shop's PEOPLE, with the choices in its CONTACTS and the refusals kept apart."""

    def __init__(
        self,
        people: pa.Table,
        contacts: pa.Table,
        refusals: Refusals,
        policy: Policy,
        reading: Mapping[str, Any],
    ) -> None:
        ids = people["customer"]
        address = pc.coalesce(
            people["email"], pc.if_else(pc.match_substring(ids, "@"), lower_cased(ids), ids)
        )
        people = people.select(["customer", "email", "former", "consent", "ticked_on", "as_of"])
        self.people = people.append_column("address", address).append_column(
            "shop_id", shop_ids_of(people, contacts)
        )
        self.choices = contacts.filter(contacts["subscribed"].is_valid())
        self.refusals, self.policy, self.reading = refusals, policy, reading
        self.moved_from = defaultdict[str, list[str]](list)
        for row in people.filter(people["former"].is_valid()).to_pylist():
            for former in row["former"].split():
                self.moved_from[former].append(row["customer"])
        names = [policy.suppress] if isinstance(policy.suppress, str) else list(policy.suppress)
        names += [name for file in policy.suppress_files for name in read_suppression_list(file)]
        self.suppressed = {str(name).strip().casefold() for name in names}

    def of(self, customers: Collection[str]) -> Iterator[Recipient]:
        """Yield a recipient for each customer. One of whom nothing is known has only their id."""
        asked, groups = pa.array(customers, pa.string()), defaultdict[str, list[Person]](list)
        addresses = self.people["address"].filter(pc.is_in(self.people["customer"], asked))
        rows = self.people.filter(pc.is_in(self.people["address"], addresses)).to_pylist()
        by_id = {row["customer"]: row for row in rows}
        for id in set(customers) - by_id.keys():
            address = lower_case(id) if "@" in id else id
            by_id[id] = dict.fromkeys(self.people.column_names) | {
                "customer": id,
                "address": address,
            }
        for row in by_id.values():
            groups[row["address"]].append(row)
        names = {address: self._names(address, group) for address, group in groups.items()}
        yeses, noes = self._choices(set().union(*names.values()))
        for id in customers:
            address = by_id[id]["address"]
            group, email = groups[address], address if "@" in address else None
            ids = sorted(row["customer"] for row in group)
            given = [one for name in {address, *ids} for one in yeses.get(name, ())]
            refused = (
                no for n in names[address] for no in (*noes.get(n, ()), *self.refusals.of(n))
            )
            if not all(any(yes.undoes(no) for yes in given) for no in refused):
                why: LeftOut | None = LeftOut.UNSUBSCRIBED
            elif by_id[id]["former"] and not email:
                why = LeftOut.NO_ADDRESS
            elif not (self.policy.consent_checked_elsewhere or _consents(group, given)):
                why = LeftOut.NO_CONSENT
            else:
                is_suppressed = any(name.casefold() in self.suppressed for name in names[address])
                why = LeftOut.SUPPRESSED if is_suppressed else None
            phone = None if email else phone_number(id, self.reading)
            yield Recipient(id, email, phone, by_id[id]["shop_id"], address, ids, why)

    def _names(self, address: str, group: list[Person]) -> set[str]:
        """Return every name under which a refusal holds for an address: of those who have it or
        had it, and their earlier addresses. A change of address undoes no refusal."""
        ids = [*(row["customer"] for row in group), *self.moved_from.get(address, ())]
        spelled = (lower_case(one) for id in ids for one in id_spellings(id))
        return {*spelled, *(own for row in group for own in addresses_of(row))}

    def _choices(self, names: set[str]) -> tuple[dict[str, list[Choice]], dict[str, list[Choice]]]:
        """A yes that gives an address is for that alone. A no is for the person too."""
        rows, wanted = self.choices, pa.array(names, pa.string())
        is_theirs = pc.or_(
            pc.is_in(lower_cased(rows["person"]), wanted), pc.is_in(rows["email"], wanted)
        )
        yeses, noes = defaultdict[str, list[Choice]](list), defaultdict[str, list[Choice]](list)
        for person, email, choice in choices_in(rows.filter(is_theirs)):
            if choice.subscribed:
                yeses[email or (lower_case(person) if "@" in person else person)].append(choice)
            else:
                for name in {lower_case(person), email or lower_case(person)}:
                    noes[name].append(choice)
        return yeses, noes


def _consents(group: list[Person], given: list[Choice]) -> bool:
    """The last tick box decides, unless a yes has come since or a connected shop keeps theirs."""
    ticks = [
        (to_day(r["ticked_on"] or r["as_of"]), not r["consent"])
        for r in group
        if r["consent"] is not None
    ]
    if not ticks or any(row["shop_id"] is not None for row in group):
        return bool(given)
    day, is_unticked = max(ticks)
    return not is_unticked or any(yes.day > day for yes in given)
