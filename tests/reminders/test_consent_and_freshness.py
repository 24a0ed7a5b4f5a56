"""Nobody is written to who has opted out, or from orders that have a hole."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest

import buyagain
from buyagain.errors import DataError
from buyagain.reminders import LeftOut, Policy, remind
from buyagain.state import open_state
from buyagain.state.events import choose
from tests.coffee_shop import TODAY, day, fitted, orders_of, regulars

SHOPIFY = "Customer ID,First Name,Email,Accepts Email Marketing,Phone,Total Spent,Total Orders"


@pytest.fixture
def left_out(folder, tmp_path):
    def left_out(**policy):
        model, out = buyagain.load(folder), tmp_path / "list.csv"
        summary = remind(model, out, Policy(holdout=0, **policy), at=TODAY, dry_run=True)
        return summary.listed, summary.left_out[LeftOut.UNSUBSCRIBED]

    return left_out


def everyone(answer):
    return pa.table({"customer": [f"c{n}" for n in range(120)], "consent": [answer] * 120})


def test_an_unsubscription_outlives_orders_and_refits_until_a_later_subscription(folder, left_out):
    due, _ = left_out()
    recent = pa.Table.from_pylist(orders_of("c0", 1, times=1))
    buyagain.load(folder).update([recent, everyone("no")]).save(folder)
    fitted(regulars() + orders_of("c29", 0, ["mug"], times=1), folder, replace=True)

    assert due > 20
    assert left_out() == left_out(consent_checked_elsewhere=True) == (0, due)
    buyagain.load(folder).update(everyone("yes")).save(folder)
    assert left_out() == (0, due)
    dated = everyone("yes").append_column("consent_at", pa.array([datetime.now(UTC)] * 120))
    buyagain.load(folder).update(dated).save(folder)
    assert left_out()[0] == due


def test_an_old_list_does_not_undo_an_unsubscription(folder, left_out, run, tmp_path):
    due, _ = left_out()
    with open_state(folder) as state:
        choose(state, "c29@example.com", False, datetime.now(UTC))
    (tmp_path / "customers.csv").write_text(f"{SHOPIFY}\n'901,Al,C28@example.com,no,,9.00,1\n")
    assert run("update", folder, tmp_path / "customers.csv").code == 0
    buyagain.load(folder).update(everyone("yes")).save(folder)

    assert left_out() == (due - 2, 2)


def test_one_fresh_order_does_not_hide_a_hole_and_the_last_list_is_moved_aside(tmp_path, run):
    rows = [row for row in regulars() if row["date"] < day(-21)] + orders_of("c0", 1, times=1)
    model, out = fitted(rows, tmp_path / "model"), tmp_path / "today.csv"
    out.write_text("yesterday's list")

    with pytest.raises(DataError, match=r"has 0 order.*--closed 2025-08-11\.\.2025-08-30"):
        remind(model, out, at=TODAY)
    assert (out.exists(), out.with_name("today.csv.stale").read_text()) == (
        False,
        "yesterday's list",
    )

    assert (
        run(
            "remind", model.path, "--at", TODAY, "--closed", "2025-08-11..2025-08-30", "--out", out
        ).code
        == 0
    )
    assert run("remind", tmp_path / "no model", "--out", out).code == 2
    assert not out.exists()
