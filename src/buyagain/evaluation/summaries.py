"""The backtests of due dates and reminders as tables, for a terminal or a notebook."""

from buyagain.evaluation.due import DueEvaluation
from buyagain.evaluation.reminders import ReminderEvaluation
from buyagain.output.terminal import TextTable, figure

DUE_COLUMNS = {
    "log_loss_7": ("log-loss, 7 days", ".4f"),
    "log_loss_28": ("log-loss, 28 days", ".4f"),
    "level": ("observed / predicted", ".2f"),
    "median_error": ("median days off", ".0f"),
    "mean_error": ("mean days off", ".1f"),
    "coverage": ("in 80% range", ".0%"),
}


def due_table(due: DueEvaluation) -> TextTable:
    reorders, days = sum(window.observed for window in due.windows), due.within * len(due.windows)
    return TextTable(
        f"Due dates: {reorders:,} reorders in {days} days from {due.windows[0].cutoff}",
        ["method", *(label for label, _ in DUE_COLUMNS.values())],
        [
            [method, *(figure(found.get(name), form) for name, (_, form) in DUE_COLUMNS.items())]
            for method, found in due.methods.items()
        ],
    )


def calibration_table(due: DueEvaluation) -> TextTable:
    return TextTable(
        f"Calibration at {due.within} days",
        ["probability", "pairs", "predicted", "observed"],
        [
            [
                f"{b.low:.1f} to {b.high:.1f}",
                f"{b.pairs:,}",
                f"{b.predicted:.1%}",
                f"{b.observed:.1%}",
            ]
            for b in due.bands
        ],
    )


def reminder_table(found: ReminderEvaluation) -> TextTable:
    return TextTable(
        f"Reminders: {found.messages:,} messages each in {found.days} days from {found.cutoff}",
        [
            "method",
            "reorders reached",
            "messages followed",
            "messages if uncut",
            "reached if uncut",
        ],
        [
            [
                name,
                f"{own.caught:.1%}",
                f"{own.followed:.1%}",
                f"{own.own_messages:,}",
                f"{own.own_caught:.1%}",
            ]
            for name, own in found.methods.items()
        ],
    )
