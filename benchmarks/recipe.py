"""Compare the RetailHero recipe's rankers on the same rows, and its sources of candidates."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.datasets import SETS, dataset
from benchmarks.environments import run_module
from benchmarks.tables import arguments, publish
from buyagain.days import WEEK
from buyagain.evaluation.measures import source_recall
from buyagain.models.registry import create
from buyagain.models.retailhero import FROM_EACH_SOURCE, OBJECTIVES, RetailHero
from buyagain.numeric.top_k import Scored
from buyagain.ranking.candidates import blend, for_everyone
from buyagain.ranking.metrics import Hits, paired_difference
from buyagain.ranking.selection import Selector
from buyagain.ranking.targets import splits_between
from buyagain.recommender.lifecycle.builder import LedgerBuilder
from buyagain.settings import Settings

# Choices are made from these tables, so they come from a validation week.
WEEKS_BACK = 7
SIMPLE = {
    "frequency": "own history, then popular",
    "itemknn": "`itemknn`",
    "als": "`als`",
    "tifuknn": "`tifuknn`",
}


def validation_week(data, name):
    """Return the shop as the week begins, and what a third of customers, unseen, bought in it."""
    given = dataset(data, name)
    whole = LedgerBuilder.of(given["orders"], given["products"]).training_data(Settings())
    data = replace(whole.until(whole.day - WEEK * WEEKS_BACK), held_out=lambda keys: keys % 3 == 0)
    unseen = whole.sample.take(np.flatnonzero(data.held_out(whole.sample.keys)))
    return data, list(splits_between(unseen, "basket", data.day, data.day + WEEK, data.settings))


def elsewhere(library, model, examples, features):
    """Train another library as `model` is set up; return its scores and its training time."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "rows.npz"), Path(folder, "scores.npz")
        np.savez(
            source, train=examples.features.T, bought=examples.bought.astype(int),
            sizes=examples.sizes, test=features.T,
            trees=model.trees, learning_rate=model.learning_rate, leaves=model.leaves,
        )  # fmt: skip
        run_module("boosters", "boosters", library, source, target)
        with np.load(target) as result:
            return result["scores"], float(result["seconds"])


def rankers(data, asked):
    model, statistics = RetailHero(), data.statistics()
    model.max_lists //= 2
    examples = model.examples(data, model.training_splits(data, "basket"), "basket")
    model.fit_item_models(data.sample, statistics, "basket")
    rows = [model.rows(split.past, statistics, split.day, "basket") for split in asked]
    features = np.hstack([own.features for own in rows])
    selector = Selector(statistics, "basket")

    def mnap(lists):
        rankings = (
            selector.select(s, q.past, q.day, 30) for s, q in zip(lists, asked, strict=True)
        )
        hits = (Hits.of(r, q.future, 30) for r, q in zip(rankings, asked, strict=True))
        return np.concatenate([own.mnap() for own in hits])

    def of_rows(scores):
        parts = np.split(scores, np.cumsum([len(own.candidates.products) for own in rows])[:-1])
        return mnap(Scored(*own.candidates[:2], s) for own, s in zip(rows, parts, strict=True))

    results = {}
    for model.objective in OBJECTIVES:
        start = time.perf_counter()
        model.learn(examples, "basket")
        seconds = time.perf_counter() - start
        results[f"LightGBM `{model.objective}`"] = of_rows(model.predict(features)), seconds
    for library, label in ("xgboost", "XGBoost `rank:ndcg`"), ("catboost", "CatBoost `YetiRank`"):
        scores, seconds = elsewhere(library, model, examples, features)
        results[label] = of_rows(scores), seconds
    for name, label in SIMPLE.items():
        simple, start = create(name), time.perf_counter()
        simple.fit(data, "basket")
        seconds = time.perf_counter() - start
        lists = (simple.score(q.past, statistics, q.day, "basket") for q in asked)
        results[label] = mnap(lists), seconds

    first, _ = next(iter(results.values()))
    print(f"{len(examples.bought):,} training rows, {len(first):,} customers tested")
    for label, (values, seconds) in results.items():
        gain = paired_difference(values - first, np.arange(len(first)))
        against = "" if values is first else f"{gain.mean:+.4f} ± {gain.high - gain.mean:.4f}"
        yield [label, f"{values.mean():.4f}", against, f"{seconds:.1f} s"]


class MoreSources(RetailHero):
    """The recipe's sources, and two that it lacks."""

    def sources(self, histories, statistics):
        factors, recipe = self.item_models.factors, super().sources(histories, statistics)
        return recipe | {
            "the recipe's five": blend(histories, list(recipe.values()), len(statistics)),
            "als": factors.suggest(factors.solve(histories.pairs), FROM_EACH_SOURCE),
            "trending": for_everyone(statistics.bestsellers[:FROM_EACH_SOURCE], histories),
        }


def recall_of_sources(data, asked):
    model, statistics = MoreSources(map_products=0), data.statistics()
    model.fit_item_models(data.sample, statistics, "basket")
    days = [source_recall(model, statistics, split) for split in asked]
    return {name: np.concatenate([day[name] for day in days]).mean() for name in days[0]}


def main():
    parser = arguments(__doc__)
    parser.add_argument("--rankers-on", choices=SETS, default="Ta-Feng")
    options = parser.parse_args()
    weeks = {name: validation_week(options.data, name) for name in SETS}
    recalls = [recall_of_sources(*week) for week in weeks.values()]
    table = [[name.partition(":")[2], *(f"{r[name]:.3f}" for r in recalls)] for name in recalls[0]]
    publish("recipe-sources", ["Source", *SETS], table, options.write)
    header = ["Scorer", "MNAP@30", "Against `lambdarank`, 95%", "Training"]
    publish("rankers", header, list(rankers(*weeks[options.rankers_on])), options.write)


if __name__ == "__main__":
    main()
