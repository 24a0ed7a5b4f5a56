"""Who bought what: the ids of customers and products, and what is said about the customer."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.arrays import BoolArray
from buyagain.ingest import identity
from buyagain.ingest.cells import (
    Cells,
    blank,
    each,
    first_given,
    flags,
    mask,
    matches,
    replaced,
    rewritten,
    text,
    without,
)
from buyagain.ingest.inference import IDS, TableProfile

# Among this many customers, no one person has this share of the lines.
MANY_CUSTOMERS = 100
CROWD_SHARE = 0.1


def customers(cells: Cells, profile: TableProfile) -> pa.Array:
    """Return each row's customer: the first of the format's identities that names one person."""
    found = []
    for role in profile.format.identity:
        if role not in cells:
            continue
        column = cells[role]
        if role == "customer":
            column = without(column, _guests(cells, profile))
        else:
            rule = identity.email_id if role == "email" else identity.phone_id
            column = rewritten(column, each(rule, pa.string()))
            if guests := [rule(str(guest)) for guest in profile.options.guests]:
                column = without(column, mask(pc.is_in(column, pa.array(guests, pa.string()))))
        found.append(column)
    return first_given(found)


def _guests(cells: Cells, profile: TableProfile) -> BoolArray:
    """Mark the rows whose customer id stands for anyone who gave none."""
    named = [re.escape(str(guest)) for guest in profile.options.guests]
    distinct = len(cells["customer"].dictionary)
    if not profile.format.verbatim:
        return matches(cells, "customer", "|".join([*named, identity.GUESTS, "0|-1|nan|none|null"]))
    # A plain id may be anything, so it takes more than its spelling to make it a guest's.
    usual = [identity.GUESTS] if distinct > 1 else []
    guests = matches(cells, "customer", "|".join(named + usual))
    zero = matches(cells, "customer", "0|-1")
    if zero.any():
        addresses = len(cells["email"].filter(zero).drop_null().unique()) if "email" in cells else 0
        crowd = distinct > MANY_CUSTOMERS and zero.mean() > CROWD_SHARE
        guests |= zero & (addresses > 1 or crowd)
    return guests


def personal_facts(cells: Cells) -> Cells:
    facts = {}
    if "email" in cells:
        facts["email"] = rewritten(cells["email"], each(identity.email_id, pa.string()))
    if "consent" in cells:
        facts["consent"] = flags(cells, "consent", yes="subscribed", no="(un|not.)subscribed")
    if "age" in cells:
        human = pc.and_(pc.greater(cells["age"], 0), pc.less(cells["age"], 120))
        facts["age"] = pc.if_else(human, cells["age"], None).cast(pa.float32())
    if "gender" in cells:
        female = matches(cells, "gender", "f|w|female|wom[ae]n")
        known = female | matches(cells, "gender", "m|male|m[ae]n")
        genders = pa.array(female.astype(np.int32), mask=~known)
        facts["gender"] = pa.DictionaryArray.from_arrays(genders, ["M", "F"])
    return facts


def whole_ids(cells: Cells, profile: TableProfile) -> Cells:
    """Turn 17850.0 back into 17850; in plain orders, only if the whole column is numbers."""
    roles = profile.numeric_ids if profile.format.verbatim else set(IDS)

    def restore(values: pa.Array) -> pa.Array:
        return replaced(values, r"^'(\d+)$|^(\d+)[.,]00?$", r"\1\2")

    return {role: rewritten(cells[role], restore) for role in cells.keys() & roles}


def resolve_ids(cells: Cells, profile: TableProfile, renamed: Mapping[str, str]) -> Cells:
    """Return each row's ids. A blank SKU is the one that its name has elsewhere, or the name."""
    products = [cells["product"]] if "product" in cells else []
    if "name" in cells and blank(cells, "product").any():
        names = cells["name"]
        if profile.shared.named:
            skus = profile.shared.skus()
            known = skus["product_min"].take(pc.index_in(names.dictionary, skus["name"]))
            products.append(text(known.take(names.indices)))
        products.append(names)
    cells = cells | {"product": first_given(products)}
    found = {"product": cells["product"]} | whole_ids(cells, profile)
    if renamed:
        current = each(lambda sku: renamed.get(sku, sku), pa.string())
        found["product"] = rewritten(found["product"], current)
    return found | {"customer": customers(cells | found, profile)}
