"""What a notebook shows of a fitted model. It names no customer."""

from pathlib import Path

from buyagain.days import to_date
from buyagain.output.terminal import TextTable
from buyagain.statistics.products import best_first
from buyagain.statistics.sums import BUYERS, PURCHASES, REPEATERS
from buyagain.storage.version import Contents

PRODUCTS_SHOWN = 5


def overview(contents: Contents, folder: Path | None) -> TextTable:
    statistics = contents.statistics
    rows = [
        ["Orders", f"{contents.ledger.line_count:,} lines, through {to_date(statistics.day - 1)}"],
        ["Customers", f"{statistics.shop_total(BUYERS):,.0f}"],
        ["Products", f"{(statistics.column(BUYERS) > 0).sum():,} sold, of {len(statistics):,}"],
    ]
    for mode, model in contents.models.items():
        why = contents.choices.get(mode)
        rows.append([f"Mode {mode}", f"auto {why}" if why else model.name])
    rows.append(["Due dates", "not fitted" if contents.timing is None else "fitted"])
    rows.append(["Folder", str(folder or "not saved")])
    return TextTable("Recommender", ["", ""], rows)


def most_reordered(contents: Contents) -> TextTable:
    statistics, catalogue = contents.statistics, contents.statistics.catalogue
    counts = [statistics.column(column) for column in (BUYERS, REPEATERS, PURCHASES)]
    rows = [
        [
            catalogue.ids[product].as_py(),
            catalogue.table["name"][product].as_py() or "",
            *(f"{column[product]:,.0f}" for column in counts),
        ]
        for product in best_first(statistics.column(REPEATERS), PRODUCTS_SHOWN).tolist()
    ]
    header = ["product", "name", "buyers", "repeat buyers", "purchases"]
    return TextTable("Products with the most repeat buyers", header, rows)
