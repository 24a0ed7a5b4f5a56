"""Resolve the customer and product id of each row, and read the attributes of its customer."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.arrays import BoolArray
from buyagain.ingest import identity
from buyagain.ingest.cells import (
    Cells,
    as_text,
    coalesce,
    elementwise,
    is_missing,
    map_distinct,
    matches,
    null_where,
    parse_booleans,
    regex_replace,
    to_mask,
)
from buyagain.ingest.inference import IDS, TableProfile

# Among this many customers, no one person has this share of the lines.
MANY_CUSTOMERS = 100
SHARED_ID_SHARE = 0.1


def customer_ids(cells: Cells, profile: TableProfile) -> pa.Array:
    """Return each row's customer: the first of the format's identities that names one person."""
    found = []
    for role in profile.format.identity:
        if role not in cells:
            continue
        column = cells[role]
        if role == "customer":
            column = null_where(column, _guests(cells, profile))
        else:
            rule = identity.email_id if role == "email" else identity.phone_id
            column = map_distinct(column, elementwise(rule, pa.string()))
            if guests := [rule(str(guest)) for guest in profile.options.guests]:
                column = null_where(
                    column, to_mask(pc.is_in(column, pa.array(guests, pa.string())))
                )
        found.append(column)
    return coalesce(found)


def _guests(cells: Cells, profile: TableProfile) -> BoolArray:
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


def person_attributes(cells: Cells) -> Cells:
    attributes = {}
    if "email" in cells:
        attributes["email"] = map_distinct(
            cells["email"], elementwise(identity.email_id, pa.string())
        )
    if "consent" in cells:
        attributes["consent"] = parse_booleans(
            cells, "consent", yes="subscribed", no="(un|not.)subscribed"
        )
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
    """Turn 17850.0 back into 17850; in plain orders, only if the whole column is numbers."""
    roles = profile.numeric_ids if profile.format.verbatim else set(IDS)

    def restore(values: pa.Array) -> pa.Array:
        return regex_replace(values, r"^'(\d+)$|^(\d+)[.,]00?$", r"\1\2")

    return {role: map_distinct(cells[role], restore) for role in cells.keys() & roles}


def resolve_ids(cells: Cells, profile: TableProfile, renamed: Mapping[str, str]) -> Cells:
    """Return each row's ids. A blank SKU is the one that its name has elsewhere, or the name."""
    products = [cells["product"]] if "product" in cells else []
    if "name" in cells and is_missing(cells, "product").any():
        names = cells["name"]
        if profile.shared.name_sku_pairs:
            skus = profile.shared.skus()
            known = skus["product_min"].take(pc.index_in(names.dictionary, skus["name"]))
            products.append(as_text(known.take(names.indices)))
        products.append(names)
    cells = cells | {"product": coalesce(products)}
    found = {"product": cells["product"]} | restore_integer_ids(cells, profile)
    if renamed:
        current = elementwise(lambda sku: renamed.get(sku, sku), pa.string())
        found["product"] = map_distinct(found["product"], current)
    return found | {"customer": customer_ids(cells | found, profile)}
