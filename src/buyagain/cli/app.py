"""The `buyagain` command."""

import atexit
import gc
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from buyagain.cli.commands import (
    answers,
    evaluate,
    experiment,
    folder,
    init,
    inspect,
    messages,
    serving,
    simulate,
)
from buyagain.cli.console import note, showing_progress
from buyagain.cli.options import ListingModels, defaults_from, with_settings
from buyagain.errors import BuyAgainError
from buyagain.workflows.settings_file import DEFAULT_FILE, SettingsFile

USER_MISTAKE = 2
CONFIG = f"Settings in TOML, if not {DEFAULT_FILE}."
COMMANDS: list[Any] = [init.init, messages.nightly, inspect.inspect, evaluate.evaluate]
COMMANDS += [folder.fit, folder.update, answers.recommend, answers.due, answers.products]
COMMANDS += [answers.customers, answers.together, messages.remind, messages.publish, folder.forget]
COMMANDS += [messages.resume, serving.serve, simulate.simulate, serving.demo]

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("buyagain"))
        raise typer.Exit


@app.callback()
def _start(
    context: typer.Context,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", envvar="BUYAGAIN_CONFIG", help=CONFIG)
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """From a shop's order history: what each customer needs again, and when."""
    name = context.invoked_subcommand or ""
    if name in ("init", "nightly"):  # they write the file and run on it
        context.obj = config or DEFAULT_FILE
    else:
        if config is None and DEFAULT_FILE.is_file():
            note(f"Using the settings in {(config := DEFAULT_FILE)}.")
        context.obj, command = SettingsFile(config), context.command.commands[name]  # type: ignore[attr-defined]
        context.default_map = {name: defaults_from(context.obj, command, name)}
    context.with_resource(showing_progress())


for command in COMMANDS:
    lists_models = command in (folder.fit, evaluate.evaluate)
    app.command(cls=ListingModels if lists_models else None)(with_settings(command))
app.add_typer(experiment.group, name="experiment")


def main() -> None:
    # Looking for garbage while libraries load, and again on exit, was a third of a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Unwind on SIGTERM as on Ctrl-C, so that half-written files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="buyagain")
    except (BuyAgainError, OSError) as error:
        note(f"Error: {error}")
        sys.exit(USER_MISTAKE)
