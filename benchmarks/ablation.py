"""What each feature family adds on the validation weeks, and what it costs.

The ranker's network, being quick to train, stands in for the whole. It is trained before week 8
from the end and before week 6, and answers the two weeks that follow, once with each seed.
"""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import ttest_1samp

from benchmarks.datasets import SETS, dataset
from benchmarks.tables import arguments, publish
from buyagain.days import WEEK, to_day
from buyagain.features.family import FeatureInputs, featurize
from buyagain.learners.network import Network
from buyagain.learners.scaling import FeatureScaler
from buyagain.models import feature_ranker
from buyagain.models.boosted import TRAINING
from buyagain.models.logistic import Logistic
from buyagain.numeric.top_k import Scored
from buyagain.ranking.metrics import DEPTH, Hits
from buyagain.ranking.selection import Selector
from buyagain.ranking.targets import splits_between
from buyagain.recommender.lifecycle.builder import LedgerBuilder
from buyagain.settings import FITTED_MODES, Settings

SEEDS = 5
EVERY = [*feature_ranker.FAMILIES, "neighbours", "taste"]
# Families that overlap hide each other's worth, so the weakest are also left out together.
TRIALS = [*EVERY, "price,rhythm,affinity"]


def ablate(data, mode):
    """Return each trial's gains in the headline metric, by seed, and microseconds a customer."""
    model = Logistic(",".join(EVERY), ",".join(EVERY))
    families = dict(zip(EVERY, model.families(mode), strict=True))
    owner = np.array([name for name, family in families.items() for _ in family.features])
    used = set(Logistic().family_names(mode))
    trials = {"": used} | {name: used ^ set(name.split(",")) for name in TRIALS}
    totals = {name: np.zeros(SEEDS) for name in trials}
    seconds, customers = dict.fromkeys(EVERY, 0.0), 0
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
            for seed in range(SEEDS):
                network = Network.fit(
                    inputs.by_candidate(known.features), known, TRAINING[mode].max_steps, seed
                )
                for selector, asked, (listed, features) in tests:
                    scored = Scored(*listed[:2], network.predict(inputs(features[kept])))
                    ranking = selector.select(scored, asked.past, asked.day, DEPTH[mode])
                    hits = Hits.of(ranking, asked.future, DEPTH[mode])
                    totals[name][seed] += hits.headline(mode).sum()
    return {
        name: Worth(
            (totals[name] / totals[""] - 1) * (1 if trials[name] > used else -1),
            sum(seconds[family] for family in name.split(",")) / customers * 1e6,
        )
        for name in TRIALS
    }


class Worth(NamedTuple):
    gains: np.ndarray
    microseconds: float

    def __str__(self):
        """The mean gain, in bold where the seeds' 95% interval leaves out 0."""
        is_clear = ttest_1samp(self.gains, 0).pvalue < 0.05
        return ("**{:+.1%}**" if is_clear else "{:+.1%}").format(self.gains.mean())


def main() -> None:
    asked, found = arguments(__doc__).parse_args(), {}
    for name in SETS:
        given = dataset(asked.data, name, validation=True)
        builder = LedgerBuilder.of(given["orders"], given["products"], until=to_day(given["until"]))
        for mode in FITTED_MODES:
            found[mode, name] = ablate(builder.training_data(Settings()), mode)
            print(name, mode, {n: str(x) for n, x in found[mode, name].items()}, flush=True)
    used = {mode: set(Logistic().family_names(mode)) for mode in FITTED_MODES}
    rows = [
        [
            trial.replace(",", " + "),
            ", ".join(m for m in FITTED_MODES if used[m] >= set(trial.split(","))) or "neither",
            *(" / ".join(str(found[m, name][trial]) for name in SETS) for m in FITTED_MODES),
            f"{found['basket', 'Ta-Feng'][trial].microseconds:.1f} µs",
        ]
        for trial in TRIALS
    ]
    publish("ablation", ["family", "used in", *FITTED_MODES, "cost"], rows, asked.write)


if __name__ == "__main__":
    main()
