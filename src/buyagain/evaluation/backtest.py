"""Rolling time splits: fit on what came before a week, and test on that week."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from buyagain.days import WEEK, DateLike, to_date, to_day
from buyagain.errors import DataError, UsageError
from buyagain.evaluation.against import Lists, PresentSystem
from buyagain.evaluation.due import evaluate_due
from buyagain.evaluation.measures import measure, measure_lists
from buyagain.evaluation.reminders import evaluate_reminders
from buyagain.evaluation.results import HAS_LIST, Evaluation, Fold
from buyagain.evaluation.verdict import BASELINE
from buyagain.ledger.shard import Shard
from buyagain.models.base import Model
from buyagain.models.registry import AUTO, PRESENT, SIMPLE, shared_settings
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray
from buyagain.progress import log, track
from buyagain.ranking.selection import Selector
from buyagain.ranking.targets import Split, splits_between
from buyagain.recommender.lifecycle import named_features
from buyagain.recommender.lifecycle.builder import LedgerBuilder, read
from buyagain.recommender.lifecycle.compiling import compile_ahead
from buyagain.recommender.lifecycle.fitting import fit_model
from buyagain.recommender.lifecycle.promotions import promotion_days
from buyagain.settings import FITTED_MODES, Mode, checked_mode
from buyagain.statistics.training_data import TrainingData

DEFAULT_MODELS = {
    "again": (AUTO, *SIMPLE),
    "basket": (AUTO, "itemknn", "frequency", "decayed", "popular"),
}
ALWAYS_SHOWN = {"again": ("rcp", BASELINE), "basket": (BASELINE,)}
# Mode `basket` tests one customer in this many each week, and keeps them out of that week's fit.
HELD_OUT_ONE_IN = 5
# More would narrow the intervals by nothing that matters.
MAX_TESTED_PER_WEEK = 50_000


def evaluate(
    orders: Any,
    *,
    products: Any = None,
    promotions: Any = None,
    models: str | Iterable[str] | None = None,
    against: Any = None,
    against_date: DateLike | None = None,
    mode: str = "again",
    folds: int = 4,
    until: DateLike | None = None,
    due: bool | None = None,
    reading: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Evaluation:
    """Backtest models on the last `folds` weeks before `until`, each week with its own fit.

    `frequency`, and `rcp` in mode `again`, are always included to compare with. `due` also tests
    due dates, on those weeks in windows of four, and the reminder list; by default it does so for
    `auto` in mode `again`.

    `against` is the shop's present system, which is scored as the model `present`: its lists, as
    files or a frame, made on `against_date` unless they have dates. Or it is a function, called
    for each week with the earlier purchases and the week's first day, that returns lists.
    """
    tested = checked_mode(mode, FITTED_MODES)
    if isinstance(models, str):
        models = [name.strip() for name in models.split(",") if name.strip()]
    names = list(dict.fromkeys([*(models or DEFAULT_MODELS[tested]), *ALWAYS_SHOWN[tested]]))
    shared = shared_settings(names, settings)
    if folds < 1:
        raise UsageError(f"{folds} folds were asked for. Give 1 or more weeks to test on.")
    if against is None and against_date is not None:
        raise UsageError("A date was given for lists, but no lists. Name them with --against.")
    present = None if against is None else PresentSystem(against, against_date, reading)
    days = promotion_days(promotions, reading)
    reading = {**(reading or {}), "features": shared.features}
    orders = read(orders, reading)
    compile_ahead(orders.line_count, names, due is not False)
    end = None if until is None else to_day(until)
    builder = LedgerBuilder.of(orders, products, until=end, reading=reading)
    data = builder.training_data(named_features.checked(builder, shared, products is not None))
    if present:
        present.match(data, builder.shards.renamed, orders.frame_kind)
        folds = present.testable_weeks(folds)
    evaluation = backtest(data, names, tested, folds, settings, present)
    named_features.warn_if_unused(evaluation.data, evaluation.fitted.values())
    if shared.features and (listed := evaluation.data.sample.attributes):
        log.warning(
            "The test weeks use today's values of %s. One that follows from later orders, such as "
            "'VIP', makes the backtest look too good.", ", ".join(listed),
        )  # fmt: skip
    if present:
        evaluation.against = present.findings
        for note in present.findings.notes:
            log.warning("%s", note)
    if due or (due is None and tested == "again" and AUTO in names):
        evaluation.due = evaluate_due(data, WEEK * folds, days)
        evaluation.reminders = evaluate_reminders(data, days)
    evaluation.frame_kind, evaluation.promotions = orders.frame_kind, days
    return evaluation


def backtest(
    all_data: TrainingData,
    names: Sequence[str],
    mode: Mode,
    folds: int,
    options: Mapping[str, Any],
    present: PresentSystem | None = None,
) -> Evaluation:
    evaluation = None
    for week in track(range(folds), "Backtesting", folds):
        data = all_data.until(all_data.day - WEEK * (week + 1))
        if mode == "basket":
            data = replace(data, held_out=partial(_held_out, turn=week))
        if not data.statistics().sums.any():
            break
        lists = present.lists_for(data.day) if present else None
        fitted = {name: fit_model(data, name, mode, options)[0] for name in names}
        if fold := tested_week(data, fitted, mode, lists):
            evaluation = evaluation or Evaluation(mode, [], all_data, data, fitted)
            evaluation.folds.insert(0, fold)
    if evaluation is None:
        happened = "bought a product again" if mode == "again" else "who was held out came back"
        raise DataError(
            f"There is nothing to test on: in the {folds} week(s) to {to_date(all_data.day - 1)}, "
            f"no customer {happened}. Raise --folds, or give orders with repeats over more time."
        )
    if len(evaluation.folds) < folds:
        log.info("Only %d of %d weeks had customers to test on.", len(evaluation.folds), folds)
    return evaluation


def _held_out(keys: IntArray, turn: int) -> BoolArray:
    return np.asarray(keys % HELD_OUT_ONE_IN == turn % HELD_OUT_ONE_IN)


def tested_week(
    data: TrainingData, fitted: Mapping[str, Model], mode: Mode, lists: Lists | None = None
) -> Fold | None:
    """Test models on the week from `data.day`, or return None if nobody can be tested."""
    selector, limit = Selector(data.statistics(), mode), MAX_TESTED_PER_WEEK // len(data.ledger) + 1

    def test(shard: Shard) -> list[tuple[IntArray, dict[str, dict[str, FloatArray]]]]:
        # Two ids may have one hash, so customers go through the split under their row numbers.
        keys, tested = shard.histories.keys, []
        histories = replace(shard.histories, keys=np.arange(len(keys)))
        if data.held_out:
            histories = histories.take(np.flatnonzero(data.held_out(keys)))
        end, own = data.day + WEEK, lists and lists.of(shard.customers)
        for asked in splits_between(histories, mode, data.day, end, data.settings, limit):
            rows, asked.past = asked.past.keys, replace(asked.past, keys=keys[asked.past.keys])
            values = {name: measure(model, selector, asked) for name, model in fitted.items()}
            if own:
                values[PRESENT] = _measure_present(own, shard.customers.take(rows), selector, asked)
            tested.append((asked.past.keys, values))
        return tested

    parts = [part for shard in data.ledger.map(test, "Testing") for part in shard]
    if not parts:
        return None
    values = {
        name: {metric: np.concatenate([own[name][metric] for _, own in parts]) for metric in first}
        for name, first in parts[0][1].items()
    }
    chosen = {name: model.name for name, model in fitted.items()}
    return Fold(to_date(data.day), np.concatenate([keys for keys, _ in parts]), values, chosen)


def _measure_present(
    lists: Lists, ids: pa.Array, selector: Selector, split: Split
) -> dict[str, FloatArray]:
    size = len(selector.statistics)
    ranking, has_list = lists.ranking(ids, split.past, split.day, selector.mode, size)
    return measure_lists(ranking, selector, split) | {HAS_LIST: has_list.astype(np.float32)}
