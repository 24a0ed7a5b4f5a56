"""What each feature family adds on the validation weeks, and what it costs.

The ranker's network, being quick to train, stands in for the whole. It is trained before week 8
from the end and before week 6, and answers the two weeks that follow.
"""

import time
from dataclasses import replace

import numpy as np

from benchmarks.datasets import SETS, dataset
from benchmarks.tables import arguments, publish
from buyagain.arrays import owners_of
from buyagain.days import WEEK, to_day
from buyagain.features.family import Family, FeatureInputs, featurize
from buyagain.learners.network import Network
from buyagain.learners.scaling import FeatureScaler
from buyagain.models import feature_ranker
from buyagain.models.logistic import Logistic
from buyagain.ranking.metrics import DEPTH, Hits
from buyagain.ranking.selection import Selector
from buyagain.ranking.targets import splits_between
from buyagain.recommender.builder import LedgerBuilder
from buyagain.settings import FITTED_MODES, Settings
from buyagain.top_k import Scored


def on_days(matching):
    """A family of one feature: the share of their purchases whose age is `matching`."""

    def fill(batch, out):
        pairs, own = batch.histories.pairs, batch.candidates.pairs
        found = np.bincount(owners_of(pairs.rows), matching(batch.day - batch.histories.days))
        out[0] = np.where(own >= 0, (found / pairs.counts)[own], np.nan)

    return Family({f"tried_{id(matching)}": ""}, fill)


# Tried and not kept.
feature_ranker.FAMILIES["weekday"] = on_days(lambda ages: ages % WEEK == 0)
feature_ranker.FAMILIES["season"] = on_days(lambda ages: abs(ages % 365 - 182) > 150)
EVERY = [*feature_ranker.FAMILIES, "neighbours", "taste"]


def ablate(data, mode):
    """Return each family's gain in the headline metric, and its microseconds a customer."""
    model = Logistic(",".join(EVERY), ",".join(EVERY))
    families = dict(zip(EVERY, model.families(mode), strict=True))
    owner = np.array([name for name, family in families.items() for _ in family.features])
    used = set(Logistic().family_names(mode))
    trials = {"": used} | {name: used ^ {name} for name in EVERY}
    scores, seconds, customers = {name: [] for name in trials}, dict.fromkeys(EVERY, 0.0), 0
    for cutoff in (data.day - 4 * WEEK, data.day - 2 * WEEK):
        past, tests = data.until(cutoff), []
        examples = model.examples(past, model.training_splits(past, mode), mode)
        model.fit_item_models(past.sample, past.statistics(), mode)
        for start in (cutoff, cutoff + WEEK):
            statistics = data.statistics(start)
            for asked in splits_between(
                data.sample, mode, start, start + WEEK, data.settings, 1000
            ):
                rows = model.rows(asked.past, statistics, asked.day, mode)
                tests.append((Selector(statistics, mode), asked, rows))
                customers += len(asked.past)
                for name, family in families.items():
                    began = time.thread_time()
                    featurize(
                        [family], FeatureInputs(asked.past, statistics, asked.day, rows.candidates)
                    )
                    seconds[name] += time.thread_time() - began
        for name, chosen in trials.items():
            kept = np.isin(owner, list(chosen))
            known = replace(examples, features=examples.features[kept])
            inputs = FeatureScaler.fit(known.features)
            network = Network.fit(inputs.by_candidate(known.features), known)
            for selector, asked, (listed, features) in tests:
                scored = Scored(*listed[:2], network.predict(inputs(features[kept])))
                ranking = selector.select(scored, asked.past, asked.day, DEPTH[mode])
                scores[name] += Hits.of(ranking, asked.future, DEPTH[mode]).headline(mode).tolist()
    lifts = {name: np.mean(scores[name]) / np.mean(scores[""]) - 1 for name in EVERY}
    return {n: (-lifts[n] if n in used else lifts[n], seconds[n] / customers * 1e6) for n in EVERY}


def main() -> None:
    asked, found = arguments(__doc__).parse_args(), {}
    for name in SETS:
        given = dataset(asked.data, name, validation=True)
        builder = LedgerBuilder.of(given["orders"], given["products"], until=to_day(given["until"]))
        for mode in FITTED_MODES:
            found[mode, name] = ablate(builder.training_data(Settings()), mode)
            print(name, mode, {n: f"{x[0]:+.1%}" for n, x in found[mode, name].items()}, flush=True)
    rows = [
        [
            family,
            ", ".join(m for m in FITTED_MODES if family in Logistic().family_names(m)) or "neither",
            *(
                " / ".join(f"{found[m, name][family][0]:+.1%}" for name in SETS)
                for m in FITTED_MODES
            ),
            f"{found['basket', 'Ta-Feng'][family][1]:.1f} µs",
        ]
        for family in EVERY
    ]
    publish("ablation", ["family", "used in", *FITTED_MODES, "cost"], rows, asked.write)


if __name__ == "__main__":
    main()
