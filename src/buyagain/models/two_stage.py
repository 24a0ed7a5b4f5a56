"""What the learned rankers share: candidates with features, trained on past days."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from buyagain.arrays import FloatArray, starts_of
from buyagain.models.base import Model
from buyagain.models.baselines import Decayed
from buyagain.orders.histories import Histories
from buyagain.parallel import side_by_side, thread_map
from buyagain.progress import log, track
from buyagain.ranking.candidates import Candidates
from buyagain.ranking.features.family import Batch, Family, Rows, featurize
from buyagain.ranking.selection import Scored
from buyagain.ranking.targets import WEEK, Question, questions
from buyagain.ranking.training import Examples, examples_of
from buyagain.settings import Mode
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.shop import Shop, known_on

# Few enough to stay in the processor's cache, and enough that threads seldom wait for the GIL.
PURCHASES_AT_ONCE = 8_000
CUSTOMERS_AT_ONCE = 64
# The earliest part of the history is only ever looked back on, never learned from.
WARM_UP_SHARE = 0.2
# Outcomes are spread over weeks, so that one week's promotions are not taken for rules.
LEAST_WEEKS = {"again": 12, "basket": 8}


@dataclass
class TwoStage(Model):
    """A first stage proposes candidates, and a second, learned from past weeks, orders them."""

    learns = True
    per_mode = True
    most_weeks: ClassVar[int] = 26
    most_lists: ClassVar[int] = 16_000
    misses_per_list: ClassVar[int] = 14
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
    def prepare(
        self, histories: Histories, statistics: ProductStatistics, day: int, mode: Mode
    ) -> tuple[list[Family], Batch]:
        """Return the families of features and the candidates, for training and answering alike."""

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

    def rows(
        self, histories: Histories, statistics: ProductStatistics, day: int, mode: Mode
    ) -> Rows:
        return featurize(*self.prepare(histories, statistics, day, mode))

    def promise(self, batch: Batch) -> FloatArray:
        """Weigh how likely each unbought candidate is to be kept for training."""
        return np.ones(len(batch.candidates.products))

    def fit(self, shop: Shop, mode: Mode) -> None:
        examples = self.examples(shop, self.lessons(shop, mode), mode)
        side_by_side(*self.last_jobs(shop, examples, mode))

    def lessons(self, shop: Shop, mode: Mode) -> dict[int, list[Question]]:
        """Return recent weeks' questions, oldest first, by the day of the statistics to use.

        Baskets are asked for both with that morning's and with those from the start of the week.
        """
        sample, found = shop.sample, {}
        span = shop.day - int(sample.days.min(initial=shop.day))
        weeks = min(self.most_weeks, int(span * (1 - WARM_UP_SHARE)) // WEEK)
        room, a_week = self.most_lists, self.most_lists // max(min(weeks, LEAST_WEEKS[mode]), 1)
        for first in range(shop.day - WEEK, shop.day - WEEK * weeks - 1, -WEEK):
            stretches = [(first, first + WEEK, a_week)]
            if mode != "again":
                stretches = [(first, first + WEEK, a_week * 4 // 10)]
                stretches += [
                    (day, day + 1, a_week // 10) for day in range(first + 1, first + WEEK)
                ]
            for start, end, most in stretches:
                if asked := list(questions(sample, mode, start, end, shop.settings, most)):
                    found[start] = asked
                    room -= sum(len(question.past) for question in asked)
            if room <= 0:
                break
        return dict(sorted(found.items()))

    def examples(
        self, shop: Shop, lessons: Mapping[int, list[Question]], mode: Mode
    ) -> Examples | None:
        """Answer the questions from what was known at the time, and mark the answers."""
        days = list(lessons)

        def replay(day: int) -> list[Examples]:
            return self.examples_on(lessons[day], shop.statistics(day), mode)

        def replayed() -> Iterator[list[Examples]]:
            size = -(-len(days) // self.snapshots)
            for first in range(0, len(days), size or 1):
                past = known_on(shop.sample, days[first], shop.settings)
                self.fit_company(past, shop.statistics(days[first]), mode)
                yield from thread_map(replay, days[first : first + size])

        label = f"Replaying past days for {mode}"
        parts = [part for own in track(replayed(), label, len(days)) for part in own]
        return Examples.joined(parts) if parts else None

    def examples_on(
        self, asked: list[Question], statistics: ProductStatistics, mode: Mode
    ) -> list[Examples]:
        def prepare(histories: Histories, day: int) -> tuple[list[Family], Batch]:
            return self.prepare(histories, statistics, day, mode)

        return examples_of(asked, prepare, self.promise, self.misses_per_list)

    def begin_learning(self, examples: Examples, mode: Mode) -> Callable[[], None]:
        """Do the part of `learn` that keeps the cores busy, and return the rest."""
        return partial(self.learn, examples, mode)

    def last_jobs(
        self, shop: Shop, examples: Examples | None, mode: Mode
    ) -> list[Callable[[], None]]:
        """Return jobs for side by side: to learn, and to renew the company through the last day."""
        if examples is None or examples.bought.all() or not examples.bought.any():
            log.warning(f"Too few orders to train {self.name} for {mode}: it answers as decayed.")
            return []
        renew = partial(self.fit_company, shop.sample, shop.statistics(), mode)
        return [self.begin_learning(examples, mode), renew]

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
