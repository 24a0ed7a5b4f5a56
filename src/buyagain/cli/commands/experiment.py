"""`buyagain experiment`"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any

import typer

from buyagain.cli.console import note
from buyagain.cli.options import flag, with_settings
from buyagain.days import to_date, to_day
from buyagain.errors import UsageError
from buyagain.workflows.settings import OnModel

if TYPE_CHECKING:
    from buyagain.experiments import Experiment
    from buyagain.recommender import Recommender
    from buyagain.state.store import State

group = typer.Typer(no_args_is_help=True, help="Run A/B tests of the widget.")

Name = Annotated[str, typer.Argument(help="The experiment's name.")]
Share = Annotated[float, flag("The share of customers who get the treatment.")]
AsJson = Annotated[bool, flag("Write JSON.", None, "--json")]
At = Annotated[str | None, flag("Take this day for today, as `serve --at` does.", "DATE")]


@group.command()
@with_settings
def create(
    on: OnModel,
    name: Name,
    control: Annotated[
        str,
        typer.Option(
            help="none (no widget), fitted (the folder's model), feedback (that model, reordered "
            "by what was learned from clicks), or atd, mpg, ..."
        ),
    ] = "none",
    treatment: Annotated[str, flag("The same choices.")] = "fitted",
    days: Annotated[int, flag("How long it runs.")] = 14,
    share: Share = 0.5,
    goal: Annotated[str, flag("What decides: click-through, orders or revenue.")] = "click-through",
    start: Annotated[str | None, flag("The first day, if not today.", "DATE")] = None,
) -> None:
    """Start an experiment. A running service takes it up at once."""
    from buyagain import experiments

    with _opened(on) as (_, state):
        made = experiments.create(state, name, control, treatment, _day(start), days, share, goal)
    note(f"Created {_described(made)}.")


@group.command("list")
@with_settings
def list_all(on: OnModel, as_json: AsJson = False, at: At = None) -> None:
    """List the experiments, oldest first."""
    from buyagain import experiments
    from buyagain.output.terminal import print_table

    with _opened(on) as (_, state):
        rows = [_facts(one, _day(at)) for one in experiments.listed(state)]
    if as_json:
        print(json.dumps(rows, indent=2))
    elif rows:
        cells = (list(row.values()) for row in rows)
        print_table(None, list(rows[0]), cells, text_columns=range(len(rows[0])))
    else:
        note("There are no experiments yet. Start one with `buyagain experiment create`.")


@group.command()
@with_settings
def stop(on: OnModel, name: Name, at: At = None) -> None:
    """End an experiment early. Its report will give figures, but no verdict."""
    from buyagain import experiments

    with _opened(on) as (_, state):
        stopped = experiments.stop(state, name, _day(at)).stopped
    note(f"Stopped {name}." if stopped else f"{name} has already run its course.")


@group.command()
@with_settings
def report(on: OnModel, name: Name, as_json: AsJson = False, at: At = None) -> None:
    """Compare the arms: click-through, orders and revenue, with intervals and p-values."""
    from buyagain import experiments
    from buyagain.cli.lifts import print_experiment

    with _opened(on) as (recommender, state):
        experiment = experiments.find(state, name)
        results = experiments.results(state, recommender.lookup.shards(), experiment, _day(at))
    if as_json:
        print(json.dumps(asdict(results) | {"experiment": _facts(experiment, _day(at))}, indent=2))
    else:
        print(f"{_described(experiment)} ({results.status})\n\n{results.summary}\n")
        print_experiment(results)


@group.command()
@with_settings
def plan(
    on: OnModel,
    lift: Annotated[float, flag("The smallest lift worth finding, in percent.", "PERCENT")] = 5.0,
    share: Share = 0.5,
    as_json: AsJson = False,
    at: At = None,
) -> None:
    """Say how long a test must run to find a lift, judging by your recent weeks."""
    from buyagain import experiments
    from buyagain.output.terminal import print_table

    with _opened(on) as (recommender, state):
        found = experiments.durations(
            state, recommender.lookup.shards(), recommender.day, _day(at), lift / 100, share
        )
    if as_json:
        print(json.dumps({goal: asdict(duration) for goal, duration in found.items()}, indent=2))
        return
    print(f"For an 80% chance to find a lift of {lift:g}%, run for:\n")
    lacking = {"click-through": "clicks on the widget", "revenue": "orders with amounts"}
    rows = [
        [goal, f"{'at least ' * duration.at_least}{duration.days:,} days"]
        if duration.days
        else [goal, f"unknown: it takes a week of {lacking.get(goal, goal)} to tell"]
        for goal, duration in found.items()
    ]
    print_table(None, ["", ""], rows, text_columns=(0, 1))


@group.command("feedback")
@with_settings
def show_feedback(
    on: OnModel,
    shuffle: Annotated[
        str | None,
        typer.Option(
            metavar="CHANCE",
            help="Set the share of page views that are shuffled: auto, or up to 0.5. "
            "0 also keeps the widget in the model's order.",
        ),
    ] = None,
    learn: Annotated[bool, flag("Learn now, as `fit` does.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what the widget has learned from its clicks, and whether it uses that."""
    from buyagain import feedback
    from buyagain.cli.lifts import print_feedback

    with _opened(on) as (recommender, state):
        if shuffle is not None:
            feedback.set_shuffle_chance(state, _chance(shuffle))
        if learn:
            feedback.learn(state, recommender.ledger, recommender.catalogue)
        policy = feedback.load_policy(state)
    print_feedback(policy, as_json)


def _chance(text: str) -> float | None:
    try:
        return None if text == "auto" else float(text)
    except ValueError:
        raise UsageError(f"{text!r} is not a chance. Give auto, or a number such as 0.1.") from None


@contextmanager
def _opened(on: OnModel) -> Iterator[tuple["Recommender", "State"]]:
    import buyagain
    from buyagain.state import open_state

    recommender = buyagain.load(on.folder, on.database)
    with open_state(on.folder, on.database) as state:
        yield recommender, state


def _day(given: str | None) -> int:
    return to_day(given or date.today())


def _facts(experiment: "Experiment", today: int) -> dict[str, Any]:
    return {
        "name": experiment.name,
        "status": experiment.status(today),
        "control": experiment.control,
        "treatment": experiment.treatment,
        "share": experiment.share,
        "goal": experiment.goal,
        "first_day": str(to_date(experiment.first_day)),
        "last_day": str(to_date(experiment.last_day)),
    }


def _described(experiment: "Experiment") -> str:
    return (
        f"{experiment.name}: {experiment.control} against {experiment.treatment}, "
        f"{to_date(experiment.first_day)} to {to_date(experiment.last_day)}, "
        f"judged by {experiment.goal}"
    )
