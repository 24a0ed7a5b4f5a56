"""What came of an experiment."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
import pyarrow as pa

from buyagain.days import to_date
from buyagain.experiments.power import MIN_ACTIVE, Measure
from buyagain.experiments.sales import Sales
from buyagain.experiments.schedule import NO_WIDGET, Experiment, is_treated
from buyagain.experiments.significance import ALPHA, Lift, lift
from buyagain.ledger.shard import Shard
from buyagain.numeric.arrays import BoolArray
from buyagain.state.experiments import COUNTS, tallies

if TYPE_CHECKING:
    from buyagain.state.store import State

Verdict: TypeAlias = Literal["treatment", "control", "unclear"]

# Every report checks for a sample-ratio mismatch, so the level is strict to avoid false alarms.
SAMPLE_RATIO_ALPHA = 0.001


@dataclass(frozen=True)
class Arm:
    name: str
    customers: int
    views: int
    impressions: int
    clicks: int
    other_clicks: int


@dataclass(frozen=True)
class Results:
    """`verdict` names the better arm on the experiment's goal; `summary` says why, or why not."""

    experiment: Experiment
    status: str
    control: Arm
    treatment: Arm
    lifts: dict[str, Lift]
    sample_ratio_p_value: float | None
    verdict: Verdict | None
    summary: str
    notes: list[str]


def click_through(tally: pa.Table) -> Measure:
    """Clicks on any of the page's recommendations, for each page view, as in the paper."""
    return tally["click"].to_numpy() + tally["other_click"].to_numpy(), tally["view"].to_numpy()


def results(state: "State", shards: Iterable[Shard], experiment: Experiment, today: int) -> Results:
    """Compare the customers who opened the page; `shards` hold the ledger with live orders."""
    from scipy.stats import binomtest

    tally = tallies(state, experiment.name)
    customers = tally["customer"].combine_chunks()
    treated = np.array([is_treated(experiment, one) for one in customers.to_pylist()], bool)
    control = _arm(experiment.control, tally.filter(~treated))
    treatment = _arm(experiment.treatment, tally.filter(treated))
    sales = Sales.of(shards, experiment.first_day, experiment.last_day)

    measures = {"click-through": click_through(tally)}
    if NO_WIDGET not in (experiment.control, experiment.treatment):
        measures["card click-through"] = tally["click"].to_numpy(), tally["impression"].to_numpy()
    for name, totals in sales.totals(customers, tally["first_day"].to_numpy()).items():
        measures[name] = totals, None
    lifts = {name: _compared(measure, treated) for name, measure in measures.items()}

    balance = None
    if len(treated):
        balance = float(binomtest(treatment.customers, len(treated), experiment.share).pvalue)
    obstacle = (
        _unfinished(experiment, today)
        or _unbalanced(experiment, treated, balance)
        or _unmeasured(experiment, (control, treatment), sales)
        or _too_few(measures[experiment.goal], treated, lifts[experiment.goal])
    )
    verdict, summary = (None, f"No verdict: {obstacle}") if obstacle else _judged(experiment, lifts)
    doubts = _unbalanced(experiment, treated, balance), _unreported_clicks(control, treatment)
    notes = [doubt for doubt in (*doubts, *_gaps(experiment, sales, today)) if doubt != obstacle]
    return Results(
        experiment,
        experiment.status(today),
        control,
        treatment,
        lifts,
        balance,
        verdict,
        summary,
        [note[0].upper() + note[1:] for note in notes if note],
    )


def _arm(name: str, tally: pa.Table) -> Arm:
    return Arm(name, len(tally), *(int(tally[c].to_numpy().sum()) for c in COUNTS.names[1:]))


def _compared(measure: Measure, treated: BoolArray) -> Lift:
    values, per = measure
    if per is None:
        return lift(values[~treated], values[treated])
    return lift(values[~treated], values[treated], per[~treated], per[treated])


def _unfinished(experiment: Experiment, today: int) -> str | None:
    if experiment.stopped:
        return "it was stopped early, and a test that ends on a good day flatters an arm."
    if today <= experiment.last_day:
        return (
            f"this is an early look. Come back on {to_date(experiment.last_day + 1)}. Acting on "
            "the first p-value below 0.05 picks a false winner far more often than 1 time in 20."
        )
    return None


def _unbalanced(experiment: Experiment, treated: BoolArray, p_value: float | None) -> str | None:
    if p_value is None or p_value >= SAMPLE_RATIO_ALPHA:
        return None
    return (
        f"{treated.mean():.1%} of customers are in the treatment, not {experiment.share:.0%}, "
        "which chance does not explain. Look for a cache or redirect that hides one arm's visits."
    )


def _unreported_clicks(*arms: Arm) -> str | None:
    without = any(arm.name == NO_WIDGET and arm.views for arm in arms)
    if without and not any(arm.other_clicks for arm in arms):
        return (
            "the page reported no clicks on its other recommendations, so click-through counts "
            "nothing in the arm without the widget. Mark them with data-buyagain-other."
        )
    return None


def _unmeasured(experiment: Experiment, arms: tuple[Arm, Arm], sales: Sales) -> str | None:
    if experiment.goal == "click-through":
        return _unreported_clicks(*arms)
    if experiment.goal == "revenue" and sales.revenue is None:
        return "the orders have no amounts. Update the model from an export that has them."
    return _missing_orders(sales, experiment.last_day)


def _missing_orders(sales: Sales, last_day: int) -> str | None:
    if sales.known_days.stop > last_day:
        return None
    return (
        f"no order is known from {to_date(sales.known_days.stop)} on. Run `buyagain update` with "
        "a newer export, or send orders to the service."
    )


def _gaps(experiment: Experiment, sales: Sales, today: int) -> list[str | None]:
    unpriced = None
    if sales.revenue is not None and sales.unpriced_lines:
        unpriced = f"revenue leaves out {sales.unpriced_lines:,} purchases that have no amount."
    return [_missing_orders(sales, min(experiment.last_day, today - 1)), unpriced]


def _too_few(measure: Measure, treated: BoolArray, outcome: Lift) -> str | None:
    active = measure[0] > 0
    in_smaller_arm = min(treated.sum(), (~treated).sum())
    # The count expected under no effect, so that an arm in which nobody clicked can still lose.
    if (
        in_smaller_arm
        and active.mean() * in_smaller_arm >= MIN_ACTIVE
        and outcome.p_value is not None
    ):
        return None
    return (
        f"only {active.sum():,} customers count towards the goal, and an arm needs about "
        f"{MIN_ACTIVE} who differ. `buyagain experiment plan` says how long to run the next."
    )


def _judged(experiment: Experiment, lifts: dict[str, Lift]) -> tuple[Verdict, str]:
    outcome, goal = lifts[experiment.goal], experiment.goal
    assert outcome.p_value is not None and outcome.control is not None
    assert outcome.treatment is not None
    change = ""
    if outcome.low is not None:
        change = (
            f" The treatment changed {goal} by {outcome.lift:+.1%}; the true change is likely "
            f"between {outcome.low:+.1%} and {outcome.high:+.1%}."
        )
    if outcome.p_value >= ALPHA:
        return "unclear", f"Neither arm is clearly better.{change}"
    if outcome.treatment > outcome.control:
        return "treatment", f"The treatment, {experiment.treatment}, is better.{change}"
    return "control", f"The control, {experiment.control}, is better.{change}"
