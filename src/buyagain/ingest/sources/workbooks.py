"""Excel and OpenDocument workbooks: each sheet is a table."""

import re
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa

from buyagain.errors import DataError
from buyagain.ingest.sources.table import HEADER_ROWS, RawTable, find_header, in_memory

MAX_CELLS = 100_000_000


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return bool({"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()))


def check_extent(archive: zipfile.ZipFile, label: str) -> None:
    """Refuse a sheet with a stray cell far from the rest: every cell between would be loaded."""
    for name in archive.namelist():
        if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            continue
        with archive.open(name) as sheet:
            corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
        if corner:
            width = sum(26**at * (letter - 64) for at, letter in enumerate(corner[1][::-1]))
            if width * int(corner[2]) > MAX_CELLS:
                raise DataError(
                    f"A sheet of {label} reaches cell {(corner[1] + corner[2]).decode()}, past "
                    f"the limit of {MAX_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )


def open_workbook(path: Path, label: str, known: Collection[str]) -> Iterator[RawTable]:
    import fastexcel

    try:
        workbook = fastexcel.read_excel(path.read_bytes())
        for name in workbook.sheet_names:
            sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            cells = pa.table(sheet) if sheet.width and sheet.height else pa.table({})
            top = [list(row.values()) for row in cells.slice(0, HEADER_ROWS).to_pylist()]
            score, position = find_header(top, known)
            names = [(cell or "").strip() for cell in top[position]] if score else []
            body = cells.slice(position + 1).rename_columns(names) if score else pa.table({})
            table = in_memory(f"{label}, sheet {name!r}", body, first_row=position + 2)
            table.optional = True
            yield table
    except fastexcel.FastExcelError as error:
        raise DataError(
            f"{label} cannot be opened as a workbook ({str(error).splitlines()[0]}). "
            "If it has a password or is damaged, save it again without one, or as CSV."
        ) from None
