"""The further columns of a customer list that were named as features. They are kept as text."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from buyagain.ledger.spelling import lower_case, lower_cased
from buyagain.output.frames import as_array

# Before such a column's name in contacts and in shards, so that it can clash with no other.
PREFIX = "attribute "
# By column, each customer's text or None.
Attributes: TypeAlias = Mapping[str, NDArray[np.object_]]


def attribute_columns(table: pa.Table) -> list[str]:
    return [name for name in table.schema.names if name.startswith(PREFIX)]


def only_attributes(contacts: pa.Table, names: Iterable[str]) -> pa.Table:
    """Drop the columns that are features no longer."""
    wanted = {PREFIX + name for name in names}
    return contacts.drop_columns([c for c in attribute_columns(contacts) if c not in wanted])


def with_attributes(people: pa.Table, *lists: pa.Table) -> pa.Table:
    """Add each person's values, found by id or else by address. An earlier list's value wins."""
    found: dict[str, list[pa.ChunkedArray]] = {}
    for contacts in filter(attribute_columns, lists):
        for key in people["customer"], lower_cased(people["customer"]), people["email"]:
            for known_as in ("person", "email"):
                places = pc.index_in(key, as_array(contacts[known_as]), skip_nulls=True)
                for name in attribute_columns(contacts):
                    found.setdefault(name, []).append(contacts[name].take(places))
    for name, choices in found.items():
        people = people.append_column(name, pc.coalesce(*choices))
    return people


def attributes_of(people: pa.Table) -> Attributes:
    """Return the columns as arrays, in which equal values are one object."""
    found = {}
    for name in attribute_columns(people):
        column = as_array(people[name]).dictionary_encode()
        values = np.array([*column.dictionary.to_pylist(), None], object)
        found[name.removeprefix(PREFIX)] = values[column.indices.fill_null(-1).to_numpy()]
    return found


def listed_attributes(customer: str, contacts: pa.Table) -> Attributes:
    """Return the values of one person, who need not have ordered."""
    if not attribute_columns(contacts):
        return {}
    keys = pa.array([customer, lower_case(customer)])
    own = contacts.filter(pc.field("person").isin(keys) | pc.field("email").isin(keys))
    person = pa.table({"customer": keys[:1], "email": pa.nulls(1, pa.string())})
    return attributes_of(with_attributes(person, own))
