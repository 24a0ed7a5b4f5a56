"""What the learned rankers share: candidates with features, trained on past days."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import ClassVar

import numpy as np

from buyagain.arrays import FloatArray, starts_of
from buyagain.models.base import Model
from buyagain.models.baselines import Decayed
from buyagain.orders.histories import Histories
from buyagain.progress import log, track
from buyagain.ranking.candidates import Candidates
from buyagain.ranking.features.family import Rows
from buyagain.ranking.selection import Scored
from buyagain.ranking.targets import WEEK, Question, questions
from buyagain.ranking.training import Examples, examples_of
from buyagain.settings import Mode
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.shop import Shop, known_on

# Features for this many candidates stay in the processor's cache.
PURCHASES_AT_ONCE = 4_000
CUSTOMERS_AT_ONCE = 32
# The earliest part of the history is only ever looked back on, never learned from.
WARM_UP_SHARE = 0.2
# Training replays stretches of so many days, latest first, each from the statistics of its first
# morning. Baskets are asked for both with fresh statistics and with those of some days before.
STRETCHES = {"again": (WEEK,), "basket": (WEEK, 1, 1, 1, 1, 1, 1)}
LEAST_STRETCHES = {"again": 12, "basket": 30}


@dataclass
class TwoStage(Model):
    """A first stage proposes candidates, and a second, learned from past weeks, orders them."""

    learns = True
    per_mode = True
    most_weeks: ClassVar[int] = 26
    most_lists: ClassVar[int] = 16_000
    misses_per_list: ClassVar[int] = 16
    # How often `fit_company` is called during training, for no row may see its own future.
    snapshots: ClassVar[int] = 2

    def fit_company(self, past: Histories, statistics: ProductStatistics, mode: Mode) -> None:
        """Replace the parts that are learned from other customers, such as neighbours."""

    @abstractmethod
    def sources(
        self, histories: Histories, statistics: ProductStatistics
    ) -> Mapping[str, Scored | Candidates]:
        """Return what each source of candidates proposes for the next basket."""

    @abstractmethod
    def features(self, mode: Mode) -> Mapping[str, str]:
        """Name and describe the rows of `rows(...).features`."""

    @abstractmethod
    def rows(
        self, histories: Histories, statistics: ProductStatistics, day: int, mode: Mode
    ) -> Rows:
        """Return candidates and their features, for training and for answering alike."""

    @abstractmethod
    def learn(self, examples: Examples, mode: Mode) -> None: ...

    @abstractmethod
    def predict(self, features: FloatArray) -> FloatArray: ...

    @abstractmethod
    def importances(self) -> FloatArray: ...

    @property
    @abstractmethod
    def trained(self) -> bool: ...

    def drivers(self, mode: Mode) -> list[tuple[str, float]]:
        """Describe each feature with its share of the model's gain, the greatest first."""
        gains = self.importances() if self.trained else np.zeros(0)
        shares = zip(
            self.features(mode).values(), (gains / (gains.sum() or 1)).tolist(), strict=False
        )
        return sorted(shares, key=lambda driver: -driver[1])

    def promise(self, rows: Rows) -> FloatArray:
        """Weigh how likely each unbought candidate is to be kept for training."""
        return np.ones(len(rows.candidates.products))

    def fit(self, shop: Shop, mode: Mode) -> None:
        self.finish(shop, self.examples(shop, self.lessons(shop, mode), mode), mode)

    def lessons(self, shop: Shop, mode: Mode) -> dict[int, list[Question]]:
        """Return the questions of recent stretches of days, by first day and oldest first."""
        sample, stretches = shop.sample, {}
        span = shop.day - int(sample.days.min(initial=shop.day))
        days = min(self.most_weeks * WEEK, int(span * (1 - WARM_UP_SHARE)))
        # Spread over weeks, so that one week's promotions are not taken for rules.
        spread = min(days / np.mean(STRETCHES[mode]), LEAST_STRETCHES[mode])
        room, most, end = self.most_lists, int(self.most_lists / max(spread, 1)), shop.day
        for length in cycle(STRETCHES[mode]):
            if room <= 0 or end - length < shop.day - days:
                break
            asked = list(questions(sample, mode, end - length, end, shop.settings, most))
            room, end = room - sum(len(question.past) for question in asked), end - length
            if asked:
                stretches[end] = asked
        return dict(sorted(stretches.items()))

    def examples(
        self, shop: Shop, lessons: Mapping[int, list[Question]], mode: Mode
    ) -> Examples | None:
        """Answer each stretch's questions from what was known as it began, and mark the answers."""
        parts, weeks_a_snapshot = [], -(-len(lessons) // self.snapshots)
        weeks = track(lessons.items(), f"Replaying past weeks for {mode}", len(lessons))
        for week, (start, asked) in enumerate(weeks):
            statistics = shop.statistics(start)
            if week % weeks_a_snapshot == 0:
                self.fit_company(known_on(shop.sample, start, shop.settings), statistics, mode)
            parts += self.examples_on(asked, statistics, mode)
        return Examples.joined(parts) if parts else None

    def examples_on(
        self, asked: list[Question], statistics: ProductStatistics, mode: Mode
    ) -> list[Examples]:
        def rows_for(histories: Histories, day: int) -> Rows:
            return self.rows(histories, statistics, day, mode)

        return examples_of(asked, rows_for, self.promise, self.misses_per_list)

    def finish(self, shop: Shop, examples: Examples | None, mode: Mode) -> None:
        """Learn from the examples, and renew the other parts with orders through the last day."""
        if examples is None or examples.bought.all() or not examples.bought.any():
            log.warning(f"Too few orders to train {self.name} for {mode}: it answers as decayed.")
            return
        self.learn(examples, mode)
        self.fit_company(shop.sample, shop.statistics(), mode)

    def score(
        self, histories: Histories, statistics: ProductStatistics, day: int, mode: Mode
    ) -> Scored:
        if not self.trained or not len(histories.days):
            return Decayed().score(histories, statistics, day, mode)
        score = partial(self._score, statistics=statistics, day=day, mode=mode)
        if len(histories) == 1:
            return score(histories)
        runs = histories.runs(PURCHASES_AT_ONCE, CUSTOMERS_AT_ONCE)
        starts, products, scores = zip(*(score(histories.part(*run)) for run in runs), strict=True)
        counts = np.concatenate([own[1:] - own[:-1] for own in starts])
        return Scored(starts_of(counts), np.concatenate(products), np.concatenate(scores))

    def _score(
        self, histories: Histories, statistics: ProductStatistics, day: int, mode: Mode
    ) -> Scored:
        candidates, features = self.rows(
            histories, statistics, day, "again" if mode == "again" else "basket"
        )
        return Scored(candidates.starts, candidates.products, self.predict(features))
