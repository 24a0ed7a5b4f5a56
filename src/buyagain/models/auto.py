"""`auto`: the learned ranker where there is enough to learn from, and else a simple model."""

import copy
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from buyagain.days import WEEK
from buyagain.learners.examples import Examples
from buyagain.models.base import Model
from buyagain.models.boosted import Boosted
from buyagain.models.registry import SIMPLE, create
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.ranking.metrics import DEPTH, HEADLINE, Hits, paired_difference
from buyagain.ranking.selection import Selector
from buyagain.ranking.targets import Split
from buyagain.settings import Mode
from buyagain.statistics.training_data import TrainingData

# The ranker needs this many lists to learn from, each one customer's outcome in one week.
MIN_LISTS = 1_000
# With fewer customers the network does alone, in a third of the time.
CUSTOMERS_FOR_TREES = 400
# Models are compared on at most so many lists, from at most so many periods.
COMPARED_LISTS = 1_500
COMPARED_PERIODS = 14
# Without evidence for another, this one is the safest: it needs nobody else's orders.
FALLBACK = "decayed"
PROBE_LISTS = 4_000


class Comparison(NamedTuple):
    customers: IntArray
    scores: dict[str, FloatArray]  # each model's main metric for each of the customers


def choose(data: TrainingData, mode: Mode, options: Mapping[str, Any]) -> tuple[Model, str]:
    """Return a model fitted through the last day, and a sentence on why it was chosen."""
    boosted = create("boosted", options)
    assert isinstance(boosted, Boosted)
    training_splits = boosted.training_splits(data, mode)
    lists = sum(len(question.past) for asked in training_splits.values() for question in asked)
    metric, simple_models = HEADLINE[mode], {name: create(name, options) for name in SIMPLE}
    if lists < MIN_LISTS or len(training_splits) < 2:
        comparison = _compare(data, training_splits, simple_models, mode)
        model = simple_models[_best_simple(comparison)]
        if not training_splits:
            return model, f"chose {model.name}, as there are too few orders to compare models on."
        score = comparison.scores[model.name].mean()
        return model, (
            f"chose {model.name} ({metric} {score:.3f} on the latest days), as {lists:,} "
            "outcomes are too few to train a ranker on."
        )

    if len(data.sample) < CUSTOMERS_FOR_TREES and "trees" not in options:
        boosted.trees = 0
    examples, untrained = boosted.examples(data, training_splits, mode), copy.copy(boosted)
    # The ranker nearly always wins, so it is trained while the comparison is still under way.
    judge = partial(_verdict, data, training_splits, examples, untrained, simple_models, mode)
    simple, why = boosted.finish(data, examples, mode, meanwhile=judge)
    return simple or boosted, why


def _verdict(
    data: TrainingData,
    training_splits: Mapping[int, list[Split]],
    examples: Examples | None,
    boosted: Boosted,
    simple_models: Mapping[str, Model],
    mode: Mode,
) -> tuple[Model | None, str]:
    """Return a simple model if it is to be preferred, and a sentence on why."""
    simple, figures = simple_models[FALLBACK], ""
    # One week's customers share its promotions, so a defeat counts only if the week before agrees.
    for week in (1, 2):
        start, end = data.day - week * WEEK, data.day - (week - 1) * WEEK
        held_out = {day: asked for day, asked in training_splits.items() if start <= day < end}
        if not held_out or examples is None or not (examples.days < start).any():
            continue
        probe = _probe(boosted, examples, data.until(start), mode, week > 1)
        comparison = _compare(data, held_out, {**simple_models, probe.name: probe}, mode)
        rival = simple_models[_best_simple(comparison)]
        ours, theirs = comparison.scores[probe.name], comparison.scores[rival.name]
        if not figures:
            simple = rival
            figures = (
                f" ({HEADLINE[mode]} on the latest days: {ours.mean():.3f} for a quick ranker, "
                f"{theirs.mean():.3f} for {rival.name})"
            )
        if paired_difference(theirs - ours, comparison.customers).low <= 0:
            return None, f"chose boosted{figures}."
    if not figures:
        return simple, f"chose {simple.name}, as the last weeks are too quiet to try a ranker on."
    return simple, f"chose {simple.name}, which clearly beat the ranker{figures}."


def _probe(
    boosted: Boosted, examples: Examples, past: TrainingData, mode: Mode, refit: bool
) -> Boosted:
    """Return the ranker's quick network, having seen nothing from the cutoff of `past` on."""
    probe, end = copy.copy(boosted), int((examples.days < past.day).sum())  # weeks are in order
    probe.trees = 0
    probe.learn(examples.between(max(end - PROBE_LISTS, 0), end), mode)
    if refit:  # else its item models are still those of the latest replayed week
        probe.fit_item_models(past.sample, past.statistics(), mode)
    return probe


def _compare(
    data: TrainingData,
    training_splits: Mapping[int, list[Split]],
    models: Mapping[str, Model],
    mode: Mode,
) -> Comparison:
    """Try all models at one cutoff at a time, as a large catalogue's statistics are large."""
    customers: list[IntArray] = [np.zeros(0, np.uint32)]
    scores: dict[str, list[FloatArray]] = {name: [np.zeros(0)] for name in models}
    for start in sorted(training_splits, reverse=True)[:COMPARED_PERIODS]:
        if sum(map(len, customers)) >= COMPARED_LISTS:
            break
        selector = Selector(data.statistics(start), mode)
        for asked in training_splits[start]:
            customers.append(asked.past.keys)
            for name, model in models.items():
                ranking = model.rank(selector, asked.past, asked.day, DEPTH[mode])
                scores[name].append(Hits.of(ranking, asked.future, DEPTH[mode]).headline(mode))
    return Comparison(np.concatenate(customers), {n: np.concatenate(s) for n, s in scores.items()})


def _best_simple(comparison: Comparison) -> str:
    """Name the best simple model, unless its lead over the safest may well be luck."""
    if not len(comparison.customers):
        return FALLBACK
    leader = max(SIMPLE, key=lambda name: comparison.scores[name].mean())
    lead = paired_difference(
        comparison.scores[leader] - comparison.scores[FALLBACK], comparison.customers
    )
    return leader if lead.mean > (lead.high - lead.low) / 4 else FALLBACK  # about a standard error
