"""The one rule by which two spellings of an id or an address count as the same."""

import re

import pyarrow as pa
import pyarrow.compute as pc

WRITTEN_PHONE = re.compile(r"[+(\d][\d ().-]+")


def lower_case(text: str) -> str:
    """Lower only the letters that map back: a Kelvin sign is not the k of someone's address."""
    if text.isascii():
        return text.lower()
    return "".join(char.lower() if char.lower().upper() == char else char for char in text)


def lower_cased(ids: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if pc.all(pc.string_is_ascii(ids), min_count=0).as_py():
        return pc.ascii_lower(ids)
    return pa.array([id and lower_case(id) for id in ids.to_pylist()], pa.string())
