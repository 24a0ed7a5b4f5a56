"""buyagain with its defaults, fitting one mode. The option is the model's name."""

import importlib
import sys

import buyagain
from benchmarks.peers.contest import Fitted, K, compete
from buyagain.days import to_day

# buyagain imports these on first use. The peers' imports are not timed either.
for module in ("buyagain.recommender", "buyagain.ingest", "implicit", "scipy.special"):
    importlib.import_module(module)
if sys.argv[-1] == "auto":
    importlib.import_module("lightgbm")


def fit(orders, day, model):
    mode = "again" if model == "bgnbd" else "basket"
    fitted = buyagain.fit(orders, model=model, modes=[mode], due=False)
    chosen = fitted.models[mode].name
    note = "" if chosen == model else f"chose `{chosen}`"
    everyone = orders["customer"].nunique()

    def recommend(customers):
        named = None if len(customers) == everyone else customers
        return fitted.recommend(named, mode=mode, at=day.date(), k=K)

    def quickest(customer):
        return fitted.answer(fitted.history(str(customer)), to_day(day.date()), mode, K)

    return Fitted(recommend, quickest, note)


compete(fit)
