"""The Python API. It runs the same jobs as the app and the command line, so its runs open in both."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from tqdm import tqdm

from d2cnn_core.analysis.agreement import agreement
from d2cnn_core.data.formats import Labels
from d2cnn_core.data.formats.vectors import Vectors
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.errors import InputError
from d2cnn_core.jobs.answers.answer_files import record_answers
from d2cnn_core.jobs.answers.audit_files import draw_audit, record_audit
from d2cnn_core.jobs.answers.recording import answer_log
from d2cnn_core.jobs.export.model import export_model
from d2cnn_core.jobs.export.torch_dataset import CleanedImages
from d2cnn_core.jobs.export.writing import export
from d2cnn_core.jobs.projects import importing
from d2cnn_core.jobs.projects.boxes import BoxFinder
from d2cnn_core.jobs.projects.management import project_table
from d2cnn_core.jobs.results.audit import audit
from d2cnn_core.jobs.results.findings import summary_values
from d2cnn_core.jobs.results.loading import load_labels
from d2cnn_core.jobs.results.probabilities import soft_labels
from d2cnn_core.jobs.results.review import review_table
from d2cnn_core.jobs.results.stopping import forecast
from d2cnn_core.jobs.runs.learning import labels_without, learnt_labels
from d2cnn_core.jobs.runs.planning import create_run
from d2cnn_core.jobs.runs.predict import classifier_of
from d2cnn_core.jobs.runs.predict import predict as predict_images
from d2cnn_core.jobs.runs.train import train
from d2cnn_core.models.classifier import Classifier
from d2cnn_core.progress import OnProgress, Pace, Progress, describe_progress, silent
from d2cnn_core.settings import Settings
from d2cnn_core.training.device import own_random_state
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.runs import Run

PathLike = str | os.PathLike[str]
LabelsLike: TypeAlias = PathLike | pd.DataFrame
VectorsLike: TypeAlias = LabelsLike | tuple[Sequence[str], np.ndarray]


class Result:
    """A run's outcome, with the answers that had been given when it was loaded, and what they teach."""

    def __init__(self, workspace: Workspace, run: Run, notes: Sequence[str] = ()) -> None:
        self._workspace = workspace
        self.notes: list[str] = list(notes)
        """What `clean` had to say: the project that it joined, remarks on the files, and any answers recorded."""
        self._load(run)

    def _load(self, run: Run) -> None:
        self._results = results = learnt_labels(self._workspace, run)
        self.name: str = run.name
        self.project: str = results.version.name
        self.labels: pd.DataFrame = results.table()
        """The export table: one row for every image that the labels name."""
        self.history: pd.DataFrame = results.figures.copy()
        """One row per epoch: loss terms, estimates, and accuracy where truth was given."""
        self.warnings: list[str] = results.warnings()
        self.summary: dict[str, Any] = summary_values(self._workspace, results)
        """What --json prints, with the range of wrong labels."""

    @property
    def annotators(self) -> pd.DataFrame:
        return self._results.annotators()

    @property
    def agreement(self) -> pd.DataFrame:
        """Krippendorff's α for each class. `summary` has it overall."""
        return agreement(self._results.dataset).by_class

    def without(self, annotator: str) -> pd.DataFrame:
        """The labels that would change without this annotator's votes."""
        return labels_without(self._workspace, self._results, annotator)

    @property
    def log(self) -> pd.DataFrame:
        """Every answer and retraction in the project, with who and when."""
        return answer_log(self._workspace, self._results.run.project_id)

    def to_review(self, count: int, *, disputed: bool = False) -> pd.DataFrame:
        """The images most worth a look, or those on which reviewers disagree. Fill in `answer`, for `review`."""
        return review_table(self._workspace, self._results, count, disputed)

    def answers_needed(self, accuracy: float) -> dict[str, Any]:
        """About how many more `answers` this accuracy needs, from `fewest` to `most`."""
        return forecast(self._workspace, self._results, accuracy)._asdict()

    def to_audit(self, count: int) -> pd.DataFrame:
        """A blind, random sample. Fill in `answer`, for `audit`."""
        return draw_audit(self._workspace, self._results, count)

    def audit(
        self, answers: LabelsLike | None = None, *, by: str | None = None, new_classes: bool = False
    ) -> dict[str, Any]:
        """Record any answers to a sample, and give the labels' `accuracy`, from `low` to `high`."""
        said = []
        if answers is not None:
            now = load_labels(self._workspace, self._results.run)
            said = record_audit(self._workspace, now, _as_labels(answers), by, new_classes)
            self._load(self._results.run)
        return audit(self._workspace, self._results)._asdict() | {"notes": said}

    def review(self, answers: LabelsLike, *, by: str | None = None, new_classes: bool = False) -> list[str]:
        """Record a table of answers or a corrected export, bring this result up to date, and say what was done."""
        said = record_answers(self._workspace, self._results.version, _as_labels(answers), by, new_classes=new_classes)
        self._load(self._results.run)
        return said

    def export(
        self,
        out: PathLike,
        *,
        format: str | None = None,
        min_confidence: float = 0,
        as_trained: bool = False,
        probabilities: bool = False,
    ) -> list[str]:
        """Write the labels, and say what was written. `as_trained` leaves out what later answers taught."""
        results = load_labels(self._workspace, self._results.run, self._results.epoch) if as_trained else self._results
        return export(self._workspace, results, Path(out), format, min_confidence, probabilities=probabilities)

    @property
    def probabilities(self) -> pd.DataFrame:
        """Soft labels, with a row for each image and a column for each class."""
        results = self._results
        return pd.DataFrame(
            soft_labels(results, np.arange(len(results.dataset))), results.dataset.names, results.classes
        )

    def dataset(
        self, transform: Callable[[Any], Any] | None = None, *, soft: bool = False, min_confidence: float = 0
    ) -> CleanedImages:
        """The labelled images for a PyTorch DataLoader, with `classes`, `images` and `targets`."""
        return CleanedImages(self._results, transform, soft, min_confidence)

    def predict(
        self,
        images: PathLike | None = None,
        *,
        device: str = "auto",
        embeddings: VectorsLike | None = None,
        probabilities: bool = False,
        regions: LabelsLike | None = None,
        options: ImportOptions | None = None,
    ) -> pd.DataFrame:
        """Any remarks on the boxes are in the table's `attrs["notes"]`."""
        with own_random_state(device), _shown_progress(None) as report:
            folder, run = None if images is None else Path(images), self._results.run
            table, table.attrs["notes"] = predict_images(
                *(self._workspace, run, folder, report, device, _as_vectors(embeddings), probabilities),
                _with_regions(options, regions),
            )
        return table

    def classifier(self) -> Classifier:
        """A torch module from uint8 of batch × `side` × `side` × 3 to the probabilities of its `classes`."""
        with own_random_state("cpu"):
            return classifier_of(self._workspace, self._results.run)

    def export_model(self, out: PathLike) -> str:
        """Write the same as one ONNX file."""
        with own_random_state("cpu"):
            return export_model(self._workspace, self._results.run, Path(out))

    def __repr__(self) -> str:
        return f"<Result {self.name!r}: {self._results.version.summary}>"


def _as_labels(labels: LabelsLike) -> Labels:
    return labels if isinstance(labels, pd.DataFrame) else Path(labels)


def _with_regions(options: ImportOptions | None, regions: LabelsLike | None, **rules: bool) -> ImportOptions:
    given: dict[str, Any] = {name: holds for name, holds in rules.items() if holds}
    if regions is not None:
        given["regions"] = Path(regions) if isinstance(regions, os.PathLike) else regions
    return replace(options or ImportOptions(), **given)


def _as_vectors(given: VectorsLike | None) -> Vectors | None:
    if isinstance(given, str | os.PathLike):
        return Path(given)
    if given is None or isinstance(given, pd.DataFrame) or (isinstance(given, tuple) and len(given) == 2):
        return given
    raise InputError("Rows are joined by name, never by position. Give a DataFrame, or the pair (names, array).")


@contextmanager
def _shown_progress(wanted: bool | None) -> Iterator[OnProgress]:
    """Unasked only in a notebook."""
    with tqdm(
        total=1, disable=not ("ipykernel" in sys.modules if wanted is None else wanted), bar_format="{desc} {bar}"
    ) as bar:
        pace = Pace()

        def report(progress: Progress) -> None:
            pace.update(progress)
            bar.set_description_str(describe_progress(pace), refresh=False)
            bar.update((progress.done / progress.total if progress.total else 0) - bar.n)

        yield silent if bar.disable else report


def clean(
    labels: LabelsLike | Sequence[LabelsLike],
    images: PathLike | None = None,
    *,
    name: str | None = None,
    truth: LabelsLike | None = None,
    options: ImportOptions | None = None,
    workspace: PathLike | None = None,
    project: str | None = None,
    answers: LabelsLike | None = None,
    embeddings: VectorsLike | None = None,
    predictions: LabelsLike | None = None,
    regions: LabelsLike | None = None,
    each_once: bool = False,
    each_present: bool = False,
    allow_none: bool = False,
    progress: bool | None = None,
    **settings: Any,
) -> Result:
    """Train on the candidates or votes in `labels`, and choose one label per image.

    `labels` is a path, a DataFrame, or a list of them, and `images` a folder or a ZIP. `settings` are the command
    line's training flags, such as `preset="quick"` or `t_max=3`. `truth` only scores the run, while `answers` are
    trusted labels that it learns from. With `regions`, each box gets one of its photo's labels.
    Bad input raises InputError.
    """
    chosen, store = Settings(**settings), Workspace(workspace)
    files = [labels] if isinstance(labels, str | os.PathLike | pd.DataFrame) else labels
    options = _with_regions(options, regions, each_once=each_once, each_present=each_present, allow_none=allow_none)
    with own_random_state(chosen.device), _shown_progress(progress) as report:
        imported = importing.read(
            [_as_labels(file) for file in files],
            None if images is None else Path(images),
            options,
            None if truth is None else _as_labels(truth),
            importing.rules_of(store, project),
            _as_vectors(embeddings),
            _as_vectors(predictions),
            BoxFinder(store.cache, report, chosen.device),
        )
        version, remark = importing.store(store, imported, project, report)
        notes = [remark, *imported.notes]
        del imported  # Its features are in the workspace now, and may be large.
        if answers is not None:
            notes += record_answers(store, version, _as_labels(answers), repeated=True)
        return Result(store, train(store, create_run(store, version, chosen, name), report), notes)


def load(run: str, *, workspace: PathLike | None = None) -> Result:
    """A run by its name, wherever it was started."""
    store = Workspace(workspace)
    return Result(store, store.runs.get(run))


def predict(
    run: str | Result,
    images: PathLike | None = None,
    *,
    workspace: PathLike | None = None,
    device: str = "auto",
    embeddings: VectorsLike | None = None,
    probabilities: bool = False,
    regions: LabelsLike | None = None,
    options: ImportOptions | None = None,
) -> pd.DataFrame:
    """image, label and confidence for each new image, region or embedding."""
    result = run if isinstance(run, Result) else load(run, workspace=workspace)
    return result.predict(
        images, device=device, embeddings=embeddings, probabilities=probabilities, regions=regions, options=options
    )


def projects(*, workspace: PathLike | None = None) -> pd.DataFrame:
    """One row for each project of the workspace."""
    return project_table(Workspace(workspace))
