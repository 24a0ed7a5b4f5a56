"""Tell which phone ids are one number, written with and without its country code."""

from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ingest.customers import identity

# The share of the numbers with a country code that makes it the shop's own.
REGION_SHARE = 0.8
_SAMPLE = 200


def usual_region(phones: pa.Array) -> str | None:
    """Return the region of nearly all the numbers that have a country code, if there is one."""
    chosen = phones.filter(pc.match_substring_regex(phones, r"^\W*(\+|00)[1-9]"))
    # Where a spreadsheet has dropped every plus, the long numbers that are valid with one count.
    if unmarked := not len(chosen):
        chosen = phones.filter(pc.match_substring_regex(phones, r"^[1-9]\d{10}"))
    sample = chosen.sort()[:: len(chosen) // _SAMPLE + 1].to_pylist()
    ids = [f"+{id.lstrip('+')}" for id in map(identity.phone_id, sample) if id]
    regions = Counter(identity.phone_region(id, only_valid=unmarked) for id in ids)
    for region, count in regions.most_common(1):
        if count >= REGION_SHARE * regions.total():
            return region
    return None


def match_phones(
    ids: set[str], known: set[str], region: str | None
) -> tuple[dict[str, str], list[str]]:
    """Return the ids to replace, and those that may be a longer one's but cannot be shown to be.

    A number keeps the spelling that is `known` to a model, or else takes its country code.
    """
    by_ending, joined, in_doubt = defaultdict(list), {}, []
    for id in sorted(ids | known):
        by_ending[id[-7:]].append(id)
    for similar in by_ending.values():
        if len(similar) == 1 or ids.isdisjoint(similar):
            continue
        full = {id: identity.phone_spellings(id, region)[0] for id in similar}
        for id in sorted(ids.intersection(similar) - known):
            same = [other for other in similar if full[other] == full[id]]
            best = min(same, key=lambda other: (other not in known, other != full[id]))
            if best != id:
                joined[id] = best
            elif any(full[one] != full[id] and one.endswith(id.lstrip("0")) for one in similar):
                in_doubt.append(id)
    return joined, in_doubt
