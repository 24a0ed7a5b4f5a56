"""Resolve the customer and product id of each row, and read the attributes of its customer."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ingest.customers import consent, identity
from buyagain.ingest.inference import TableProfile
from buyagain.ingest.parsing.cells import (
    Cells,
    as_text,
    coalesce,
    drop_unused_values,
    integer_ids,
    is_missing,
    map_distinct,
    matches,
    null_where,
    to_mask,
)
from buyagain.numeric.arrays import BoolArray
from buyagain.output.frames import decoded

# Among this many customers, no one person has this share of the lines.
MANY_CUSTOMERS = 100
SHARED_ID_SHARE = 0.1


def customer_ids(cells: Cells, profile: TableProfile) -> pa.Array:
    """Return each row's customer: the first of the format's identities that names one person."""
    found: list[pa.Array] = []
    for role in profile.format.identity:
        if role not in cells:
            continue
        column = cells[role]
        if role == "customer":
            column = null_where(column, is_guest(cells, profile))
        else:
            named = to_mask(coalesce(found).is_valid()) if found else None
            column = profile.shared.customers.personal(column, role, unless=named)
        found.append(column)
    return _replaced_ids(coalesce(found), profile.shared.customers.joined)


def is_guest(cells: Cells, profile: TableProfile) -> BoolArray:
    """Mark the rows whose customer id stands for anyone who gave none."""
    named = [re.escape(str(guest)) for guest in profile.options.guests]
    distinct = len(cells["customer"].dictionary)
    if not profile.format.verbatim:
        return matches(cells, "customer", "|".join([*named, identity.GUESTS, "0|-1|nan|none|null"]))
    # A plain id may be anything, so it takes more than its text to make it a guest id.
    usual = [identity.GUESTS] if distinct > 1 else []
    guests = matches(cells, "customer", "|".join(named + usual))
    zero = matches(cells, "customer", "0|-1")
    if zero.any():
        addresses = len(cells["email"].filter(zero).drop_null().unique()) if "email" in cells else 0
        shared = distinct > MANY_CUSTOMERS and zero.mean() > SHARED_ID_SHARE
        guests |= zero & (addresses > 1 or shared)
    return guests


def person_attributes(cells: Cells, profile: TableProfile) -> Cells:
    attributes = {}
    if "email" in cells:
        attributes["email"] = profile.shared.customers.personal(cells["email"], "email")
    if "consent" in cells:
        attributes["consent"] = consent.answers(cells, "consent")
    if "refusal" in cells:
        ticks = attributes.get("consent", pa.nulls(len(cells["row"]), pa.bool_()))
        attributes["consent"] = pc.if_else(consent.is_marked(cells, "refusal"), False, ticks)
    if "age" in cells:
        human = pc.and_(pc.greater(cells["age"], 0), pc.less(cells["age"], 120))
        attributes["age"] = pc.if_else(human, cells["age"], None).cast(pa.float32())
    if "gender" in cells:
        female = matches(cells, "gender", "f|w|female|wom[ae]n")
        known = female | matches(cells, "gender", "m|male|m[ae]n")
        genders = pa.array(female.astype(np.int32), mask=~known)
        attributes["gender"] = pa.DictionaryArray.from_arrays(genders, ["M", "F"])
    return attributes


def restore_integer_ids(cells: Cells, profile: TableProfile) -> Cells:
    roles = cells.keys() & profile.restored_ids
    return {role: map_distinct(cells[role], integer_ids) for role in roles}


def resolve_ids(cells: Cells, profile: TableProfile, renamed: Mapping[str, str]) -> Cells:
    """Return each row's ids, under their current names."""
    cells = cells | {"product": _product_ids(cells, profile)}
    found = {"product": cells["product"]} | restore_integer_ids(cells, profile)
    found["product"] = _replaced_ids(found["product"], renamed)
    return found | {"customer": customer_ids(cells | found, profile)}


def _product_ids(cells: Cells, profile: TableProfile) -> pa.Array:
    """Return each row's SKU, or else the id that its listing or its name stands for."""
    lookup, ids = profile.shared.names, [cells["product"]] if "product" in cells else []
    if (words := profile.names_as_ids(cells)).any():
        names = drop_unused_values(null_where(cells["product"], ~words))
        ids.insert(0, map_distinct(names, lookup.respelled))
    if "name" in cells and (no_sku := is_missing(cells, "product")).any():
        names = drop_unused_values(null_where(cells["name"], ~no_sku))
        if "listing" in cells:
            listed = lookup.ids_of_listings(
                decoded(cells["listing"]), decoded(cells.get("title", names))
            )
            ids.append(as_text(listed))
        ids.append(map_distinct(names, lookup.ids_of_names))
    return coalesce(ids)


def _replaced_ids(ids: pa.Array, replacements: Mapping[str, str]) -> pa.Array:
    if not replacements:
        return ids
    old, new = (pa.array(list(side), pa.string()) for side in (replacements, replacements.values()))
    return map_distinct(ids, lambda values: pc.coalesce(new.take(pc.index_in(values, old)), values))
