"""A workspace is a folder: one SQLite file, array files beside it, and a cache that is safe to delete."""

import os
from pathlib import Path

from d2cnn_core.workspace.cache import Cache
from d2cnn_core.workspace.database import Database
from d2cnn_core.workspace.datasets import Datasets
from d2cnn_core.workspace.decisions import Decisions
from d2cnn_core.workspace.runs import Runs


class Workspace:
    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.folder = Path(folder or os.environ.get("D2CNN_WORKSPACE") or "~/.d2cnn").expanduser().resolve()
        database = Database(self.folder)
        self.datasets = Datasets(database, self.folder)
        self.runs = Runs(database, self.folder / "runs")
        self.decisions = Decisions(database)
        self.cache = Cache(self.folder / "cache")
