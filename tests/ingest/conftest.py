import pytest

from buyagain.ingest import read_orders
from buyagain.ingest.sources import delimited, json_lines, table
from buyagain.ledger.people import merge_people
from buyagain.ledger.records import PEOPLE


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def write(content, name="orders.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def bought():
    """Read (customer, product, date, quantity) rows, checking that every line is counted."""

    def bought(*sources, **options):
        orders = read_orders(*sources, **options)
        bought.orders, bought.report = orders, orders.report
        for source in orders.report.sources:
            assert source.lines == source.kept + source.returns + source.dropped.total()
        return [
            (row["customer"], row["product"], str(row["date"]), row["quantity"])
            for row in orders.purchases("arrow").to_pylist()
        ]

    return bought


@pytest.fixture
def small_chunks(monkeypatch):
    """Cut even a short file into many chunks."""
    monkeypatch.setattr(table, "CHUNK_ROWS", 3)
    monkeypatch.setattr(json_lines, "ROWS", 2)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 256)


def people_of(orders):
    return merge_people(PEOPLE.empty_table(), orders.people)
