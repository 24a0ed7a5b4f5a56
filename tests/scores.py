"""A backtest's result with scores made up to order."""

from datetime import date

import numpy as np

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
