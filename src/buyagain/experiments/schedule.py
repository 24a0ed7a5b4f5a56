"""Starting and stopping experiments, and assigning customers to their arms."""

import re
import secrets
from hashlib import blake2b
from typing import TYPE_CHECKING

from buyagain.days import to_date, to_day
from buyagain.errors import UsageError
from buyagain.models.registry import SIMPLE
from buyagain.state import experiments as table
from buyagain.state.experiments import Experiment

if TYPE_CHECKING:
    from buyagain.state.store import State

__all__ = ["Experiment"]

NO_WIDGET = "none"
# The arms that show the folder's model: in its own order, and corrected by clicks.
FITTED, FEEDBACK = "fitted", "feedback"
ARMS = (NO_WIDGET, FITTED, FEEDBACK, *sorted(SIMPLE))
GOALS = ("click-through", "orders", "revenue")
MAX_DAYS = 365
LATEST_DAY = to_day("9999-01-01")
MIN_SHARE = 0.05


def create(
    state: "State",
    name: str,
    control: str,
    treatment: str,
    first_day: int,
    days: int = 14,
    share: float = 0.5,
    goal: str = GOALS[0],
) -> Experiment:
    """Schedule an experiment. Its length and its goal are fixed now, before any result is seen."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise UsageError(
            f"{name[:80]!r} cannot name an experiment. Use up to 64 letters, digits, . _ and -."
        )
    for arm in (control, treatment):
        if arm not in ARMS:
            raise UsageError(
                f"There is no arm {arm!r}. Choose from: {', '.join(ARMS)}. A model that is "
                f"trained, such as boosted, takes part as {FITTED!r}."
            )
    if goal not in GOALS:
        raise UsageError(f"There is no goal {goal!r}. Choose from: {', '.join(GOALS)}.")
    if not 1 <= days <= MAX_DAYS:
        raise UsageError(f"An experiment cannot last {days} days. Give 1 to {MAX_DAYS}.")
    check_share(share)
    last_day, salt = first_day + days - 1, secrets.token_hex(8)
    if last_day > LATEST_DAY:
        raise UsageError(f"{to_date(first_day)} is too far off. Give an earlier start.")
    experiment = Experiment(name, control, treatment, share, goal, salt, first_day, last_day)
    table.add(state, experiment)
    return experiment


def check_share(share: float) -> None:
    if not MIN_SHARE <= share <= 1 - MIN_SHARE:
        raise UsageError(f"The treatment's share is {share}. Give {MIN_SHARE} to {1 - MIN_SHARE}.")


def listed(state: "State", revision: int | None = None) -> list[Experiment]:
    """Return every experiment, oldest first. Given the state's revision, this costs no query."""
    return state.cached(table.stored, revision)


def find(state: "State", name: str) -> Experiment:
    by_name = {experiment.name: experiment for experiment in listed(state)}
    if name not in by_name:
        fix = f"Choose from: {', '.join(by_name)}." if by_name else "Create one first."
        raise UsageError(f"There is no experiment {name!r}. {fix}")
    return by_name[name]


def running(state: "State", today: int, revision: int | None = None) -> Experiment | None:
    return next((one for one in listed(state, revision) if one.status(today) == "running"), None)


def stop(state: "State", name: str, today: int) -> Experiment:
    """End an experiment at once. One that has run its course stays as it is."""
    experiment = find(state, name)
    if experiment.status(today) in ("scheduled", "running"):
        table.end(state, name, max(today, experiment.first_day))
    return find(state, name)


def is_treated(experiment: Experiment, customer: str) -> bool:
    return in_share(experiment.salt, customer, experiment.share)


def arm_of(experiment: Experiment | None, customer: str) -> str:
    if experiment is None:
        return FITTED
    return experiment.treatment if is_treated(experiment, customer) else experiment.control


def in_share(salt: str, customer: str, share: float) -> bool:
    """Say whether the customer falls in a random `share` of all customers.

    The answer is the same in every process and release. Different salts give independent splits.
    """
    digest = blake2b(f"{salt}\0{customer}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) < share * 2**64
