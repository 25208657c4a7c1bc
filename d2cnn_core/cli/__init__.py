"""The d2cnn command. Commands import what they need when they run, so that --help answers at once."""

import os
import sys
from collections.abc import Callable

import typer

from d2cnn_core.cli import app_command, benchmarking, cleaning, reviewing, stored_runs
from d2cnn_core.cli.console import say
from d2cnn_core.cli.flags import WorkspaceFlag
from d2cnn_core.errors import InputError, explain
from d2cnn_core.process import tune_memory

cli = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@cli.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    port: app_command.PortFlag = None,
    no_browser: app_command.NoBrowserFlag = False,
    workspace: WorkspaceFlag = None,
) -> None:
    """One right label for each image that has several candidates. With no command, opens the app."""
    if workspace:
        os.environ["D2CNN_WORKSPACE"] = str(workspace)
    if context.invoked_subcommand is None:
        app_command.app(port, no_browser, workspace)


_COMMANDS: tuple[Callable[..., None], ...] = (
    app_command.app,
    cleaning.check,
    cleaning.clean,
    cleaning.tune,
    reviewing.projects,
    stored_runs.runs,
    stored_runs.resume,
    reviewing.review,
    reviewing.audit,
    stored_runs.export,
    stored_runs.predict,
    stored_runs.model,
    reviewing.annotators,
    stored_runs.relocate,
    benchmarking.benchmark,
    benchmarking.study,
)
for _command in _COMMANDS:
    cli.command()(_command)


def main() -> None:
    """Exits with 0 when done, 2 for bad input, and 1 for anything else."""
    # Read when torch loads. By default a waiting thread spins so long that, on a busy computer, it starves the other.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    tune_memory()
    try:
        cli(prog_name="d2cnn")
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        say(message)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except SystemExit as ending:
        sys.exit(1 if ending.code == 130 else ending.code)  # Typer's own status for Ctrl-C.
