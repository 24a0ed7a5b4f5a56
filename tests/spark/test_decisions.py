"""What a reading decides from all the orders is decided alike on Spark, or refused."""

from dataclasses import replace

import pyarrow as pa
import pytest

import buyagain
from buyagain.errors import UsageError
from buyagain.ingest.options import Options
from buyagain.ingest.sources.table import in_memory

pieces = pytest.importorskip("buyagain.spark.pieces")

ASKED = {"model": "frequency", "due": False}
EXPORT = """\
Name,Phone,Created at,Lineitem quantity,Lineitem name,Lineitem sku,Lineitem requires shipping
#1,020 7946 0018,2025-01-06,1,chai latte,,true
#1,020 7946 0018,2025-01-06,1,Checkout+,C,false
#2,+44 20 7946 0018,2025-01-09,1,Chai Latte,,true
"""


def test_one_export_is_read_and_remembered_as_locally(spark, tmp_path):
    (path := tmp_path / "orders.csv").write_text(EXPORT)
    local = buyagain.fit(path, **ASKED)
    buyagain.spark.fit(path, out=tmp_path / "model", session=spark, **ASKED)
    ours = buyagain.load(tmp_path / "model")

    assert ours.contents.reading == {"learned": {"add_ons": ["C"], "phone_region": "GB"}}
    assert ours.recommend().equals(local.recommend())
    assert ours.recommend()["product"].to_pylist() == ["Chai Latte"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("17", "a@x.org", "p1"), (None, "a@x.org", "p2")], "joined by address"),
        ([("17", None, "Chai Latte"), ("18", None, "chai latte")], "differ only in case"),
        ([("17", None, "1x Tea; 2x Mug"), ("18", None, "2x Tea")], "whole baskets"),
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
