"""Which cards a customer gets, and in which order: by experiment, feedback and shuffle."""

from typing import NamedTuple

from buyagain import experiments, feedback
from buyagain.experiments.schedule import FEEDBACK, FITTED, NO_WIDGET
from buyagain.feedback.policy import add_activity
from buyagain.recommender.answering.lists import Recommendation
from buyagain.service.context import Context, CustomerView
from buyagain.service.widget.cards import Card, badges
from buyagain.settings import checked_mode
from buyagain.state.feedback import Activity, activity
from buyagain.state.store import State
from buyagain.state.widget_log import NO_EXPERIMENT, LoggedCard, ServedList


class Assignment(NamedTuple):
    """What the live database says of one customer's widget."""

    experiment: str
    arm: str
    policy: feedback.Policy
    activity: dict[str, Activity]


async def assignment(context: Context, customer: str, today: int, revision: int) -> Assignment:
    """Look it up with one query. Experiments and the policy are cached until the revision moves."""

    def look_up(state: State) -> Assignment:
        experiment = experiments.running(state, today, revision)
        policy = state.cached(feedback.load_policy, revision)
        name, arm = NO_EXPERIMENT, FEEDBACK if policy.adopted else FITTED
        if experiment:
            name, arm = experiment.name, experiments.arm_of(experiment, customer)
        return Assignment(name, arm, policy, activity(state, customer, today))

    state = context.lookup().state
    # SQLite's readers wait for no writer, and a thread would cost more than the query.
    if state and state.is_local:
        return look_up(state)
    return await context.database(look_up, writes=False)


def ordered_cards(
    view: CustomerView, served: ServedList, k: int, assigned: Assignment
) -> tuple[list[Card], ServedList]:
    """Return the cards to show, and `served` with those cards for the log."""
    if served.arm == NO_WIDGET:
        return [], served
    model = None if served.arm in (FITTED, FEEDBACK) else served.arm
    answer = view.answer(checked_mode(served.mode), k, model)
    shown = _cards(view, answer)
    logged = [
        LoggedCard(one.product, rank, one.score, one.times_bought, one.days_since or 0, card.badge)
        for rank, (one, card) in enumerate(zip(answer, shown, strict=True))
    ]
    add_activity(logged, assigned.activity)
    served = assigned.policy.arranged(served._replace(cards=logged), view.recommender.catalogue)
    return [shown[card.rank] for card in served.cards], served


def _cards(view: CustomerView, answer: list[Recommendation]) -> list[Card]:
    catalogue = view.recommender.catalogue
    columns = {name: catalogue.values(name) for name in ("price", "variant_id", "image_url", "url")}
    marks = badges(view, [one.number for one in answer if one.times_bought > 1 and one.days_since])
    return [
        Card(
            one.product,
            one.name,
            days_since=one.days_since,
            badge=marks.get(one.number),
            **{name: column[one.number] for name, column in columns.items()},
        )
        for one in answer
    ]
