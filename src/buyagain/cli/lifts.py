"""Comparisons of two groups of customers, as tables for a terminal."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

from buyagain.days import to_date
from buyagain.output.terminal import figure, print_table

if TYPE_CHECKING:
    from buyagain.experiments import Results
    from buyagain.experiments.power import Duration
    from buyagain.experiments.significance import Lift
    from buyagain.feedback import Policy
    from buyagain.reminders import ReminderLift, ReminderPlan

HEADER = ("Lift", "95% interval", "p-value")
LONGEST_PLAN_DAYS = 3 * 365
# Each measure's label, and how its values are written.
MEASURES = {
    "click-through": ("Click-through (clicks per page view)", ".2%"),
    "card click-through": ("Clicks per card seen", ".2%"),
    "orders": ("Orders per customer", ".3f"),
    "revenue": ("Revenue per customer", ",.2f"),
}


def print_experiment(results: "Results") -> None:
    control, treatment = asdict(results.control), asdict(results.treatment)
    header = ["", control.pop("name"), treatment.pop("name"), *HEADER]
    rows = [_row(*MEASURES[name], lift) for name, lift in results.lifts.items()]
    for count in control:
        label = count.replace("_", " ").capitalize()
        rows.append([label, f"{control[count]:,}", f"{treatment[count]:,}"])
    print_table(None, header, rows)
    balance = _p_value(results.sample_ratio_p_value)
    print(f"\nSample-ratio check: p-value {balance} (fails below 0.001)")
    for text in results.notes:
        print(text)


def print_feedback(policy: "Policy", as_json: bool) -> None:
    import msgspec

    learned = policy.learned
    if as_json:
        facts = {"adopted": policy.adopted, "shuffle_chance": policy.shuffle_chance}
        if learned:
            facts |= msgspec.to_builtins(learned) | {"last_day": str(to_date(learned.last_day))}
        print(json.dumps(facts, indent=2))
        return
    print(f"{policy.summary()}\n")
    automatic = " (automatic)" if policy.own_chance is None else ""
    rows = [["Chance of a shuffle", f"{100 * policy.shuffle_chance:.3g}%{automatic}"]]
    if learned:
        rows += [
            ["Page views learned from", f"{learned.views:,}, through {to_date(learned.last_day)}"],
            [
                "Clicks",
                f"{learned.clicks:,}, of which {learned.shuffled_clicks:,} in shuffled lists",
            ],
        ]
    print_table(None, ["", ""], rows, text_columns=(0, 1))


def show_lift(report: "ReminderLift", out: str | None) -> None:
    if out:
        lifts = ((name, own) for name, own in asdict(report).items() if isinstance(own, dict))
        sizes = {"held_out": report.held_out, "reminded": report.reminded}
        _write([{"measure": name, **sizes, **own} for name, own in lifts], out)
        return
    rows = [
        ["Customers", f"{report.held_out:,}", f"{report.reminded:,}"],
        _row(f"Reordered within {report.window} days", ".1%", report.reorder_rate),
        _row(*MEASURES["orders"], report.orders_per_customer),
    ]
    if report.revenue_per_customer:
        rows.append(_row(*MEASURES["revenue"], report.revenue_per_customer))
    print_table(None, ["", "Held out", "Reminded", *HEADER], rows)


def show_plan(plan: "ReminderPlan", out: str | None) -> None:
    if out:
        cells = ((share, *own) for share, each in plan.durations.items() for own in each.items())
        _write(
            [{"holdout": share, "measure": name, **asdict(days)} for share, name, days in cells],
            out,
        )
        return
    print(
        f"In the last {plan.days} days, {plan.customers:,} customers would have had a reminder.\n"
        f"For an 80% chance to see a lift of {100 * plan.lift:g}%, run for:\n"
    )
    header = ["Held out", f"Reordered within {plan.window} days"]
    header += MEASURES["orders"][0], MEASURES["revenue"][0]
    rows = [
        [f"{100 * holdout:g}%", *map(_days, durations.values())]
        for holdout, durations in plan.durations.items()
    ]
    print_table(None, header, rows)


def _write(rows: list[dict[str, object]], out: str) -> None:
    import pyarrow as pa

    from buyagain.output.files import write_table

    write_table(table := pa.Table.from_pylist(rows), table.schema, out)


def _days(duration: "Duration") -> str:
    if duration.days is None:
        return figure(None)
    if duration.days > LONGEST_PLAN_DAYS:
        return f"over {LONGEST_PLAN_DAYS // 365} years"
    return f"{'at least ' * duration.at_least}{duration.days:,} days"


def _row(label: str, style: str, lift: "Lift") -> list[str]:
    interval = figure(None) if lift.low is None else f"{lift.low:+.1%} to {lift.high:+.1%}"
    rates = figure(lift.control, style), figure(lift.treatment, style)
    return [label, *rates, figure(lift.lift, "+.1%"), interval, _p_value(lift.p_value)]


def _p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else figure(value)
