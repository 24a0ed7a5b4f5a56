"""Learning from feedback, on simulated shoppers whose preferences and position bias are known."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from msgspec import structs
from scipy.special import expit

import buyagain
from benchmarks.tables import arguments, publish
from buyagain import feedback
from buyagain.days import to_date
from buyagain.experiments.schedule import FEEDBACK, FITTED
from buyagain.feedback.correction import POSITIONS
from buyagain.feedback.policy import add_activity, start_shuffling_when_ready
from buyagain.state import open_state, widget_log
from buyagain.state.feedback import activity
from buyagain.state.widget_log import Action, Interaction, LoggedCard, ServedList

HISTORY_DAYS, WEEKS, PRODUCTS = 120, 4, 150
PLACES = np.arange(POSITIONS)
# The chance that each position is scrolled into view, and the chance that it is also looked at.
BIASES = {
    "scrolling": (scrolled := np.repeat([1, 0.5, 0.25], 4), scrolled / np.sqrt(PLACES + 1)),
    "exponential": (np.ones(POSITIONS), 0.75**PLACES),
    "first four": (visible := (PLACES < 4) * 1.0, visible / np.sqrt(PLACES + 1)),
    "first three": (np.ones(POSITIONS), np.where(PLACES < 3, 1, 0.3)),
}


@dataclass(frozen=True)
class Shoppers:
    """Terms of the log-odds of clicking a card that is looked at, beyond a constant of -3."""

    customers: int = 500
    bias: str = "scrolling"
    need: float = 1.0  # if the customer will buy the product within a week
    appeal: float = 0.7  # the standard deviation of a term for each product
    taste: float = 0.7  # and of one for each customer and product
    eagerness: float = 0.5  # and of one for each customer
    visits: float = 0.25  # the chance of a visit on any day


INDIFFERENT = Shoppers(need=0, appeal=0, taste=0)
SCENARIOS = {
    "Need, appeal and taste": Shoppers(),
    "The same, 250 customers": Shoppers(250),
    "The same, 500 who never scroll": Shoppers(bias="first four"),
    "Need and taste": Shoppers(appeal=0),
    "Strong taste, 250 who come daily": Shoppers(250, appeal=0, taste=1.5, visits=1),
    "Need alone": Shoppers(appeal=0, taste=0),
    "Position alone": INDIFFERENT,
    "The same, falling by a quarter a place": replace(INDIFFERENT, bias="exponential"),
    "The same, favouring the first three": replace(INDIFFERENT, bias="first three"),
}


class Run(NamedTuple):
    """Lifts are of expected clicks, over the model's order with no shuffle."""

    lift_while_learning: float
    lift_afterwards: float
    best_lift: float
    adopted: bool  # at any fit
    covered: bool | None  # the last fit's interval held the true lift; None without an estimate


class Shop:
    """A simulated grocer, with the default model's list for each customer and day."""

    def __init__(self, customers: int, seed: int, model: str = "auto") -> None:
        days = HISTORY_DAYS + 7 * (WEEKS + 2)
        shop = buyagain.simulate(customers=customers, products=PRODUCTS, days=days, seed=seed)
        orders, self.first_day = buyagain.read_orders(shop.orders()), shop.first_day + HISTORY_DAYS

        def fitted(day: int, model: str = "frequency") -> buyagain.Recommender:
            options = {"modes": ["again"], "due": False, "until": to_date(day), "model": model}
            return buyagain.fit(orders, products=shop.catalogue(), **options)

        self.model, whole = fitted(self.first_day, model), fitted(shop.first_day + days)
        self.known = {week: fitted(self.first_day + 7 * week) for week in range(1, WEEKS + 1)}
        self.customers = whole.ledger.shard(0).customers.to_pylist()
        self._histories = [whole.history(customer) for customer in self.customers]
        self._lists: dict[tuple[int, int], tuple[list[LoggedCard], np.ndarray, np.ndarray]] = {}

    def listed(self, customer: int, day: int) -> tuple[list[LoggedCard], np.ndarray, np.ndarray]:
        """Return the morning's cards, their product numbers, and which will be bought in a week."""
        if (customer, day) not in self._lists:
            history = self._histories[customer]
            answer = self.model.answer(history.where(history.days < day), day, k=POSITIONS)
            numbers = np.array([one.number for one in answer], int)
            soon = history.products[(history.days >= day) & (history.days < day + 7)]
            cards = [
                LoggedCard(one.product, rank, one.score, one.times_bought, one.days_since)
                for rank, one in enumerate(answer)
            ]
            self._lists[customer, day] = cards, numbers, np.isin(numbers, soon)
        cards, numbers, needed = self._lists[customer, day]
        return [structs.replace(card) for card in cards], numbers, needed


def simulate(shop: Shop, shoppers: Shoppers, seed: int, folder: Path, every: int = 7) -> Run:
    """Serve, log and learn as the service and `fit` do, then watch one more week."""
    random, catalogue = np.random.default_rng(seed), shop.model.catalogue
    people, (scrolled, examined) = len(shop.customers), BIASES[shoppers.bias]
    liking = -3 + shoppers.appeal * random.normal(size=len(catalogue))
    liking = liking + shoppers.taste * random.normal(size=(people, len(catalogue)))
    liking += shoppers.eagerness * random.normal(size=(people, 1))

    def expected_clicks(cards: list[LoggedCard], attraction: np.ndarray) -> float:
        return examined[: len(cards)] @ attraction[[card.rank for card in cards]]

    # By week: expected clicks as shown, in the model's order, and in the best order.
    totals, logged, adopted, learned = np.zeros((WEEKS + 1, 3)), [], False, None
    with open_state(folder) as state:
        for elapsed in range(7 * (WEEKS + 1)):
            day, week = shop.first_day + elapsed, elapsed // 7
            if elapsed and elapsed % every == 0 and elapsed <= 7 * WEEKS:
                ledger = shop.known[week].ledger if week else shop.model.ledger
                learned = feedback.learn(state, ledger, catalogue)
            policy, lists, interactions = feedback.load_policy(state), [], []
            adopted |= policy.adopted
            for number in np.flatnonzero(random.random(people) < shoppers.visits):
                cards, products, needed = shop.listed(number, day)
                attraction = expit(liking[number, products] + shoppers.need * needed)
                where = shop.customers[number], day, int(random.integers(2**52))
                add_activity(cards, activity(state, where[0], day))
                arm = FEEDBACK if policy.adopted else FITTED
                served = ServedList(*where, arm=arm, mode="again", cards=cards)
                lists.append(served := policy.arranged(served, catalogue))
                best = sorted(cards, key=lambda card, chances=attraction: -chances[card.rank])
                totals[week] += [
                    expected_clicks(c, attraction) for c in (served.cards, cards, best)
                ]
                if week < WEEKS:
                    logged.append((cards, attraction))
                seen = np.count_nonzero(random.random() < scrolled)
                for position, card in enumerate(served.cards[:seen]):
                    interactions.append(Interaction(*where, Action.IMPRESSION, card.product))
                    looked_at = examined[position] / scrolled[position]
                    if random.random() < looked_at * attraction[card.rank]:
                        interactions.append(Interaction(*where, Action.CLICK, card.product))
            widget_log.write(state, lists, interactions)
            start_shuffling_when_ready(state)

    covered = None
    if learned and learned.estimate:
        ordered = learned.correction.ordered
        corrected = sum(expected_clicks(ordered(cards, catalogue), a) for cards, a in logged)
        true_lift = corrected / totals[:WEEKS, 1].sum() - 1
        covered = learned.estimate.low <= true_lift <= learned.estimate.high
    learning, afterwards = totals[:WEEKS].sum(0), totals[WEEKS]
    return Run(
        learning[0] / learning[1] - 1,
        afterwards[0] / afterwards[1] - 1,
        afterwards[2] / afterwards[1] - 1,
        adopted,
        covered,
    )


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--seed", type=int, default=2000, help="settings were chosen below 2000")
    parser.add_argument("--every", type=int, default=7, help="days from one fit to the next")
    parser.add_argument("--only", choices=SCENARIOS, action="append")
    options, shops, rows = parser.parse_args(), {}, []
    for name in options.only or SCENARIOS:
        shoppers, runs = SCENARIOS[name], []
        if shoppers.customers not in shops:
            shops[shoppers.customers] = Shop(shoppers.customers, options.seed)
        for seed in range(options.seed, options.seed + options.runs):
            with TemporaryDirectory() as folder:
                shop = shops[shoppers.customers]
                runs.append(simulate(shop, shoppers, seed, Path(folder), options.every))
        learning, afterwards, best, adopted, covered = zip(*runs, strict=True)
        covered = [one for one in covered if one is not None]
        lifts = [f"{np.mean(lift):+.1%}" for lift in (learning, afterwards, best)]
        rows.append(
            [name, *lifts, f"{sum(adopted)} of {len(runs)}", f"{sum(covered)} of {len(covered)}"]
        )
        print(rows[-1], flush=True)
    header = [
        "Clicks depend on",
        "Weeks 1 to 4",
        "Week 5",
        "Best possible",
        "Adopted",
        "Interval holds",
    ]
    publish("feedback", header, rows, options.write)


if __name__ == "__main__":
    main()
