"""A backtest as tables for a terminal."""

from collections.abc import Iterable, Sequence

from buyagain.evaluation.due import DueEvaluation
from buyagain.evaluation.measures import RANKS
from buyagain.evaluation.reminders import ReminderEvaluation
from buyagain.evaluation.results import LIFTED, Evaluation
from buyagain.evaluation.verdict import BASELINE, Standing
from buyagain.terminal import figure, print_table

SOURCE = "source_recall:"
DUE_COLUMNS = {
    "log_loss_7": ("log-loss, 7 days", ".4f"),
    "log_loss_28": ("log-loss, 28 days", ".4f"),
    "level": ("observed / predicted", ".2f"),
    "median_error": ("median days off", ".0f"),
    "mean_error": ("mean days off", ".1f"),
    "coverage": ("in 80% range", ".0%"),
}


def print_comparison(evaluation: Evaluation, *, brief: bool = False) -> None:
    metrics, headline, folds = evaluation.metrics, evaluation.headline, evaluation.folds
    models = evaluation.ranked

    def print_metrics(title: str, names: Sequence[str], header: Iterable[str]) -> None:
        rows = ([model, *(figure(metrics[model].get(n)) for n in names)] for model in models)
        print_table(title, ["model", *header], rows)

    def summary(one: Standing) -> list[str]:
        early = figure(metrics[one.name].get("too_early"), ".0%")
        return [one.name, figure(one.score), evaluation.advice.against_baseline(one), early]

    tests = sum(len(fold.customers) for fold in folds)
    print_table(
        f"Mode {evaluation.mode}: {tests:,} tests in {len(folds)} week(s) from {folds[0].cutoff}",
        ["model", headline, f"against {BASELINE} (95%)", "too early"],
        map(summary, evaluation.advice.standings),
    )
    if evaluation.mode == "again" and not brief:
        lifts = (
            [m, *(figure(evaluation.lift(m, "rcp", n), "+.1%") for n in LIFTED)] for m in models
        )
        print_table("Lift over rcp", ["model", *LIFTED], lifts)
    for metric in () if brief else ("precision", "recall", "ndcg"):
        title = f"{metric} by rank" + ", empty places as misses" * (metric == "precision")
        print_metrics(title, [f"{metric}@{k}" for k in RANKS], map(str, RANKS))
    if evaluation.mode == "basket" and not brief:
        apart = [
            f"{part}_{name}" for part in ("repeat", "new") for name in ("recall@10", "mnap@30")
        ]
        print_metrics("Repeat and new products apart", apart, (n.replace("_", " ") for n in apart))
        for model, means in metrics.items():
            if rows := [(n.removeprefix(SOURCE), figure(means[n])) for n in means if SOURCE in n]:
                print_table(f"Candidates of {model}", ["source", "share of the basket"], rows)
    if evaluation.due and not brief:
        print_due(evaluation.due)
        print()
    if evaluation.reminders and not brief:
        print_reminders(evaluation.reminders)
        if not evaluation.leading_reminders:
            print(evaluation.reminders.verdict(), end="\n\n")
    if "auto" in metrics:
        print("auto chose, week by week: " + ", ".join(fold.chosen["auto"] for fold in folds) + ".")
    print(evaluation.verdict())


def print_reminders(found: ReminderEvaluation) -> None:
    print_table(
        f"Reminders: {found.messages:,} messages each in {found.days} days from {found.cutoff}",
        [
            "method",
            "reorders reached",
            "messages followed",
            "messages if uncut",
            "reached if uncut",
        ],
        (
            [
                name,
                f"{own.caught:.1%}",
                f"{own.followed:.1%}",
                f"{own.own_messages:,}",
                f"{own.own_caught:.1%}",
            ]
            for name, own in found.methods.items()
        ),
    )


def print_due(due: DueEvaluation) -> None:
    reorders, days = sum(window.observed for window in due.windows), due.within * len(due.windows)
    print_table(
        f"Due dates: {reorders:,} reorders in {days} days from {due.windows[0].cutoff}",
        ["method", *(label for label, _ in DUE_COLUMNS.values())],
        (
            [method, *(figure(found.get(name), form) for name, (_, form) in DUE_COLUMNS.items())]
            for method, found in due.methods.items()
        ),
    )
    print_table(
        f"Calibration at {due.within} days",
        ["probability", "pairs", "predicted", "observed"],
        (
            [
                f"{b.low:.1f} to {b.high:.1f}",
                f"{b.pairs:,}",
                f"{b.predicted:.1%}",
                f"{b.observed:.1%}",
            ]
            for b in due.bands
        ),
    )
    print(due.verdict())
