"""Reading a run's labels from the workspace."""

import json

import numpy as np
import pandas as pd

from d2cnn_core.errors import InputError
from d2cnn_core.jobs.answers.placing import place_answers
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.run_files import Pinned
from d2cnn_core.workspace.runs import Run
from d2cnn_core.workspace.versions import Version

_loaded: dict[str, tuple[tuple[object, ...], RunLabels]] = {}
"""The last ones, and all that they were made from. A page asks several times, which is slow with many images."""


def load_labels(workspace: Workspace, run: Run, epoch: int | None = None, early: bool = False) -> RunLabels:
    """With the answers as they are now, and what the run has learnt from them so far.

    At an epoch that is named, it has learnt nothing from later answers. `early` takes the labels that a run has before
    its first epoch, as epoch 0.
    """
    workspace.runs.get(run.id)  # Says so if it was deleted.
    version, action = workspace.versions.get(run.version_id), workspace.answers.last_action(run.project_id)
    early, stamp = early and not run.epochs_done, run.files.stamp(run.epochs_done if epoch is None else epoch)
    key = run, version, action, epoch, early, stamp
    known, results = _loaded.get("last", ((), None))
    if results is None or known != key:
        results = _early_labels(workspace, run, version) if early else None
        results = results or _labels_at(workspace, run, version, epoch)
        _loaded["last"] = key, results
    return results


def _early_labels(workspace: Workspace, run: Run, version: Version) -> RunLabels | None:
    if (found := run.files.early()) is None:
        return None
    pinned = Pinned(found.rows, found.certain, np.array(""), np.empty(0), np.empty(0))
    figures = pd.DataFrame([json.loads(str(found.figures))])
    return RunLabels(run, version, pinned, found.state, figures, place_answers(workspace, version))


def _labels_at(workspace: Workspace, run: Run, version: Version, epoch: int | None) -> RunLabels:
    lesson = run.files.lesson(run.epochs_done) if epoch is None else None
    if not run.epochs_done:
        raise InputError(f'The run "{run.name}" has not finished an epoch, so it has no labels yet. Resume it first.')
    if not 1 <= (epoch := run.epochs_done if epoch is None else epoch) <= run.epochs_done:
        raise InputError(f'The run "{run.name}" has epochs 1 to {run.epochs_done}, not {epoch}.')
    if (figures := workspace.runs.figures(run).loc[:epoch]).empty:
        raise InputError(f'The run "{run.name}" has just been started again, so it has no labels yet.')
    return RunLabels(
        run, version, run.files.pinned(), run.files.epoch(epoch), figures, place_answers(workspace, version), lesson
    )
