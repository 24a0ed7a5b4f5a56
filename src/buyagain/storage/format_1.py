"""Read format 1, whose parts were named after release 1.0's classes and fields."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ledger.records import CONTACTS, Kind, kinds_of, stacked
from buyagain.ledger.scratch import TableLoader
from buyagain.ledger.shard import Shard


class Renaming(NamedTuple):
    part: str
    keys: dict[str, str | None] = {}  # noqa: RUF012  (None: no longer stored)
    # What 1.0 kept in its code.
    constants: dict[str, object] = {}  # noqa: RUF012


PARTS = {
    "BoughtTogether": Renaming("bought_together"),
    "Company": Renaming("item_models", {"taste": "als", "together": "cooccurrence"}),
    "Cooccurrence": Renaming(
        "cooccurrence", {"together": "shared_baskets"}, {"min_skips_itself": False}
    ),
    "Factors": Renaming("als_factors"),
    "Forest": Renaming(
        "forest", dict.fromkeys(["importances", "columns", "edges", "splits", "leaf_values"])
    ),
    "Inputs": Renaming("feature_scaler", {"marked": "missing_indicators"}, {"clip_limit": 5.0}),
    "Neighbours": Renaming("item_neighbours", {"similar": "similarities"}),
    "Network": Renaming("network"),
    "ProductMap": Renaming("product_map"),
    "ProductSubset": Renaming("product_subset"),
    "Settings": Renaming("settings"),
    "SparseRows": Renaming("sparse_rows"),
    "Taste": Renaming("svd_embedding", constants={"broad_axes": 8}),
    "Timing": Renaming(
        "unlearned_timing", dict.fromkeys(["history_days", "rhythms", "correction", "forest"])
    ),
}
MODEL_KEYS: dict[str, str | None] = {
    "company": "item_models",
    "inputs": "scaler",
    "nearest": "item_neighbours",
    "taste": "embedding",
}
SUM_COLUMNS = [
    *("buyers", "purchases", "purchases_in_28_days", "next_visit_repeats", "visits_held"),
    *(f"sales_{days}_days" for days in (0.5, 2, 7, 21, 90)),
    *(f"{name}_{days}_days" for name in ("repeats", "chances") for days in (2, 7, 45)),
    *("repeaters", "interval", "log_interval", "log_interval_squared", "rate", "log_rate"),
    *("log_quantity", "priced", "log_price"),
    *(f"{name}_{days}_days" for name in ("priced", "log_price") for days in (0.5, 2, 7)),
    "unused",
]


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """Return the manifest as format 2 has it. The files that it names are read as they are."""
    models = {
        mode: {"model": own["name"], "fields": _fields(own["model"], MODEL_KEYS)}
        for mode, own in manifest["models"].items()
    }
    return manifest | {
        "event_watermark": manifest["folded"],
        "sum_columns": SUM_COLUMNS,
        "models": models,
        **{name: _part(manifest[name]) for name in ("settings", "timing", "together")},
    }


def contacts(shards: Iterable[TableLoader]) -> pa.Table:
    """Recover the choices from lists of customers, which 1.0 dated after their last order."""
    parts = [CONTACTS.empty_table()]
    for shard in (Shard.from_table(table(), copy=False) for table in shards):
        if shard.people["consent"].null_count < len(shard.people):
            lines = shard.lines
            last = (
                lines.filter(kinds_of(lines) != Kind.RETURN)
                .group_by("customer")
                .aggregate([("date", "max")])
            )
            last = last.take(pc.index_in(shard.customers, last["customer"].cast(pa.string())))
            listed = shard.people.filter(pc.greater(shard.people["as_of"], last["date_max"]))
            own = listed.select(["customer", "email", "consent", "as_of"])
            at = own["as_of"].cast(CONTACTS.field("at").type)
            parts.append(
                own.rename_columns(["person", "email", "subscribed", "day"]).append_column("at", at)
            )
    return stacked(parts)


def _part(stored: Any) -> Any:
    if not isinstance(stored, dict) or "record" not in stored:
        return stored
    part, keys, constants = PARTS[stored["record"]]
    return {"part": part, "fields": _fields(stored, keys) | constants}


def _fields(stored: dict[str, Any], keys: dict[str, str | None]) -> dict[str, Any]:
    renamed = {keys.get(name, name): value for name, value in stored["fields"].items()}
    return {key: _part(value) for key, value in renamed.items() if key}
