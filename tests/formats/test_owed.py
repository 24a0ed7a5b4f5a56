"""2-owed.tar.xz is the coffee shop as release 1.1 left it, with `expected.json` beside it.

On 2025-09-01 a file was listed. The next day a send stopped half way. An undated list had said yes
for everyone, c20 had unsubscribed through the service, and c19 had been forgotten.
"""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pytest

import buyagain
from buyagain.messages.record import LostRecordError
from buyagain.reminders import Policy, remind
from tests.coffee_shop import day, regulars
from tests.connect.conftest import _isolated, start, webhook  # noqa: F401

POLICY = Policy(holdout=0.2, max_age_days=99, limit=99)


@pytest.fixture
def expected(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("2-owed.tar.xz"), tmp_path, filter="data")
    return json.loads((tmp_path / "expected.json").read_text())


def test_it_sends_what_was_owed_under_its_ids_and_nothing_twice(expected, webhook, database):  # noqa: F811
    model = buyagain.load("model", database).update(pa.Table.from_pylist(regulars())).save("model")
    for offset in range(2, 5):
        remind(model, None, POLICY, at=day(offset), send=webhook.target)

    sent = {one["customer"]: one["id"] for one in webhook.received}
    assert expected["owed"].items() <= sent.items() and len(expected["owed"]) > 5
    assert not sent.keys() & {*expected["done"], *expected["held out"], "c19", "c20"}


def test_its_undated_yes_gives_way_to_an_earlier_no(expected, webhook):  # noqa: F811
    who = next(iter(expected["owed"]))
    no = pa.table({"customer": [who], "consent": ["no"], "consent_at": ["2025-08-20"]})

    remind(buyagain.update("model", no), None, POLICY, at=day(2), send=webhook.target)

    assert {one["customer"] for one in webhook.received} & expected["owed"].keys() == expected[
        "owed"
    ].keys() - {who}


@pytest.mark.parametrize("is_empty", [False, True])
def test_the_loss_of_its_database_is_noticed(expected, is_empty):
    Path("model/state.db").write_bytes(b"") if is_empty else Path("model/state.db").unlink()

    with pytest.raises(LostRecordError):
        remind(buyagain.update("model"), "list.csv", POLICY, at=day(2))
