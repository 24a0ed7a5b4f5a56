"""Pieces that would read differently together are refused. This needs no cluster."""

from dataclasses import replace

import pyarrow as pa
import pytest

from buyagain.errors import UsageError
from buyagain.ingest.options import Options
from buyagain.ingest.sources.table import in_memory

pieces = pytest.importorskip("buyagain.spark.pieces")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("17", "a@x.org", "p1"), (None, "a@x.org", "p2")], "lack a customer id"),
        ([("17", None, "Chai Latte"), ("18", None, "chai latte")], "ids written alike"),
        ([("17", None, "1x Tea; 2x Mug"), ("18", None, "2x Tea")], "the id of one product"),
    ],
)
def test_partitions_that_depend_on_each_other_are_refused(monkeypatch, rows, message):
    monkeypatch.setattr(pieces, "keep_to_task_cores", lambda: None)
    summaries = []
    for row in rows:
        cells = dict(zip(["customer", "email", "product"], row, strict=True), date="2025-01-06")
        table = replace(
            in_memory(pieces.FRAME, pa.Table.from_pylist([cells])), piece_of=pieces.FRAME
        )
        *_, (_, summary) = pieces._parts((0, 0), table, Options(), {})
        summaries.append(summary)

    pieces.combine(summaries[:1], Options())
    with pytest.raises(UsageError, match=message):
        pieces.combine(summaries, Options())
