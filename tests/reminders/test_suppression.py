from datetime import date

import pyarrow as pa
import pytest

from buyagain.errors import DataError
from buyagain.ledger.records import CONTACTS, PEOPLE
from buyagain.messages.recipients import Audience
from buyagain.reminders import LeftOut, Policy, read_suppression_list
from buyagain.storage.safeguards import Refusals


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "00417\r\n\r\nzoë@example.com\r\n",
        'Name,Orders,Customer ID,Email Address\n"Lee, A",7,00417,\n"Zoë,7,,zoë@example.com\n',
        "orders;customer;mail\n7;'00417;Zoë <zoë@example.com>",
    ],
)
def test_ids_and_addresses_are_found(tmp_path, text, encoding):
    (tmp_path / "list.csv").write_text(text, encoding)
    found = read_suppression_list(tmp_path / "list.csv")

    assert {"00417", "zoë@example.com"} <= found
    assert not {"7", ""} & found


@pytest.mark.parametrize("written", ["020 7946 0018", "'+44 20 7946 0018"])
def test_a_phone_is_suppressed_however_it_is_written(tmp_path, written):
    (tmp_path / "list.txt").write_text(written)
    policy = Policy(suppress=read_suppression_list(tmp_path / "list.txt"))

    people = [{"customer": id, "consent": True} for id in ("+442079460018", "+442079460019")]
    table = pa.Table.from_pylist([one | {"as_of": date(2025, 1, 1)} for one in people], PEOPLE)
    audience = Audience(table, CONTACTS.empty_table(), Refusals(), policy, {})
    found = audience.of(table["customer"].to_pylist())
    assert [one.exclusion for one in found] == [LeftOut.SUPPRESSED, None]


def test_an_empty_list_is_fine_but_a_workbook_is_refused(tmp_path):
    import openpyxl

    (tmp_path / "empty.txt").touch()
    openpyxl.Workbook().save(tmp_path / "list.xlsx")

    assert read_suppression_list(tmp_path / "empty.txt") == set()
    with pytest.raises(DataError, match="not text"):
        read_suppression_list(tmp_path / "list.xlsx")
