"""Read a list of people who must not be written to."""

import csv
import re
from pathlib import Path

from buyagain.errors import DataError
from buyagain.ingest.customers.identity import phone_id
from buyagain.ingest.sources.encoding import encoding_of
from buyagain.ingest.sources.table import normalize_name
from buyagain.ledger.spelling import WRITTEN_PHONE

ADDRESS = re.compile(r"""[^\s,;|<>"@]+@[^\s,;|<>"@']+""")
ID_COLUMNS = ("customer", "customerid", "externalid", "id")


def read_suppression_list(path: str | Path) -> set[str]:
    """Return every e-mail address in a text or CSV file, and the ids in its customer column.

    Without such a column, the first holds the ids. No row is skipped, not even a header, since
    missing someone here is worse than matching nobody.
    """
    if (encoding := encoding_of(Path(path))) is None:
        raise DataError(
            f"The suppression list {path} is not text. Save it as CSV, or as one id or e-mail "
            "address a line."
        )
    lines = Path(path).read_text(encoding, errors="replace").splitlines()
    # Line by line, so that a stray quote cannot swallow the people after it.
    separator = max(",;\t", key=(lines or [""])[0].count)
    try:
        rows = [next(csv.reader([line], delimiter=separator), []) for line in lines]
    except csv.Error as error:
        raise DataError(f"Cannot read the suppression list {path}: {error}.") from None
    header = [normalize_name(name) for name in rows[0]] if rows else []
    column = next((header.index(name) for name in ID_COLUMNS if name in header), 0)
    found = {row[column].strip() for row in rows if len(row) > column}
    found.update(address for line in lines if "@" in line for address in ADDRESS.findall(line))
    phones = (phone_id(text) for text in list(found) if WRITTEN_PHONE.fullmatch(text.lstrip("'")))
    found.update(filter(None, phones))
    # A spreadsheet's guard against formulas is no part of the id.
    return (found | {text.removeprefix("'") for text in found}) - {""}
