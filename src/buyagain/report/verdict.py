"""Which model to use, how much better it is than counting, and how sure that is."""

from dataclasses import dataclass

import numpy as np

from buyagain.evaluation.results import LIFTED, Evaluation
from buyagain.evaluation.verdict import BASELINE
from buyagain.models.registry import AUTO

# Below this many tested customers, even the interval is not to be relied on.
FEW_CUSTOMERS = 30

DESCRIPTIONS = {
    "auto": "The default",
    "frequency": "Most often bought",
    "decayed": "Most often bought, recent orders counting more",
    "popular": "What the whole shop buys now",
    "rcp": "Products that many customers buy twice",
    "atd": "The product’s usual gap has passed",
    "pg": "The customer’s own rate of buying",
    "mpg": "Own rate, usual gap and repeat appeal",
    "bgnbd": "Own rate, and the chance they have stopped",
    "itemknn": "Products with the same buyers",
    "als": "Tastes shared with other customers",
    "tifuknn": "Own habits and those of similar customers",
    "logistic": "A weighted sum of many signals",
    "retailhero": "The winning RetailHero recipe",
    "boosted": "A small neural network and decision trees, over many signals",
}


@dataclass(frozen=True)
class Standing:
    """One model's result. The lift and its 95% range are shares of the baseline's score."""

    name: str
    description: str
    score: float
    lift: float | None
    low: float | None
    high: float | None
    is_ahead: bool
    is_behind: bool
    metrics: dict[str, float]
    lifts_over_rcp: list[float | None]


@dataclass(frozen=True)
class Verdict:
    standings: list[Standing]  # the best first
    advised: Standing
    baseline: Standing
    customers: int
    weeks_ahead: int  # in which the advised model beat the baseline

    @property
    def best(self) -> Standing:
        return self.standings[0]

    @property
    def is_thin(self) -> bool:
        return self.customers < FEW_CUSTOMERS


def verdict_of(evaluation: Evaluation) -> Verdict:
    customers = len(np.unique(np.concatenate([fold.customers for fold in evaluation.folds])))
    by_name = {name: _standing(evaluation, name, customers) for name in evaluation.models}
    # A tie goes to counting, since a model that only matches it has not beaten it.
    standings = sorted(by_name.values(), key=lambda one: (-one.score, one.name != BASELINE))
    best = standings[0].name
    # Of several models one always comes first, so leave the default only for a clear lead.
    default = AUTO if AUTO in by_name else BASELINE
    leads = customers >= FEW_CUSTOMERS and evaluation.difference(best, default).low > 0
    advised, metric = best if leads else default, evaluation.headline
    weeks_ahead = sum(
        (fold.mean(advised, metric) or 0) > (fold.mean(BASELINE, metric) or 0)
        for fold in evaluation.folds
    )
    return Verdict(standings, by_name[advised], by_name[BASELINE], customers, weeks_ahead)


def _standing(evaluation: Evaluation, name: str, customers: int) -> Standing:
    gain, base = evaluation.difference(name, BASELINE), evaluation.metrics[BASELINE]
    scale, enough = base[evaluation.headline], customers >= FEW_CUSTOMERS
    description = DESCRIPTIONS.get(name, "")
    if name == AUTO:
        choices = dict.fromkeys(fold.chosen[name] for fold in evaluation.folds)
        description += f", which picked {' or '.join(choices)}"
    has_rcp = evaluation.mode == "again" and "rcp" in evaluation.models
    return Standing(
        name,
        description,
        evaluation.metrics[name][evaluation.headline],
        evaluation.lift(name, BASELINE),
        gain.low / scale if scale and enough else None,
        gain.high / scale if scale and enough else None,
        enough and gain.low > 0,
        enough and gain.high < 0,
        evaluation.metrics[name],
        [evaluation.lift(name, "rcp", metric) for metric in LIFTED] if has_rcp else [],
    )
