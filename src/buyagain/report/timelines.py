"""A few customers' purchases beside what was suggested to them, without their ids or dates."""

from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np

from buyagain.days import WEEK
from buyagain.evaluation.results import Evaluation
from buyagain.ranking.selection import Selector
from buyagain.ranking.targets import Split, splits_between
from buyagain.report.products import label

CUSTOMERS = 4
SUGGESTIONS = 5
# A timeline is the shortest of these that shows each product's last purchase.
WEEKS_SHOWN = (12, 26, 52, 104)
CONSIDERED = 200


@dataclass(frozen=True)
class Track:
    name: str
    days_before: list[int]
    bought: bool


@dataclass(frozen=True)
class Timeline:
    pseudonym: str
    weeks: int
    tracks: list[Track]


def timelines(evaluation: Evaluation) -> list[Timeline]:
    """Pick customers of the last test week, from light buyers to heavy, whatever their results."""
    data, model = evaluation.data, evaluation.fitted[evaluation.advice.advised.name]
    histories = data.ledger.shard(0).histories
    if data.held_out:
        histories = histories.take(np.flatnonzero(data.held_out(histories.keys)))
    week = splits_between(
        histories, evaluation.mode, data.day, data.day + WEEK, data.settings, CONSIDERED
    )
    tested = [asked.take(np.array([row])) for asked in week for row in range(len(asked.past))]
    tested.sort(key=lambda asked: len(asked.past.days))
    places = np.unique((np.arange(CUSTOMERS) + 0.5) * len(tested) // CUSTOMERS).astype(int)
    selector = Selector(data.statistics(), evaluation.mode)

    def timeline(letter: str, asked: Split) -> Timeline:
        past, day = asked.past, asked.day
        suggested = model.rank(selector, past, day, SUGGESTIONS).products
        oldest = past.pairs.last[np.isin(past.pairs.products, suggested)].min(initial=day)
        weeks = next((n for n in WEEKS_SHOWN if day - oldest <= WEEK * n), WEEKS_SHOWN[-1])
        recent = past.since(day - WEEK * weeks)
        tracks = [
            Track(
                label(data.catalogue, product),
                (day - recent.days[recent.products == product]).tolist(),
                product in asked.future.products,
            )
            for product in suggested.tolist()
        ]
        return Timeline(f"Customer {letter}", weeks, tracks)

    return [
        timeline(letter, tested[place])
        for letter, place in zip(ascii_uppercase, places if tested else (), strict=False)
    ]
