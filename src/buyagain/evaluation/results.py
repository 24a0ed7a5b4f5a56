"""What a backtest found."""

from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from buyagain.arrays import FloatArray, IntArray
from buyagain.evaluation.due import DueEvaluation
from buyagain.evaluation.reminders import ReminderEvaluation
from buyagain.frames import FrameKind, as_frame
from buyagain.models.base import Model
from buyagain.ranking.metrics import HEADLINE, Difference, paired_difference
from buyagain.settings import Mode
from buyagain.statistics.training_data import TrainingData

# The paper's Table 1 gives these as lifts over `rcp`.
LIFTED = ("precision@3", "recall@3", "ndcg@3")
BASELINE = "frequency"
# Where the typical model scores this, customers have too few products for lists to matter.
ALIKE_FROM = 0.95


@dataclass
class Fold:
    """One held-out week, which begins on `cutoff`."""

    cutoff: date
    customers: IntArray  # a hash of each tested customer's id
    # For each model and metric, a value for each tested customer.
    values: dict[str, dict[str, FloatArray]]
    # The name of the model that answered, which for `auto` is its choice.
    chosen: dict[str, str]

    def mean(self, model: str, metric: str) -> float | None:
        values = self.values[model].get(metric, np.zeros(0))
        values = values[~np.isnan(values)]
        return float(values.mean(dtype=np.float64)) if len(values) else None


@dataclass
class Evaluation:
    """Metrics are means over each week's tested customers, and then over weeks."""

    mode: Mode
    folds: list[Fold]  # oldest first
    # The latest week's, for a report to look into.
    data: TrainingData = field(repr=False)
    fitted: dict[str, Model] = field(repr=False)
    frame_kind: FrameKind | None = None
    due: DueEvaluation | None = None
    reminders: ReminderEvaluation | None = None

    @property
    def leading_reminders(self) -> ReminderEvaluation | None:
        """The reminder backtest, where lists are too short for their order to tell models apart."""
        scores = [means[self.headline] for means in self.metrics.values()]
        are_alike = np.median(scores) >= ALIKE_FROM
        return self.reminders if are_alike else None

    @property
    def models(self) -> list[str]:
        return list(self.folds[0].values)

    @property
    def headline(self) -> str:
        return HEADLINE[self.mode]

    @cached_property
    def metrics(self) -> dict[str, dict[str, float]]:
        """Each model's mean of each metric."""
        found: dict[str, dict[str, float]] = {model: {} for model in self.models}
        for model, means in found.items():
            for metric in dict.fromkeys(name for fold in self.folds for name in fold.values[model]):
                weekly = [mean for f in self.folds if (mean := f.mean(model, metric)) is not None]
                if weekly:
                    means[metric] = sum(weekly) / len(weekly)
        return found

    @property
    def best(self) -> str:
        return max(self.models, key=lambda model: self.metrics[model][self.headline])

    def lift(self, model: str, baseline: str, metric: str | None = None) -> float | None:
        """Return how much better `model` did, as a share of what `baseline` reached."""
        ours, theirs = (self.metrics[name][metric or self.headline] for name in (model, baseline))
        return ours / theirs - 1 if theirs else None

    def difference(self, model: str, baseline: str, metric: str | None = None) -> Difference:
        """Return the gain over `baseline` with its 95% interval, paired by customer."""
        metric = metric or self.headline
        gains = [fold.values[model][metric] - fold.values[baseline][metric] for fold in self.folds]
        return paired_difference(
            np.concatenate(gains),
            np.concatenate([fold.customers for fold in self.folds]),
            np.concatenate([np.full(len(week), 1 / len(week)) for week in gains]),
        )

    def verdict(self) -> str:
        """Say in a sentence which model won, and whether it beat counting for sure."""
        if reminders := self.leading_reminders:
            return f"Lists are too short here to tell models apart. {reminders.verdict()}"
        best = self.best
        if best == BASELINE:
            return f"No model beat {BASELINE}, which lists what each customer bought most often."
        gain, lift = self.difference(best, BASELINE), self.lift(best, BASELINE)
        ahead = "" if lift is None else f" {lift:.1%}"
        sure = "more than chance explains" if gain.low > 0 else "which may be chance"
        return f"{best} did best,{ahead} above {BASELINE} (most often bought), {sure}."

    def table(self, frame: FrameKind | None = None) -> Any:
        """Return a frame with a row for each model and a column for each metric."""
        names = dict.fromkeys(metric for means in self.metrics.values() for metric in means)
        columns = {name: [means.get(name) for means in self.metrics.values()] for name in names}
        return as_frame(pa.table({"model": self.models, **columns}), frame or self.frame_kind)

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the single customers' values, ready for JSON."""
        baselines = [name for name in ("rcp", BASELINE) if name in self.models]
        models: dict[str, dict[str, Any]] = {}
        for model in self.models:
            models[model] = {**self.metrics[model]}
            models[model]["by_fold"] = [fold.mean(model, self.headline) for fold in self.folds]
            if "rcp" in baselines:
                models[model]["lift_over_rcp"] = {m: self.lift(model, "rcp", m) for m in LIFTED}
            for name in baselines:
                models[model][f"gain_over_{name}"] = self.difference(model, name)._asdict()
        return {
            "mode": self.mode,
            "headline": self.headline,
            "best": self.best,
            "verdict": self.verdict(),
            "folds": [
                {
                    "cutoff": str(f.cutoff),
                    "customers": len(f.customers),
                    "auto": f.chosen.get("auto"),
                }
                for f in self.folds
            ],
            "models": models,
            "due": self.due.to_dict() if self.due else None,
            "reminders": self.reminders.to_dict() if self.reminders else None,
        }
