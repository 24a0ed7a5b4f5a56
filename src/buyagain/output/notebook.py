"""Tables and sentences as HTML for a notebook, which supplies the colours and fonts."""

from collections.abc import Iterable, Sequence
from html import escape

from buyagain.output.terminal import TextTable

PADDING = "padding:.3em .7em"


def html_of(parts: Iterable[TextTable | str], text_columns: int = 1) -> str:
    """All text is escaped. A table's first `text_columns` stand to the left, and figures right."""
    blocks = (
        f'<p style="max-width:50em;{PADDING}">{escape(part)}</p>'
        if isinstance(part, str)
        else _table(part, text_columns)
        for part in parts
    )
    # These classes keep MathJax from taking the text between two dollar signs for a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def _table(table: TextTable, text_columns: int) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        sides = ("left" if place < text_columns else "right" for place in range(len(cells)))
        own = (
            f'<{tag} style="text-align:{side};{PADDING}">{escape(cell)}</{tag}>'
            for side, cell in zip(sides, cells, strict=True)
        )
        return f"<tr>{''.join(own)}</tr>"

    if not table.rows:
        return ""
    style = f"caption-side:top;text-align:left;font-weight:bold;{PADDING}"
    head = f"<thead>{row('th', table.header)}</thead>" if any(table.header) else ""
    body = "".join(row("td", cells) for cells in table.rows)
    return (
        f'<table style="margin:0 0 1em"><caption style="{style}">{escape(table.title)}</caption>'
        f"{head}<tbody>{body}</tbody></table>"
    )
