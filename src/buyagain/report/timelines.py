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
DAYS_SHOWN = 84
CONSIDERED = 200


@dataclass(frozen=True)
class Track:
    name: str
    days_before: list[int]
    bought: bool


@dataclass(frozen=True)
class Timeline:
    pseudonym: str
    tracks: list[Track]


def timelines(evaluation: Evaluation, model: str) -> list[Timeline]:
    """Pick customers of the last test week, from light buyers to heavy, whatever their results."""
    data = evaluation.data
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

    def tracks(asked: Split) -> list[Track]:
        past, day = asked.past, asked.day
        suggested = evaluation.fitted[model].rank(selector, past, day, SUGGESTIONS).products
        recent = past.since(day - DAYS_SHOWN)
        return [
            Track(
                label(data.catalogue, product),
                (day - recent.days[recent.products == product]).tolist(),
                product in asked.future.products,
            )
            for product in suggested.tolist()
        ]

    return [
        Timeline(f"Customer {letter}", tracks(tested[place]))
        for letter, place in zip(ascii_uppercase, places if tested else (), strict=False)
    ]
