"""Telling the shop which products are off sale, and which seem to have been renamed."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from buyagain.output.files import write_table
from buyagain.progress import log
from buyagain.statistics import availability
from buyagain.statistics.training_data import TrainingData
from buyagain.storage.version import Contents

SUGGESTED_MAP = "suggested-sku-map.csv"
SUCCESSORS = pa.schema(dict.fromkeys(["old", "new", "name"], pa.string()))
NAMED = 5


def note_off_sale(contents: Contents) -> None:
    """Name the products that are left out on buyagain's own judgement."""
    found, ids = availability.off_sale(contents.statistics), contents.statistics.catalogue.ids
    reasons = {
        "the catalogue lacks them": found.unlisted,
        "their sales have stopped": found.stopped & ~found.unlisted & ~found.unavailable,
    }
    for why, marked in reasons.items():
        if count := int(marked.sum()):
            named = ", ".join(ids.filter(marked)[:NAMED].to_pylist())
            named += " and more" if count > NAMED else ""
            log.info("%s product(s) count as off sale, as %s: %s.", f"{count:,}", why, named)


def successor_table(contents: Contents) -> pa.Table:
    """Return rows of SUCCESSORS: the same name, and one began to sell as the other stopped."""
    statistics, found = contents.statistics, {}
    catalogue = statistics.catalogue
    if candidates := availability.namesakes(statistics):
        data = TrainingData(contents.ledger, catalogue, statistics.day, statistics.settings)
        found = availability.successors(candidates, data.sample, len(catalogue))
    old, new = (np.array(list(numbers), np.int64) for numbers in (found, found.values()))
    columns = [catalogue.ids.take(old), catalogue.ids.take(new), catalogue.table["name"].take(old)]
    return pa.table(columns, schema=SUCCESSORS)


def suggest_sku_map(contents: Contents, folder: Path) -> None:
    """Write the likely successors into the model's folder, for the user to accept."""
    table, path = successor_table(contents), folder / SUGGESTED_MAP
    if not len(table):
        path.unlink(missing_ok=True)
        return
    write_table(table, SUCCESSORS, path)
    old, new, name = table.slice(0, 1).to_pylist()[0].values()
    log.warning(
        "%s product(s) seem to have a new SKU, such as %s (%s, now %s). To keep their buyers' "
        "histories, check the list and then run: buyagain update %s --sku-map %s",
        f"{len(table):,}", name, old, new, folder, path,
    )  # fmt: skip
