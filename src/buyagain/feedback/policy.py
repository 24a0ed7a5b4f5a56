"""How the widget orders its cards: as the model does, with the correction, or shuffled."""

from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from buyagain.errors import UsageError
from buyagain.experiments.schedule import FEEDBACK, in_share
from buyagain.feedback.correction import POSITIONS, Correction
from buyagain.feedback.off_policy import CONFIDENCE, MIN_CUSTOMERS, Estimate
from buyagain.ledger.catalogue import Catalogue
from buyagain.state import feedback as table
from buyagain.state.feedback import ACTIVITY_DAYS, Activity
from buyagain.state.store import State
from buyagain.state.widget_log import LoggedCard, ServedList

LEARNED_MODE = "again"
FIRST_SHUFFLE_CHANCE = 0.1
MAX_SHUFFLE_CHANCE = 0.5


class Learned(msgspec.Struct, frozen=True):
    """What the last fit made of the log, and how much of it there was."""

    correction: Correction
    estimate: Estimate | None
    last_day: int
    views: int
    clicks: int
    shuffled_clicks: int


class Policy(NamedTuple):
    """The stored settings. The shop's own chance of a shuffle overrules the automatic one."""

    learned: Learned | None = None
    automatic_chance: float = 0.0
    own_chance: float | None = None

    @property
    def shuffle_chance(self) -> float:
        return self.automatic_chance if self.own_chance is None else self.own_chance

    @property
    def adopted(self) -> bool:
        estimate = self.learned.estimate if self.learned else None
        return estimate is not None and estimate.low > 0 and self.own_chance != 0

    def summary(self) -> str:
        """Say what was learned, and whether the widget uses it."""
        if self.own_chance == 0:
            return "Feedback is turned off, so the widget keeps the model's order."
        if self.learned is None or (estimate := self.learned.estimate) is None:
            where = " in shuffled lists" if self.learned else ""
            return (
                f"The widget keeps the model's order: at the last fit, fewer than {MIN_CUSTOMERS} "
                f"customers had clicked a card{where}."
            )
        verdict = (
            "The widget now uses it."
            if self.adopted
            else "That is not clearly better, so the widget keeps the model's order."
        )
        return (
            f"The order learned from feedback would change clicks by {estimate.lift:+.1%} "
            f"({CONFIDENCE:.0%} interval {estimate.low:+.1%} to {estimate.high:+.1%}). {verdict}"
        )

    def arranged(self, served: ServedList, catalogue: Catalogue) -> ServedList:
        """Return a list that is in the model's order in the order to show.

        An experiment's arms are shown as they are, with no shuffle.
        """
        if served.mode != LEARNED_MODE:
            return served
        first, chance = served.cards[:POSITIONS], 0.0 if served.experiment else self.shuffle_chance
        if self.learned and served.arm == FEEDBACK:
            first = self.learned.correction.ordered(first, catalogue)
        for position, card in enumerate(first):
            card.usual_position = position
        # Drawn from the page view, so that a refresh on any worker keeps the order.
        salt = f"shuffle {served.view}"
        shuffled = in_share(salt, served.customer, chance)
        if shuffled:
            seed = f"{salt}\0{served.customer}\0"
            first = sorted(first, key=lambda card: blake2b((seed + card.product).encode()).digest())
        cards = [*first, *served.cards[POSITIONS:]]
        return served._replace(cards=cards, shuffle_chance=chance, shuffled=shuffled)


def add_activity(cards: Iterable[LoggedCard], activity: Mapping[str, Activity]) -> None:
    """Count, on each card, the earlier days on which the customer clicked or passed over it."""
    for card in cards:
        if days := activity.get(card.product):
            unclicked = days.seen & ~days.clicked
            # Each is the bit of a day, and one less than it has the bits of all later days.
            bought = 1 << min(max(card.days_since - 1, 0), ACTIVITY_DAYS)
            clicked = days.clicked & -days.clicked or bought
            card.clicked_days, card.unclicked_days = days.clicked.bit_count(), unclicked.bit_count()
            card.passed_days = (unclicked & (min(bought, clicked) - 1)).bit_count()


def load_policy(state: State) -> Policy:
    stored = table.settings(state)
    learned = stored.pop("learned", None)
    chances = {name: float(text) for name, text in stored.items()}
    return Policy(msgspec.json.decode(learned, type=Learned) if learned else None, **chances)


def store_learned(state: State, learned: Learned | None, automatic_chance: float) -> None:
    text = msgspec.json.encode(learned).decode() if learned else None
    table.change_settings(state, {"learned": text, "automatic_chance": str(automatic_chance)})


def set_shuffle_chance(state: State, chance: float | None) -> None:
    """Fix the share of page views that are shuffled. 0 turns feedback off; None is automatic."""
    if chance is not None and not 0 <= chance <= MAX_SHUFFLE_CHANCE:
        raise UsageError(f"The chance of a shuffle is {chance}. Give 0 to {MAX_SHUFFLE_CHANCE}.")
    table.change_settings(state, {"own_chance": None if chance is None else str(chance)})


def start_shuffling_when_ready(state: State) -> None:
    """A shuffle costs clicks, so it begins only once a shop has feedback to learn from."""
    if not state.cached(load_policy).automatic_chance and table.has_clicks_from(
        state, MIN_CUSTOMERS
    ):
        table.change_settings(state, {"automatic_chance": str(FIRST_SHUFFLE_CHANCE)})
