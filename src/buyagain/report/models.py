"""What the report says about the ranking models."""

from itertools import cycle
from typing import NamedTuple

import numpy as np

from buyagain.evaluation.measures import RANKS
from buyagain.evaluation.results import Evaluation
from buyagain.evaluation.verdict import BASELINE
from buyagain.models.two_stage import TwoStage
from buyagain.report.charts import PALETTE, Axis, Chart, Dot, Line

DRIVERS = 10
DESCRIPTIONS = {
    "auto": "The default",
    "present": "Your present system’s lists",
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


class Suggestions(NamedTuple):
    bought: int
    shown: int


def suggestions(evaluation: Evaluation, model: str, k: int) -> Suggestions:
    """Count the top `k` of all tested lists. Unlike precision@k, this leaves out empty places."""
    weeks = [fold.values[model] for fold in evaluation.folds]
    return Suggestions(
        bought=int(sum(np.rint(k * week[f"precision@{k}"]).sum() for week in weeks)),
        shown=int(sum(np.minimum(week["listed"], k).sum() for week in weeks)),
    )


def colours(evaluation: Evaluation) -> dict[str, str]:
    """The advised model comes first, and those past the palette's end are dashed."""
    advised = evaluation.advice.advised.name
    others = [one.name for one in evaluation.standings if one.name not in (advised, BASELINE)]
    spare = cycle([*PALETTE, *(f"{colour} dashed" for colour in PALETTE)])
    main = {advised: "ours"} | ({} if advised == BASELINE else {BASELINE: "yardstick"})
    return main | dict(zip(others, spare, strict=False))


def by_rank(evaluation: Evaluation, metric: str) -> Chart:
    def value(model: str, k: int) -> float:
        if metric != "precision":
            return evaluation.metrics[model][f"{metric}@{k}"]
        counted = suggestions(evaluation, model, k)
        return counted.bought / max(counted.shown, 1)

    style, lines, dots = ".2f" if metric == "ndcg" else ".0%", [], []
    for model, colour in reversed(colours(evaluation).items()):  # the last is drawn on top
        points = [(k, value(model, k)) for k in RANKS]
        lines.append(Line(points, colour))
        dots += [Dot(k, y, colour, f"{model}, up to {k}: {y:{style}}", 2.5) for k, y in points]
    x = Axis("Longest list allowed", RANKS[0], RANKS[-1], RANKS)
    return Chart(x, Axis.from_zero("", max(dot.y for dot in dots), style), lines=lines, dots=dots)


def drivers(evaluation: Evaluation) -> tuple[str, list[tuple[str, float]]] | None:
    """Return the advised model, or else any ranker that was trained, with its main signals."""
    for name in evaluation.advice.advised.name, *evaluation.fitted:
        model = evaluation.fitted.get(name)
        if isinstance(model, TwoStage) and model.trained:
            return name, model.drivers(evaluation.mode)[:DRIVERS]
    return None
