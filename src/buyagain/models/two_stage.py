"""What the learned rankers share: candidates with features, trained on past days."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, TypeVar

import numpy as np

from buyagain.days import WEEK
from buyagain.features.family import Candidates, Family, FeatureInputs, FeatureMatrix, featurize
from buyagain.learners.examples import Examples
from buyagain.ledger.histories import Histories
from buyagain.models.base import Model
from buyagain.models.baselines import Decayed
from buyagain.numeric.arrays import FloatArray, starts_of
from buyagain.numeric.parallel import run_in_parallel, thread_map
from buyagain.numeric.top_k import Scored
from buyagain.progress import log, track
from buyagain.ranking.targets import Split, splits_between
from buyagain.ranking.training import examples_of
from buyagain.settings import Mode
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.training_data import TrainingData, known_on

# Few enough to stay in the processor's cache, and enough that threads seldom wait for the GIL.
PURCHASES_PER_BATCH = 8_000
CUSTOMERS_PER_BATCH = 64
# The earliest part of the history is only ever looked back on, never learned from.
WARM_UP_SHARE = 0.2
T = TypeVar("T")
# Outcomes are spread over weeks, so that one week's promotions are not taken for rules.
MIN_WEEKS = {"again": 12, "basket": 8}


@dataclass
class TwoStage(Model):
    """A first stage proposes candidates, and a second, learned from past weeks, orders them."""

    learns = True
    per_mode = True
    max_weeks: ClassVar[int] = 26
    max_lists: ClassVar[int] = 16_000
    misses_per_list: ClassVar[int] = 14
    # How often `fit_item_models` is called during training, for no row may see its own future.
    snapshots: ClassVar[int] = 2

    def fit_item_models(self, past: Histories, statistics: ProductStatistics, mode: Mode) -> None:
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
    ) -> tuple[list[Family], FeatureInputs]:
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
    ) -> FeatureMatrix:
        return featurize(*self.prepare(histories, statistics, day, mode))

    def sampling_weight(self, given: FeatureInputs) -> FloatArray:
        """Weigh how likely each unbought candidate is to be kept for training."""
        return np.ones(len(given.candidates.products))

    def fit(self, data: TrainingData, mode: Mode) -> None:
        examples = self.examples(data, self.training_splits(data, mode), mode)
        self.finish(data, examples, mode, meanwhile=lambda: None)

    def training_splits(self, data: TrainingData, mode: Mode) -> dict[int, list[Split]]:
        """Return recent weeks' splits, oldest first, by the day of the statistics to use.

        Baskets are predicted both with their own day's and with those from the start of the week.
        """
        sample, found = data.sample, {}
        span = data.day - int(sample.days.min(initial=data.day))
        weeks = min(self.max_weeks, int(span * (1 - WARM_UP_SHARE)) // WEEK)
        remaining, per_week = self.max_lists, self.max_lists // max(min(weeks, MIN_WEEKS[mode]), 1)
        for first in range(data.day - WEEK, data.day - WEEK * weeks - 1, -WEEK):
            periods = [(first, first + WEEK, per_week)]
            if mode != "again":
                periods = [(first, first + WEEK, per_week * 4 // 10)]
                # Every other day does as well as each, and a day's statistics are costly.
                days = (day for day in range(first + 1, first + WEEK) if (data.day - day) % 2)
                periods += [(day, day + 1, per_week // 5) for day in days]
            for start, end, limit in periods:
                if splits := list(splits_between(sample, mode, start, end, data.settings, limit)):
                    found[start] = splits
                    remaining -= sum(len(split.past) for split in splits)
            if remaining <= 0:
                break
        return dict(sorted(found.items()))

    def examples(
        self, data: TrainingData, training_splits: Mapping[int, list[Split]], mode: Mode
    ) -> Examples | None:
        """Compute each split's features from what was known at the time, and label them."""
        days = list(training_splits)

        def replay(day: int) -> list[Examples]:
            return self.examples_on(training_splits[day], data.statistics(day), mode)

        def replayed() -> Iterator[list[Examples]]:
            size = -(-len(days) // self.snapshots)
            for first in range(0, len(days), size or 1):
                past = known_on(data.sample, days[first], data.settings)
                self.fit_item_models(past, data.statistics(days[first]), mode)
                yield from thread_map(replay, days[first : first + size])

        label = f"Replaying past days for {mode}"
        parts = [part for own in track(replayed(), label, len(days)) for part in own]
        return Examples.joined(parts) if parts else None

    def examples_on(
        self, splits: list[Split], statistics: ProductStatistics, mode: Mode
    ) -> list[Examples]:
        def prepare(histories: Histories, day: int) -> tuple[list[Family], FeatureInputs]:
            return self.prepare(histories, statistics, day, mode)

        return examples_of(splits, prepare, self.sampling_weight, self.misses_per_list)

    def begin_learning(self, examples: Examples, mode: Mode) -> Callable[[], None]:
        """Do the part of `learn` that keeps the cores busy, and return the rest."""
        return partial(self.learn, examples, mode)

    def finish(
        self, data: TrainingData, examples: Examples | None, mode: Mode, meanwhile: Callable[[], T]
    ) -> T:
        """Train the ranker and refit the item models, beside a job whose result is returned."""
        if examples is None or examples.bought.all() or not examples.bought.any():
            log.warning(f"Too few orders to train {self.name} for {mode}: it answers as decayed.")
            return meanwhile()
        renew = partial(self.fit_item_models, data.sample, data.statistics(), mode)
        result: T = run_in_parallel(self.begin_learning(examples, mode), meanwhile, renew)[1]
        return result

    def score(
        self, histories: Histories, statistics: ProductStatistics, day: int, mode: Mode
    ) -> Scored:
        if not self.trained or not len(histories.days):
            return Decayed().score(histories, statistics, day, mode)
        score = partial(self._score, statistics=statistics, day=day, mode=mode)
        if len(histories) == 1:
            return score(histories)
        runs = histories.runs(PURCHASES_PER_BATCH, CUSTOMERS_PER_BATCH)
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
