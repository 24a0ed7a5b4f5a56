"""The `buyagain` command."""

import atexit
import gc
import importlib
import pkgutil
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from buyagain.cli import commands
from buyagain.cli.config import ABOUT_THE_FILE, DEFAULT_FILE, defaults_from
from buyagain.cli.console import note, showing_progress
from buyagain.errors import BuyAgainError

USER_MISTAKE = 2


def _note_summary(summary: str | None, **_: object) -> None:
    """The commands that `nightly` runs return their summary, for it to gather."""
    if summary:
        note(summary)


app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    result_callback=_note_summary,
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("buyagain"))
        raise typer.Exit


@app.callback()
def _start(
    context: typer.Context,
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            envvar="BUYAGAIN_CONFIG",
            help="Settings in TOML.",
            show_default=f"{DEFAULT_FILE}, if it is there",
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """From a shop's order history: what each customer needs again, and when."""
    if context.invoked_subcommand in ABOUT_THE_FILE:
        config = None
    elif config is None and DEFAULT_FILE.is_file():
        config = DEFAULT_FILE
        note(f"Using the settings in {config}.")
    if config is not None:
        context.default_map = defaults_from(config, context.command)
    context.with_resource(showing_progress())


for module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{module.name}").register(app)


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
