"""Find the addresses and phones that many buyers share, such as the shop's own."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ingest.formats.format import PHONES
from buyagain.ingest.parsing.cells import Cells, name_keys
from buyagain.output.frames import decoded

# More than a household has, or one person collects over the years.
MANY_PHONES = 5
MANY_NAMES = 8
# Enough to be pointed out and, under an address like a shop's, to be told apart.
SEVERAL = 3
_OFFICE_ADDRESS = r"(info|orders?|shop|store|sales|admin|support|contact|hello|pos)@"


def shared_ids(ids: pa.DictionaryArray, buyers: Cells) -> dict[str, bool]:
    """Return the ids that stand beside several people's phones or names, and if that is certain."""
    numbers = np.asarray(ids.indices.fill_null(-1)) + 1
    rows = np.flatnonzero((np.bincount(numbers)[numbers] >= SEVERAL) & (numbers > 0))
    if not len(rows):
        return {}
    own, billing, shipping = (decoded(buyers[role].take(rows)) for role in PHONES)
    evidence = {
        "phones": _last_digits(pc.coalesce(own, billing)),
        # A shipping phone may be that of whoever gets a gift, so it makes nothing certain.
        "any_phones": _last_digits(pc.coalesce(own, billing, shipping)),
        "names": name_keys(decoded(buyers["buyer_name"].take(rows))),
    }
    counts = pa.table({"id": decoded(ids.take(rows)), **evidence}).group_by("id")
    counts = counts.aggregate([(name, "count_distinct") for name in evidence])
    counts = counts.filter(pc.greater_equal(pc.max_element_wise(*counts.columns[1:]), SEVERAL))
    found = {}
    for id, phones, any_phones, names in sorted(zip(*counts.to_pydict().values(), strict=True)):
        many = SEVERAL if names and re.match(_OFFICE_ADDRESS, id) else MANY_PHONES
        certain = names >= MANY_NAMES or (phones >= many and not 0 < names < many)
        if certain or (min(any_phones, names) >= SEVERAL if names else any_phones >= MANY_PHONES):
            found[id] = certain
    return found


def _last_digits(phones: pa.Array) -> pa.Array:
    return pc.utf8_slice_codeunits(pc.replace_substring_regex(phones, r"\.0$|\D", ""), -7)
