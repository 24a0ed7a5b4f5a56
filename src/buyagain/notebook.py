"""Tables and sentences as HTML for a notebook, which supplies the colours and fonts."""

from collections.abc import Iterable, Sequence
from html import escape

from buyagain.terminal import TextTable


def html_of(parts: Iterable[TextTable | str], *, figures: bool = True) -> str:
    """All text is escaped. With `figures`, every column but the first is set to the right."""
    blocks = (
        f'<p style="max-width:50em">{escape(part)}</p>'
        if isinstance(part, str)
        else _table(part, figures)
        for part in parts
    )
    # These classes keep MathJax from taking the text between two dollar signs for a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def _table(table: TextTable, figures: bool) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        sides = ["left", *["right" if figures else "left"] * (len(cells) - 1)]
        own = (
            f'<{tag} style="text-align:{side};padding:.3em .7em">{escape(cell)}</{tag}>'
            for side, cell in zip(sides, cells, strict=True)
        )
        return f"<tr>{''.join(own)}</tr>"

    style = "caption-side:top;text-align:left;font-weight:bold;padding:.3em .7em"
    head = f"<thead>{row('th', table.header)}</thead>" if any(table.header) else ""
    body = "".join(row("td", cells) for cells in table.rows)
    return (
        f'<table style="margin-left:0"><caption style="{style}">{escape(table.title)}</caption>'
        f"{head}<tbody>{body}</tbody></table>"
    )
