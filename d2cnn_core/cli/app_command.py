"""Starting the app."""

import os
import runpy
import sys
from typing import Annotated

from typer import Option

from d2cnn_core.cli.flags import WorkspaceFlag

PortFlag = Annotated[int | None, Option(min=1, max=65535, help="The app's port. Else the first free one from 8501.")]
NoBrowserFlag = Annotated[bool, Option("--no-browser", help="Do not open a browser.")]


def app(port: PortFlag = None, no_browser: NoBrowserFlag = False, workspace: WorkspaceFlag = None) -> None:
    """Open the app."""
    from d2cnn_core.paths import app_folder
    from d2cnn_core.workspace import Workspace

    os.environ["D2CNN_WORKSPACE"] = str(Workspace(workspace).folder)
    # The rest is in .streamlit/config.toml. These two are repeated, since flags also outrank the environment.
    flags = ["--server.address=127.0.0.1", "--browser.gatherUsageStats=false"]
    flags += [f"--server.port={port}"] * bool(port) + ["--server.headless=true"] * no_browser
    sys.argv = ["streamlit", "run", str(app_folder() / "app.py"), *flags]
    runpy.run_module("streamlit", run_name="__main__")
