"""The nightly run. Each step is a command, with the settings that the file gives that command."""

import fcntl
import os
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, Literal, NamedTuple

import typer

from buyagain.cli.app import app
from buyagain.cli.config import DEFAULT_FILE, defaults_from
from buyagain.days import WEEK, DateLike
from buyagain.errors import BuyAgainError, UsageError
from buyagain.output.files import file_of
from buyagain.progress import log
from buyagain.recommender import load
from buyagain.recommender.lifecycle.saving import learn_from_feedback
from buyagain.reminders.delivery import set_aside
from buyagain.storage import folder

# Refit after a week of new orders, or once an export has added this much to them.
REFIT_DAYS, REFIT_GROWTH = WEEK, 1.5


class Step(NamedTuple):
    name: str
    status: Literal["ok", "failed", "skipped"]
    text: str


def nightly(config: str | Path = DEFAULT_FILE, *, at: DateLike | None = None) -> list[Step]:
    """Update, refit when that is due, remind and publish, and return how each step went.

    It works in the folder of the settings file, so that it finds the same model from anywhere.
    """
    config = Path(config).absolute()
    if not config.is_file():
        raise UsageError(
            f"There is no {config}. Write one with `buyagain init`, or name yours: "
            "buyagain --config FILE nightly"
        )
    with _alone(config), chdir(config.parent):
        night = _Night(config, {"at": str(at)} if at else {})
        if night.take_in_orders():
            night.remind()
            night.publish()
        else:
            night.skip_the_rest()
        return night.steps


@contextmanager
def _alone(config: Path) -> Iterator[None]:
    with config.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log.warning("Waiting for another nightly run to finish.")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


class _Night:
    def __init__(self, config: Path, day: dict[str, str]) -> None:
        self.commands: Any = typer.main.get_command(app)
        self.settings, self.day = defaults_from(config, self.commands), day
        self.steps: list[Step] = []
        if "model" not in self.settings["update"]:
            raise UsageError(f'{config} names no model folder. Add the line: folder = "model"')
        self.folder = Path(self.settings["update"]["model"])

    def run(self, name: str, changes: Mapping[str, Any], step: str | None = None) -> bool:
        """Run a command. A change to None takes a setting away."""
        command, settings = self.commands.commands[name], {**self.settings[name], **changes}
        given = {key: value for key, value in settings.items() if value is not None}
        try:
            # A list that has no file to go to must not end up in cron's mail.
            with (
                Path(os.devnull).open("w") as nowhere,
                redirect_stdout(nowhere),
                command.make_context(name, [], default_map=given) as context,
            ):
                self.steps.append(Step(step or name, "ok", command.invoke(context)))
        except typer.BadParameter as error:
            self.steps.append(Step(step or name, "failed", error.format_message()))
        except (BuyAgainError, OSError) as error:
            self.steps.append(Step(step or name, "failed", str(error)))
        return self.steps[-1].status == "ok"

    def take_in_orders(self) -> bool:
        if not (self.folder / folder.CURRENT).exists():
            return self.run("fit", {})
        if not self.run("update", {}):
            return False
        model = load(self.folder, self.settings["update"].get("database"))
        day, lines = model.contents.fitted_on
        if model.day - day >= REFIT_DAYS or model.ledger.line_count > lines * REFIT_GROWTH:
            self.run("fit", dict.fromkeys(["orders", "products", "until", "replace"]), "refit")
        else:
            try:  # as a fit does
                learn_from_feedback(model.contents, model.state, None)
            except BuyAgainError as error:
                self.steps.append(Step("feedback", "failed", str(error)))
        return True

    def remind(self) -> None:
        goes_nowhere = not self.settings["remind"].keys() & {"send", "out"}
        self.run("remind", self.day | ({"dry_run": "true"} if goes_nowhere else {}))

    def publish(self) -> None:
        if self.settings["publish"].get("to"):
            self.run("publish", self.day)

    def skip_the_rest(self) -> None:
        why = "Without tonight's orders, it would miss who has reordered or unsubscribed."
        self.steps.append(Step("remind", "skipped", why))
        if self.settings["publish"].get("to"):
            self.steps.append(Step("publish", "skipped", "What was published stays."))
        remind = self.settings["remind"]
        is_picked_up = "send" not in remind and remind.get("dry_run", "").lower() != "true"
        if is_picked_up and (out := file_of(remind.get("out"))) and out.is_file():
            set_aside(out)
