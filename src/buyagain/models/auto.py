"""`auto`: the learned ranker where there is enough to learn from, and else a simple model."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from buyagain.arrays import FloatArray, IntArray
from buyagain.models.base import Model
from buyagain.models.boosted import Boosted
from buyagain.models.registry import SIMPLE, create
from buyagain.parallel import side_by_side
from buyagain.ranking.metrics import DEPTH, HEADLINE, Hits, paired_difference
from buyagain.ranking.selection import Selector
from buyagain.ranking.targets import WEEK, Question
from buyagain.ranking.training import Examples
from buyagain.settings import Mode
from buyagain.statistics.shop import Shop

# The ranker needs this many lists to learn from, each one customer's outcome in one week.
LEAST_LISTS = 1_000
# With fewer customers the network does alone, in a third of the time.
CUSTOMERS_FOR_TREES = 400
# Models are compared on at most so many lists, from at most so many stretches of days.
TRIAL_LISTS = 1_500
TRIAL_STRETCHES = 14
# Without evidence for another, this one is the safest: it needs nobody else's orders.
SAFEST = "decayed"
PROBE_LISTS = 4_000


class Trial(NamedTuple):
    customers: IntArray
    scores: dict[str, FloatArray]  # each model's main metric for each of the customers


def choose(shop: Shop, mode: Mode, options: Mapping[str, Any]) -> tuple[Model, str]:
    """Return a model fitted through the last day, and a sentence on why it was chosen."""
    boosted = create("boosted", options)
    assert isinstance(boosted, Boosted)
    lessons = boosted.lessons(shop, mode)
    lists = sum(len(question.past) for asked in lessons.values() for question in asked)
    metric, simple_models = HEADLINE[mode], {name: create(name, options) for name in SIMPLE}
    if lists < LEAST_LISTS or len(lessons) < 2:
        trial = _trial(shop, lessons, simple_models, mode)
        model = simple_models[_best_simple(trial)]
        if not lessons:
            return model, f"chose {model.name}, as there are too few orders to compare models on."
        score = trial.scores[model.name].mean()
        return model, (
            f"chose {model.name} ({metric} {score:.3f} on the latest days), as {lists:,} "
            "outcomes are too few to train a ranker on."
        )

    if len(shop.sample) < CUSTOMERS_FOR_TREES and "trees" not in options:
        boosted.trees = 0
    examples, untrained = boosted.examples(shop, lessons, mode), copy.copy(boosted)
    # The ranker nearly always wins, so it is trained while its trial is still under way.
    *_, (simple, why) = side_by_side(
        *boosted.last_jobs(shop, examples, mode),
        lambda: _verdict(shop, lessons, examples, untrained, simple_models, mode),
    )
    return simple or boosted, why


def _verdict(
    shop: Shop,
    lessons: Mapping[int, list[Question]],
    examples: Examples | None,
    boosted: Boosted,
    simple_models: Mapping[str, Model],
    mode: Mode,
) -> tuple[Model | None, str]:
    """Return a simple model if it is to be preferred, and a sentence on why."""
    simple, figures = simple_models[SAFEST], ""
    # One week's customers share its promotions, so a defeat counts only if the week before agrees.
    for week in (1, 2):
        start, end = shop.day - week * WEEK, shop.day - (week - 1) * WEEK
        held_out = {day: asked for day, asked in lessons.items() if start <= day < end}
        if not held_out or examples is None or not (examples.days < start).any():
            continue
        probe = _probe(boosted, examples, shop.until(start), mode, week > 1)
        trial = _trial(shop, held_out, {**simple_models, probe.name: probe}, mode)
        rival = simple_models[_best_simple(trial)]
        ours, theirs = trial.scores[probe.name], trial.scores[rival.name]
        if not figures:
            simple = rival
            figures = (
                f" ({HEADLINE[mode]} on the latest days: {ours.mean():.3f} for a quick ranker, "
                f"{theirs.mean():.3f} for {rival.name})"
            )
        if paired_difference(theirs - ours, trial.customers).low <= 0:
            return None, f"chose boosted{figures}."
    if not figures:
        return simple, f"chose {simple.name}, as the last weeks are too quiet to try a ranker on."
    return simple, f"chose {simple.name}, which clearly beat the ranker{figures}."


def _probe(boosted: Boosted, examples: Examples, past: Shop, mode: Mode, refit: bool) -> Boosted:
    """Return the ranker's quick network, having seen nothing from the morning of `past` on."""
    probe, end = copy.copy(boosted), int((examples.days < past.day).sum())  # weeks are in order
    probe.trees = 0
    probe.learn(examples.between(max(end - PROBE_LISTS, 0), end), mode)
    if refit:  # else its company is still that of the latest replayed week
        probe.fit_company(past.sample, past.statistics(), mode)
    return probe


def _trial(
    shop: Shop, lessons: Mapping[int, list[Question]], models: Mapping[str, Model], mode: Mode
) -> Trial:
    """Try all models on one morning at a time, as a large catalogue's statistics are large."""
    customers: list[IntArray] = [np.zeros(0, np.uint32)]
    scores: dict[str, list[FloatArray]] = {name: [np.zeros(0)] for name in models}
    for start in sorted(lessons, reverse=True)[:TRIAL_STRETCHES]:
        if sum(map(len, customers)) >= TRIAL_LISTS:
            break
        selector = Selector(shop.statistics(start), mode)
        for asked in lessons[start]:
            customers.append(asked.past.keys)
            for name, model in models.items():
                ranking = model.rank(selector, asked.past, asked.day, DEPTH[mode])
                scores[name].append(Hits.of(ranking, asked.future, DEPTH[mode]).headline(mode))
    return Trial(np.concatenate(customers), {n: np.concatenate(s) for n, s in scores.items()})


def _best_simple(trial: Trial) -> str:
    """Name the best simple model, unless its lead over the safest may well be luck."""
    if not len(trial.customers):
        return SAFEST
    leader = max(SIMPLE, key=lambda name: trial.scores[name].mean())
    lead = paired_difference(trial.scores[leader] - trial.scores[SAFEST], trial.customers)
    return leader if lead.mean > (lead.high - lead.low) / 4 else SAFEST  # about a standard error
