import pyarrow as pa
import pytest

from buyagain.errors import DataError
from buyagain.reminders import Policy, remind, reminder_lift
from tests.coffee_shop import TODAY, day, orders_of


def test_the_reminded_are_compared_with_those_who_would_have_been(model, tmp_path, run):
    def customers(**options):
        remind(model, tmp_path / "list.csv", at=TODAY, **options)
        return {row.split(",")[1] for row in (tmp_path / "list.csv").read_text().splitlines()[1:]}

    due = customers(policy=Policy(holdout=0), dry_run=True)
    reminded = sorted(customers(policy=Policy(holdout=0.4)))
    held_out = sorted(due - set(reminded))

    def buy(buyers, offset, product="coffee"):
        rows = [row for buyer in buyers for row in orders_of(buyer, -offset, [product], times=1)]
        model.update(pa.Table.from_pylist(rows)).save(model.path)

    buy(reminded[:9] + held_out[:3], 0)
    buy(reminded[9:11], 12, "mug")  # an order, but no reorder
    with pytest.raises(DataError, match="No reminder is yet 14 days older"):
        reminder_lift(model)
    buy([*reminded[:1], reminded[11], "c0"], 13)
    buy(held_out[3:5], 14)  # a day too late

    report = reminder_lift(model)

    assert (report.reminded, report.held_out) == (len(reminded), len(held_out))
    for found, treated, control in (
        (report.reorder_rate, 10, 3),
        (report.orders_per_customer, 13, 5),
        (report.revenue_per_customer, 130, 50),
    ):
        assert found.treatment == pytest.approx(treated / len(reminded))
        assert found.control == pytest.approx(control / len(held_out))
    assert reminder_lift(model, window=15).reorder_rate.control == pytest.approx(5 / len(held_out))
    with pytest.raises(DataError, match="No reminder"):
        reminder_lift(model, since=day(1))
    assert f"{10 / len(reminded):.1%}" in run("remind", model.path, "--lift").out
