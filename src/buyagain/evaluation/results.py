"""What a backtest found."""

from dataclasses import asdict, dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from buyagain.evaluation import summaries
from buyagain.evaluation.against import Against
from buyagain.evaluation.due import DueEvaluation
from buyagain.evaluation.reminders import ReminderEvaluation
from buyagain.evaluation.verdict import BASELINE, FEW_CUSTOMERS, Standing, Verdict
from buyagain.models.base import Model
from buyagain.models.registry import AUTO, PRESENT
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray
from buyagain.output import notebook
from buyagain.output.frames import FrameKind, as_frame
from buyagain.output.terminal import TextTable, figure
from buyagain.ranking.metrics import HEADLINE, Difference, paired_difference
from buyagain.settings import Mode
from buyagain.statistics.training_data import TrainingData
from buyagain.timing.seasons import NO_PROMOTIONS

# The paper's Table 1 gives these as lifts over `rcp`.
LIFTED = ("precision@3", "recall@3", "ndcg@3")
# Where the typical model scores this, customers have too few products for lists to matter.
ALIKE_FROM = 0.95
# A metric of the present system alone: whether it had a list for the customer.
HAS_LIST = "has_list"


def _with_interval(gain: Difference) -> str:
    return f"{gain.mean:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})"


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

    def only(self, chosen: BoolArray) -> "Fold":
        values = {m: {n: v[chosen] for n, v in own.items()} for m, own in self.values.items()}
        return replace(self, customers=self.customers[chosen], values=values)


@dataclass
class Evaluation:
    """Metrics are means over each week's tested customers, and then over weeks."""

    mode: Mode
    folds: list[Fold]  # oldest first
    all_data: TrainingData = field(repr=False)
    # The latest tested week's, for a report to look into.
    data: TrainingData = field(repr=False)
    fitted: dict[str, Model] = field(repr=False)
    frame_kind: FrameKind | None = None
    due: DueEvaluation | None = None
    reminders: ReminderEvaluation | None = None
    # Set if the shop's present system is among the models, as PRESENT. It is not in `fitted`.
    against: Against | None = None
    promotions: IntArray = field(default_factory=NO_PROMOTIONS.copy, repr=False)

    @property
    def leading_reminders(self) -> ReminderEvaluation | None:
        """The reminder backtest, where lists are too short for their order to tell models apart."""
        return self.reminders if self.advice.are_alike else None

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
    def ranked(self) -> list[str]:
        """The best model first. A tie goes to counting, which nothing beats by matching it."""
        own = [model for model in self.models if model != PRESENT]
        return sorted(own, key=lambda m: (-self.metrics[m][self.headline], m != BASELINE))

    @property
    def best(self) -> str:
        return self.ranked[0]

    def lift(self, model: str, baseline: str, metric: str | None = None) -> float | None:
        """Return how much better `model` did, as a share of what `baseline` reached."""
        ours, theirs = (self.metrics[name][metric or self.headline] for name in (model, baseline))
        return ours / theirs - 1 if theirs else None

    def difference(self, model: str, baseline: str, metric: str | None = None) -> Difference:
        """Return the gain over `baseline` with its 95% interval, paired by customer."""
        metric = metric or self.headline
        gains = [fold.values[model][metric] - fold.values[baseline][metric] for fold in self.folds]
        mean, low, high = paired_difference(
            np.concatenate(gains),
            np.concatenate([fold.customers for fold in self.folds]),
            np.concatenate([np.full(len(week), 1 / len(week)) for week in gains]),
        )
        # Scores lie between 0 and 1, which bounds what a model can lose or gain.
        base = self.metrics[baseline][metric]
        return Difference(mean, max(low, -base), min(high, 1 - base))

    def difference_where_listed(self, model: str) -> Difference | None:
        """Return the gain over the present system on the customers for whom it had a list."""
        weeks = [(fold, fold.values[PRESENT][HAS_LIST] > 0) for fold in self.folds]
        folds = [fold.only(listed) for fold, listed in weeks if listed.any()]
        return replace(self, folds=folds).difference(model, PRESENT) if folds else None

    def against_verdict(self) -> str:
        """Say how the advised model did against the present system, if that was tested."""
        if self.against is None:
            return ""
        model = self.advice.advised.name
        ours, theirs = (self.metrics[name][self.headline] for name in (model, PRESENT))
        gain, share = self.difference(model, PRESENT), self.metrics[PRESENT][HAS_LIST]
        outcome = "cannot be told from"
        if self.advice.customers >= FEW_CUSTOMERS and gain.low * gain.high > 0:
            outcome = "beat" if gain.low > 0 else "lost to"
        text = (
            f"{model} {outcome} the present system: {self.headline} {ours:.3f} against "
            f"{theirs:.3f}, a difference of {_with_interval(gain)}."
        )
        if share < 1:
            text += (
                f" That system had no list in {1 - share:.1%} of the tests, which count as misses"
            )
            listed = self.difference_where_listed(model)
            text += f"; in the rest the difference is {_with_interval(listed)}." if listed else "."
        if self.against.may_know_future:
            text += " Its lists have no dates, so they may have known the test weeks' orders."
        return text

    @cached_property
    def advice(self) -> Verdict:
        """Of several models one always comes first, so only a clear lead displaces the default."""
        customers = len(np.unique(np.concatenate([fold.customers for fold in self.folds])))
        enough = customers >= FEW_CUSTOMERS
        standings = {name: self._standing(name, enough) for name in self.ranked}
        default = AUTO if AUTO in standings and not standings[AUTO].is_behind else BASELINE
        leaders = (name for name in standings if enough and self.difference(name, default).low > 0)
        return Verdict(
            list(standings.values()),
            advised=standings[next(leaders, default)],
            customers=customers,
            picks=list(dict.fromkeys(f.chosen[AUTO] for f in self.folds if AUTO in f.chosen)),
            are_alike=bool(np.median([one.score for one in standings.values()]) >= ALIKE_FROM),
        )

    def _standing(self, model: str, enough: bool) -> Standing:
        gain, base = self.difference(model, BASELINE), self.metrics[BASELINE][self.headline]
        return Standing(
            model,
            self.metrics[model][self.headline],
            self.lift(model, BASELINE),
            lift_range=(gain.low / base, gain.high / base) if base and enough else None,
            is_ahead=enough and gain.low > 0,
            is_behind=enough and gain.high < 0,
            is_same=all(
                np.array_equal(f.values[model][self.headline], f.values[BASELINE][self.headline])
                for f in self.folds
            ),
        )

    def verdict(self) -> str:
        """Say which model to use and how sure that is, or how reminders did if those lead."""
        reminders = self.leading_reminders
        text = f"{self.advice.title}. {self.advice.reasons}"
        parts = text, self.against_verdict(), reminders.verdict() if reminders else ""
        return " ".join(filter(None, parts))

    @property
    def standings(self) -> list[Standing]:
        """The best model first, and the present system last."""
        present = [self._standing(PRESENT, not self.advice.is_thin)] if self.against else []
        return [*self.advice.standings, *present]

    def summary(self) -> TextTable:
        """Return each model's main figures."""
        header = [f"against {BASELINE} (95%)", "too early"]
        if self.against:
            header.append(f"gain over {PRESENT} (95%)")
        rows = []
        for one in self.standings:
            early = figure(self.metrics[one.name].get("too_early"), ".0%")
            rows.append([one.name, figure(one.score), self.advice.against_baseline(one), early])
            if self.against:
                gain = self.difference(one.name, PRESENT)
                rows[-1].append("" if one.name == PRESENT else _with_interval(gain))
        tests, first = sum(len(fold.customers) for fold in self.folds), self.folds[0].cutoff
        title = f"Mode {self.mode}: {tests:,} tests in {len(self.folds)} week(s) from {first}"
        return TextTable(title, ["model", self.headline, *header], rows)

    def __repr__(self) -> str:
        return f"<Evaluation of mode {self.mode} in {len(self.folds)} week(s): {self.verdict()}>"

    def _repr_html_(self) -> str:
        parts: list[TextTable | str] = [self.summary(), self.verdict()]
        parts += self.against.notes if self.against else []
        if self.due:
            parts += [summaries.due_table(self.due), self.due.verdict()]
        if self.reminders:
            parts.append(summaries.reminder_table(self.reminders))
            parts += [] if self.leading_reminders else [self.reminders.verdict()]
        return notebook.html_of(parts)

    def table(self, frame: FrameKind | None = None) -> Any:
        """Return a frame with a row for each model and a column for each metric."""
        names = dict.fromkeys(metric for means in self.metrics.values() for metric in means)
        columns = {name: [means.get(name) for means in self.metrics.values()] for name in names}
        return as_frame(pa.table({"model": self.models, **columns}), frame or self.frame_kind)

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the single customers' values, ready for JSON."""
        baselines = [name for name in ("rcp", BASELINE, PRESENT) if name in self.models]
        models: dict[str, dict[str, Any]] = {}
        for model in self.models:
            models[model] = {**self.metrics[model]}
            models[model]["by_fold"] = [fold.mean(model, self.headline) for fold in self.folds]
            if "rcp" in baselines:
                models[model]["lift_over_rcp"] = {m: self.lift(model, "rcp", m) for m in LIFTED}
            for name in baselines:
                models[model][f"gain_over_{name}"] = self.difference(model, name)._asdict()
            if self.against and (listed := self.difference_where_listed(model)):
                models[model]["gain_over_present_where_listed"] = listed._asdict()
        return {
            "mode": self.mode,
            "headline": self.headline,
            "best": self.best,
            "advised": self.advice.advised.name,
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
            "against": asdict(self.against) if self.against else None,
            "due": self.due.to_dict() if self.due else None,
            "reminders": self.reminders.to_dict() if self.reminders else None,
        }
