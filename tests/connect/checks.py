"""What a model holds, in the terms of the shop's own records."""

from pathlib import Path

import buyagain
from buyagain.ledger import netting
from buyagain.ledger.people import consent_of


def as_dict(tables):
    rows = (row for table in tables for row in table.to_pylist())
    return {(row["customer"], row["product"], row["date"]): row["quantity"] for row in rows}


def held(folder="model"):
    return as_dict(
        netting.purchases(shard.lines) for shard in buyagain.load(folder).ledger.shards()
    )


def consents(model):
    """Return "yes", "no" or "unsubscribed" for each customer."""
    people = model.ledger.shard(0).people
    choices = consent_of(people, model.ledger.contacts).to_pylist()
    words = [
        "unsubscribed" if c["unsubscribed"] else "yes" if c["consent"] else "no" for c in choices
    ]
    return dict(zip(people["customer"].to_pylist(), words, strict=True))


def files_with(text, folder="."):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return [file for file in files if text.encode() in file.read_bytes()]
