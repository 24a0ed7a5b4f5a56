"""Print a benchmark's table and, on request, put it in the docs."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def arguments(description: str | None, *, data: bool = True) -> argparse.ArgumentParser:
    """Return the parser that every benchmark starts from."""
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument("data", type=Path, help="the folder that holds the public data sets")
    parser.add_argument("--write", action="store_true", help="replace this table in the docs")
    return parser


def publish(
    name: str, header: Sequence[str], rows: Sequence[Sequence[object]], write: bool
) -> None:
    """Print a Markdown table; with `write`, also set it between the docs' marks for `name`."""
    lines = [header, ["---"] * len(header), *rows]
    table = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
    print(f"\n{table}\n", flush=True)
    if not write:
        return
    start, end = f"<!-- table: {name} -->", "<!-- end -->"
    marked = re.compile(f"{re.escape(start)}.*?{re.escape(end)}", re.DOTALL)
    pages = [page for page in DOCS.glob("*.md") if marked.search(page.read_text())]
    if not pages:
        raise SystemExit(f"No page in {DOCS} has the marks {start} and {end}.")
    for page in pages:
        page.write_text(marked.sub(lambda _: f"{start}\n{table}\n{end}", page.read_text()))
