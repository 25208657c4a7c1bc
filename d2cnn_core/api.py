"""The Python API. It runs the same jobs as the app and the command line, so its runs open in both."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from d2cnn_core.data.formats import Labels
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.jobs.export.writing import export
from d2cnn_core.jobs.projects import importing
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.jobs.runs.planning import create_run
from d2cnn_core.jobs.runs.predict import predict as predict_images
from d2cnn_core.jobs.runs.train import train
from d2cnn_core.settings import Settings
from d2cnn_core.workspace import Workspace

PathLike = str | os.PathLike[str]
LabelsLike: TypeAlias = PathLike | pd.DataFrame


class Result:
    """A run's outcome, with the decisions that had been made when it was loaded."""

    def __init__(self, results: RunLabels) -> None:
        self._results = results
        self.name: str = results.run.name
        self.labels: pd.DataFrame = results.table()
        """The export table: one row for every image that the labels name."""
        self.history: pd.DataFrame = results.figures
        """One row per epoch: loss terms, estimates, and accuracy where truth was given."""
        self.warnings: list[str] = results.warnings()

    @property
    def annotators(self) -> pd.DataFrame:
        return self._results.annotators()

    def export(self, out: PathLike, *, format: str | None = None, min_confidence: float = 0) -> None:
        export(self._results, Path(out), format, min_confidence)

    def predict(self, images: PathLike, *, device: str = "auto") -> pd.DataFrame:
        return predict_images(self._results.workspace, self._results.run, Path(images), device=device)

    def __repr__(self) -> str:
        return f"<Result {self.name!r}: {self._results.version.summary}>"


def _as_labels(labels: LabelsLike) -> Labels:
    return labels if isinstance(labels, pd.DataFrame) else Path(labels)


def clean(
    labels: LabelsLike | Sequence[LabelsLike],
    images: PathLike | None = None,
    *,
    name: str | None = None,
    truth: LabelsLike | None = None,
    options: ImportOptions | None = None,
    workspace: PathLike | None = None,
    **settings: Any,
) -> Result:
    """Train on the candidates or votes in `labels`, and choose one label per image.

    `labels` is a path, a DataFrame, or a list of them, and `images` a folder or a ZIP. `settings` are the command
    line's training flags, such as `preset="quick"` or `t_max=3`. `truth` only scores the run. Bad input raises
    InputError.
    """
    chosen = Settings(**settings)
    files = [labels] if isinstance(labels, str | os.PathLike | pd.DataFrame) else labels
    imported = importing.read(
        [_as_labels(file) for file in files],
        None if images is None else Path(images),
        options or ImportOptions(),
        None if truth is None else _as_labels(truth),
    )
    store = Workspace(workspace)
    return Result(RunLabels(store, train(store, create_run(store, importing.store(store, imported), chosen, name))))


def load(run: str, *, workspace: PathLike | None = None) -> Result:
    """A run by its name, wherever it was started."""
    store = Workspace(workspace)
    return Result(RunLabels(store, store.runs.get(run)))


def predict(
    run: str | Result, images: PathLike, *, workspace: PathLike | None = None, device: str = "auto"
) -> pd.DataFrame:
    """image, label and confidence for each new image."""
    return (run if isinstance(run, Result) else load(run, workspace=workspace)).predict(images, device=device)
