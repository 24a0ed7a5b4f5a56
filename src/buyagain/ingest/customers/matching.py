"""Decide which ids name no one person, and which two are the same person's.

A wrong join shows one person's purchases to another, so whatever is in doubt is only reported.
"""

import re
from collections import Counter
from functools import cached_property
from unicodedata import is_normalized

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import DataError
from buyagain.ingest.customers import identity
from buyagain.ingest.customers.phone_matching import match_phones, usual_region
from buyagain.ingest.customers.shared_contacts import shared_ids
from buyagain.ingest.formats.format import PHONES, Format
from buyagain.ingest.options import Options
from buyagain.ingest.parsing.cells import (
    Cells,
    as_cells,
    coalesce,
    drop_unused_values,
    elementwise,
    integer_ids,
    is_among,
    is_missing,
    map_distinct,
    matches,
    name_keys,
    null_where,
)
from buyagain.ledger.records import CONTACTS, stacked, with_column
from buyagain.numeric.arrays import BoolArray
from buyagain.output.frames import as_array, decoded, encoded

_ROLES = ("customer", "email", *PHONES, "buyer_name")


class CustomerMatcher:
    """Gathers how the buyers of all tables are identified. `decide` then fills in the results."""

    def __init__(self, options: Options) -> None:
        self._options, self._parts = options, list[pa.Table]()
        self._names: list[pa.Array] = []
        self.joined: dict[str, str] = {}  # an id that is given up, and the one that replaces it
        self.findings = Counter[tuple[str, str]]()

    @staticmethod
    def evidence(cells: Cells, format: Format) -> list[Cells]:
        """Return a chunk's distinct buyers with their number of dates, if any may need matching."""
        roles = [role for role in _ROLES if role in cells]
        if format.identity[0] != "customer" and "customer" in roles:
            roles.remove("customer")
        if roles in ([], ["customer"]) and not format.named_customers:
            return []
        dates = (
            cells["date"].indices if pa.types.is_dictionary(cells["date"].type) else cells["date"]
        )
        rows = pa.table({"date": dates, **{role: cells[role].indices for role in roles}})
        found = as_cells(rows.group_by(roles).aggregate([("date", "count_distinct")]))
        buyers = {r: pa.DictionaryArray.from_arrays(found[r], cells[r].dictionary) for r in roles}
        return [buyers | {"days": found["date_count_distinct"]}]

    def add(self, evidence: list[Cells], format: Format, restore_ids: bool) -> None:
        for buyers in evidence:
            if restore_ids and "customer" in buyers:
                buyers["customer"] = map_distinct(buyers["customer"], integer_ids)
            if format.named_customers and "customer" in buyers:
                self._names.append(buyers["customer"].dictionary)
            self._parts.append(pa.table(buyers))

    def personal(self, column: pa.Array, role: str, unless: BoolArray | None = None) -> pa.Array:
        """Return addresses or phones as ids, with null for those that name no one person.

        Rows marked in `unless` are not read, which saves most of the time that phones take.
        """
        if unless is not None:
            column = drop_unused_values(null_where(column, unless))
        rule = identity.email_id if role == "email" else identity.phone_id
        column = map_distinct(
            column, _email_ids if role == "email" else elementwise(rule, pa.string())
        )
        guests = {rule(str(guest)) or "" for guest in self._options.guests}
        if digests := set(self._options.learned.shared_contacts):
            ids = column.dictionary.to_pylist()
            guests |= {id for id in ids if identity.contact_digest(id) in digests}
        return null_where(column, is_among(column, guests)) if guests else column

    def decide(self, whole: bool = True) -> None:
        """`whole` is false for a piece of a table, from which nothing is to be refused."""
        if not self._parts:
            return
        buyers, self._parts = as_cells(stacked(self._parts)), []
        nothing = encoded(pa.nulls(len(buyers["days"]), pa.string()))
        buyers = dict.fromkeys(_ROLES, nothing) | buyers
        guests = [identity.GUESTS, "0|-1", *(re.escape(str(id)) for id in self._options.guests)]
        is_guest = matches(buyers, "customer", "|".join(guests))
        buyers["customer"] = null_where(buyers["customer"], is_guest)
        has_id = ~is_missing(buyers, "customer")
        if self._names:
            self._join_names(pa.concat_arrays(self._names).unique())
        self._shared_among(buyers["customer"], buyers, only_report=True)

        emails = self.personal(buyers["email"], "email")
        shared = self._shared_among(null_where(emails, has_id), buyers)
        buyers["email"] = null_where(emails, is_among(emails, shared)) if shared else emails
        has_email = ~is_missing(buyers, "email")
        may_join = has_email.any() and not self._options.learned.columns.get("customer")
        if may_join and has_id.any() and whole and self._options.is_first_reading:
            _refuse_ids_of_one_order(buyers)
        if may_join and (has_id.any() or len(self._known)):
            self._join_guests(pa.table(buyers).filter(has_email))

        if not (named := has_id | has_email).all():
            phones = coalesce([self.personal(buyers[role], role, named) for role in PHONES])
            phones = null_where(phones, is_among(phones, self._shared_among(phones, buyers)))
            self._join_phones(
                drop_unused_values(phones).dictionary, [buyers[role].dictionary for role in PHONES]
            )
        if self._options.phone_region:
            self._options.learned.phone_region = self._options.phone_region

    def under_joined_ids(self, lists: list[pa.Table]) -> pa.Table:
        """Return lists of customers as CONTACTS that still reach the people who were joined."""
        contacts = stacked([CONTACTS.empty_table(), *lists])
        if not self.joined:
            return contacts
        # An account whose orders stay under its address is found through a contact with both.
        accounts = [{"person": id, "email": to} for id, to in self.joined.items() if "@" in to]
        respelled = {old: new for old, new in self.joined.items() if "@" not in old + new}
        people = [respelled.get(person, person) for person in contacts["person"].to_pylist()]
        contacts = with_column(contacts, "person", pa.array(people, pa.string()))
        return stacked([pa.Table.from_pylist(accounts, CONTACTS), contacts])

    @cached_property
    def _known(self) -> pa.Table:
        """The model's customers and their addresses."""
        source, nobody = self._options.known_customers, pa.array([], pa.string())
        return source() if source else pa.table({"customer": nobody, "email": nobody})

    def _shared_among(self, ids: pa.Array, buyers: Cells, only_report: bool = False) -> list[str]:
        """Return the ids that name no one person, and remember them. Report the likely ones."""
        only_report |= bool(self._options.learned.columns.get("customer"))
        shared = []
        for id, certain in shared_ids(ids, buyers).items():
            # Splitting a model's customer would leave their stored orders behind.
            if certain and not only_report and pc.index(self._known["customer"], id).as_py() < 0:
                shared.append(id)
            self.findings["shared" if id in shared else "possibly shared", id] = 0
        self._options.learned.shared_contacts += map(identity.contact_digest, shared)
        return shared

    def _join_names(self, names: pa.Array) -> None:
        """Give each name the model's spelling of it, or else the plainest in the files."""

        def oddness(name: str) -> tuple[bool, bool, int, str]:
            one_case = name.isupper() or name.islower()
            return one_case, not is_normalized("NFKC", name), len(name), name

        known, plainest = as_array(self._known["customer"]), sorted(names.to_pylist(), key=oddness)
        preferred = pa.concat_arrays([known, pa.array(plainest, pa.string())])
        new = names.filter(pc.invert(pc.is_in(names, known)))
        best = preferred.take(pc.index_in(name_keys(new), name_keys(preferred)))
        pairs = zip(new.to_pylist(), best.to_pylist(), strict=True)
        self.joined |= {name: other for name, other in pairs if name != other}

    def _join_guests(self, buyers: pa.Table) -> None:
        """Join an address and the account that has it, if neither has another."""
        held, has_id = self._known["customer"], buyers["customer"].is_valid()
        known = self._known.filter(pc.not_equal(held, self._known["email"]))
        if not len(accounts := stacked([buyers.select(known.column_names).filter(has_id), known])):
            return
        of_several_ids = _with_several(accounts["email"], accounts["customer"])
        in_doubt = of_several_ids | _with_several(buyers["email"], buyers["buyer_name"])
        changing = _with_several(accounts["customer"], accounts["email"])

        ids, emails = (as_array(accounts[name]) for name in ("customer", "email"))
        is_held = is_among(emails, as_array(held))
        guests = as_array(decoded(buyers["email"].filter(pc.invert(has_id))))
        # A guest of the model who opens an account keeps the id that the model knows them by.
        opened = is_held & ~is_among(ids, as_array(held))
        split = of_several_ids and of_several_ids.intersection(buyers["email"].to_pylist())
        for rows in (opened, is_among(emails, guests) & ~is_held):
            pairs = (decoded(column.filter(rows)).to_pylist() for column in (ids, emails))
            for id, email in zip(*pairs, strict=True):
                if email in in_doubt or id in changing:
                    split.add(email)
                else:
                    self.joined |= {id: email} if rows is opened else {email: id}
        self.findings.update({("split address", address): 0 for address in sorted(split)})

    def _join_phones(self, ids: pa.Array, written: list[pa.Array]) -> None:
        """Join the ids of one number. `written` has all the phones, to tell the region by."""
        if not len(ids):
            return
        held, learned = as_array(self._known["customer"]), self._options.learned
        held = held.filter(pc.match_substring_regex(held, r"^\+?\d{7,15}$"))
        region = self._options.phone_region or learned.phone_region
        region = region or usual_region(pa.concat_arrays([*written, held]))
        if self._options.is_first_reading:
            learned.phone_region = region
        joined, in_doubt = match_phones(set(ids.to_pylist()), set(held.to_pylist()), region)
        self.joined |= joined
        self.findings.update({("split phone", id): 0 for id in in_doubt})


def _email_ids(written: pa.Array) -> pa.Array:
    """Apply `email_id`. Most addresses need only lower case, and no call into Python."""
    lower = pc.ascii_lower(written)
    usual = pc.match_substring_regex(lower, r"^[a-z0-9._+-]+@[a-z0-9.-]+$")
    placeholder = pc.match_substring_regex(lower, f"^{identity.PLACEHOLDER_EMAIL}$")
    others = pc.or_(pc.invert(usual), placeholder)
    ids = elementwise(identity.email_id, pa.string())(written.filter(others))
    return pc.replace_with_mask(lower, others, ids)


def _with_several(keys: pa.Array, values: pa.Array, at_least: int = 2) -> set[str]:
    """Return the keys that stand beside several different values."""
    keys, values = as_array(keys), as_array(values)
    pairs = pa.table({"key": keys.indices, "value": values.indices}).drop_null()
    distinct = pairs.group_by(["key", "value"]).aggregate([])["key"]
    several = np.bincount(distinct, minlength=len(keys.dictionary)) >= at_least
    return set(keys.dictionary.filter(several).to_pylist())


def _refuse_ids_of_one_order(buyers: Cells) -> None:
    """Refuse a table in which the shop seems to give out a new customer id with each order."""
    ids = np.asarray(buyers["customer"].indices.fill_null(-1)) + 1
    days = np.bincount(ids, buyers["days"].to_numpy())[1:]
    if days.max() < 2 and _with_several(buyers["email"], buyers["customer"], at_least=3):
        raise DataError(
            "No customer id comes back for a second order, but e-mail addresses do, under new ids. "
            "Add --customer-column '' to tell customers apart by their address, or name the ids' "
            "column there to keep to them."
        )
