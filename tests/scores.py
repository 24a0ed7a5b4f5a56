"""A backtest's result with scores made up to order."""

from datetime import date

import numpy as np

from buyagain.evaluation.reminders import ReminderEvaluation, Result
from buyagain.evaluation.results import Evaluation, Fold


def evaluation_of(gains, customers=400, pick="boosted", noise=0.1):
    """`frequency` scores 0.4, and each other model its gain more, on average."""
    random = np.random.default_rng(0)
    values = {}
    for name, gain in gains.items():
        own = random.normal(0, noise, customers)
        values[name] = {"ndcg@3": 0.4 + gain + own - own.mean()}
    values["frequency"] = {"ndcg@3": np.full(customers, 0.4)}
    chosen = {name: pick if name == "auto" else name for name in values}
    fold = Fold(date(2025, 1, 1), np.arange(customers), values, chosen)
    return Evaluation("again", [fold], None, None, {})


def reminders_of(ours, theirs, reorders=1000):
    """The shares of reorders that `remind` and a fixed delay caught, their gap known to ±0.02."""
    methods = {
        "remind": Result(ours, 0.3, 900, ours, 0, 0),
        "30 days": Result(theirs, 0.2, 1200, 0.75, ours - theirs - 0.02, ours - theirs + 0.02),
    }
    return ReminderEvaluation(date(2025, 1, 1), 56, reorders, 900, methods)
