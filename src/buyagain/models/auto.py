"""`auto`: the learned ranker where there is enough to learn from, and else a simple model."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from buyagain.arrays import FloatArray, IntArray, some_rows
from buyagain.models.base import Model
from buyagain.models.boosted import Boosted
from buyagain.models.registry import SIMPLE, create
from buyagain.ranking.metrics import DEPTH, HEADLINE, Hits, paired_difference
from buyagain.ranking.selection import Selector
from buyagain.ranking.targets import WEEK, Question
from buyagain.ranking.training import Examples
from buyagain.settings import Mode
from buyagain.statistics.products import ProductStatistics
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
PROBE_LISTS = 6_000

Trial = Sequence[tuple[ProductStatistics, Question]]


def choose(shop: Shop, mode: Mode, options: Mapping[str, Any]) -> tuple[Model, str]:
    """Return a model fitted through the last day, and a sentence on why it was chosen."""
    boosted = create("boosted", options)
    assert isinstance(boosted, Boosted)
    lessons = boosted.lessons(shop, mode)
    lists = sum(len(question.past) for asked in lessons.values() for question in asked)
    metric = HEADLINE[mode]
    if lists < LEAST_LISTS or len(lessons) < 2:
        trial = _trial(shop, lessons)
        model, scores = _best_simple(trial, mode, options)
        if not trial:
            return model, f"chose {model.name}, as there are too few orders to compare models on."
        return model, (
            f"chose {model.name} ({metric} {scores.mean():.3f} on the latest days), as {lists:,} "
            "outcomes are too few to train a ranker on."
        )

    if len(shop.sample) < CUSTOMERS_FOR_TREES and "trees" not in options:
        boosted.trees = 0
    examples, simple, figures = boosted.examples(shop, lessons, mode), create(SAFEST, options), ""
    # One week's customers share its promotions, so a defeat counts only if the week before agrees.
    for week in (1, 2):
        start, end = shop.day - week * WEEK, shop.day - (week - 1) * WEEK
        held_out = {day: asked for day, asked in lessons.items() if start <= day < end}
        if not held_out or examples is None or not (examples.days < start).any():
            continue
        trial = _trial(shop, held_out)
        rival, theirs = _best_simple(trial, mode, options)
        ours = _scores(_probe(boosted, examples, shop.until(start), mode, week > 1), trial, mode)
        if not figures:
            simple, figures = (
                rival,
                (
                    f" ({metric} on the latest days: {ours.mean():.3f} for a quick ranker, "
                    f"{theirs.mean():.3f} for {rival.name})"
                ),
            )
        if paired_difference(theirs - ours, _customers(trial)).low <= 0:
            boosted.finish(shop, examples, mode)
            return boosted, f"chose boosted{figures}."
    if not figures:
        return simple, f"chose {simple.name}, as the last weeks are too quiet to try a ranker on."
    return simple, f"chose {simple.name}, which clearly beat the ranker{figures}."


def _probe(boosted: Boosted, examples: Examples, past: Shop, mode: Mode, refit: bool) -> Boosted:
    """Return the ranker's quick network, having seen nothing from the morning of `past` on."""
    probe, earlier = copy.copy(boosted), np.flatnonzero(examples.days < past.day)
    probe.trees = 0
    probe.learn(examples.lists(earlier[some_rows(len(earlier), PROBE_LISTS)]), mode)
    if refit:  # else its company is still that of the latest replayed week
        probe.fit_company(past.sample, past.statistics(), mode)
    return probe


def _trial(shop: Shop, lessons: Mapping[int, list[Question]]) -> Trial:
    trial: list[tuple[ProductStatistics, Question]] = []
    for start in sorted(lessons, reverse=True)[:TRIAL_STRETCHES]:
        if len(_customers(trial)) < TRIAL_LISTS:
            statistics = shop.statistics(start)
            trial += [(statistics, question) for question in lessons[start]]
    return trial


def _customers(trial: Trial) -> IntArray:
    return np.concatenate([np.zeros(0, np.uint32), *(question.past.keys for _, question in trial)])


def _scores(model: Model, trial: Trial, mode: Mode) -> FloatArray:
    scores: list[FloatArray] = [np.zeros(0)]
    for statistics, question in trial:
        scored = model.score(question.past, statistics, question.day, mode)
        ranking = Selector(statistics, mode).select(
            scored, question.past, question.day, DEPTH[mode]
        )
        scores.append(Hits.of(ranking, question.future, DEPTH[mode]).headline(mode))
    return np.concatenate(scores)


def _best_simple(trial: Trial, mode: Mode, options: Mapping[str, Any]) -> tuple[Model, FloatArray]:
    """Return the best simple model, unless its lead over the safest may well be luck."""
    scores = {name: _scores(create(name, options), trial, mode) for name in SIMPLE}
    best = SAFEST
    if trial:
        leader = max(scores, key=lambda name: scores[name].mean())
        lead = paired_difference(scores[leader] - scores[SAFEST], _customers(trial))
        if lead.mean > (lead.high - lead.low) / 4:  # about one standard error
            best = leader
    return create(best, options), scores[best]
