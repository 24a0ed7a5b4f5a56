"""A backtest as tables for a terminal."""

from collections.abc import Iterable, Sequence

from buyagain.evaluation import summaries
from buyagain.evaluation.measures import RANKS
from buyagain.evaluation.results import LIFTED, Evaluation
from buyagain.models.registry import PRESENT
from buyagain.output.terminal import figure, print_table

SOURCE = "source_recall:"


def print_comparison(evaluation: Evaluation, *, brief: bool = False) -> None:
    metrics, folds = evaluation.metrics, evaluation.folds
    models = evaluation.ranked + [PRESENT] * bool(evaluation.against)

    def print_metrics(title: str, names: Sequence[str], header: Iterable[str]) -> None:
        rows = ([model, *(figure(metrics[model].get(n)) for n in names)] for model in models)
        print_table(title, ["model", *header], rows)

    print_table(*evaluation.summary())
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
        print_table(*summaries.due_table(evaluation.due))
        print_table(*summaries.calibration_table(evaluation.due))
        print(evaluation.due.verdict(), end="\n\n")
    if evaluation.reminders and not brief:
        print_table(*summaries.reminder_table(evaluation.reminders))
        if not evaluation.leading_reminders:
            print(evaluation.reminders.verdict(), end="\n\n")
    if "auto" in metrics:
        print("auto chose, week by week: " + ", ".join(fold.chosen["auto"] for fold in folds) + ".")
    print(evaluation.verdict())
