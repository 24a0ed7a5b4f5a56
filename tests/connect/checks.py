"""What a model holds, in the terms of the shop's own records."""

from pathlib import Path

import buyagain
from buyagain.ledger import netting
from buyagain.reminders import LeftOut, Policy
from buyagain.reminders.audience import audience_of


def as_dict(tables):
    rows = (row for table in tables for row in table.to_pylist())
    return {(row["customer"], row["product"], row["date"]): row["quantity"] for row in rows}


def held(folder="model"):
    return as_dict(
        netting.purchases(shard.lines) for shard in buyagain.load(folder).ledger.shards()
    )


def consents(model):
    """Return "yes", "no" or "unsubscribed" for each customer."""
    audience = audience_of(model, model.lookup, Policy())
    words = {None: "yes", LeftOut.NO_CONSENT: "no", LeftOut.UNSUBSCRIBED: "unsubscribed"}
    everyone = audience.people["customer"].to_pylist()
    return {one.customer: words[one.exclusion] for one in audience.of(everyone)}


def files_with(text, folder="."):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return [file for file in files if text.encode() in file.read_bytes()]
