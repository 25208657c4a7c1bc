"""Letting a run learn from the answers given since it trained. Torch is loaded only if there are any."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from d2cnn_core.errors import GoneError, InputError, explain, prefixed
from d2cnn_core.jobs import background
from d2cnn_core.jobs.answers.placing import UNANSWERED, taught_classes
from d2cnn_core.jobs.background import Job
from d2cnn_core.jobs.loading import load_training
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.jobs.results.lessons import next_lesson
from d2cnn_core.jobs.results.loading import load_labels
from d2cnn_core.jobs.runs.launching import is_live
from d2cnn_core.jobs.runs.planning import last_features_key
from d2cnn_core.progress import OnProgress, silent
from d2cnn_core.wording import examples
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.runs import Run

_UNTAUGHT = "The latest answers are in the labels, but could not teach the others. "
_seen: dict[Path, tuple[int, int]] = {}
"""For each run, the action and the epoch that the background last looked at."""


def _to_learn(results: RunLabels) -> np.ndarray:
    taught = taught_classes(results.version, results.answers)[results.rows]
    if results.run.recipe.on_pixels:  # Its network cannot unlearn an answer that was taken back.
        return np.where(taught == UNANSWERED, results.run.files.pinned().certain, taught)
    return taught


def is_behind(workspace: Workspace, results: RunLabels) -> bool:
    """A run that is training learns when it has ended, and a migrated one once there is a new answer."""
    return (
        results.epoch > 0
        and not np.array_equal(_to_learn(results), results.pinned.certain)
        and not is_live(workspace, results.run)
        and workspace.answers.has_new_reviews(results.run.project_id)
    )


def _refitted(workspace: Workspace, results: RunLabels, without: str | None, report: OnProgress) -> RunLabels:
    run, dataset, certain = results.run, results.dataset, _to_learn(results)
    if without is None and np.array_equal(certain, run.files.pinned().certain):
        state = run.files.epoch(run.epochs_done)
    else:
        load_training()
        from d2cnn_core.jobs.runs.refitting import refit

        if without is not None:
            kept = dataset.votes["annotator"] != dataset.annotators.index(without)
            dataset = replace(dataset, votes=dataset.votes[kept])
        state = refit(workspace, run, dataset, certain, report)
    return results.but(results.answers, next_lesson(results, certain, state))


def learnt_labels(workspace: Workspace, run: Run, report: OnProgress = silent, early: bool = False) -> RunLabels:
    """With all that the answers teach. Where that cannot be had, the labels as they are, with a warning."""
    results = load_labels(workspace, run, early=early)
    if not is_behind(workspace, results):
        return results
    try:
        results = _refitted(workspace, results, None, report)
    except Exception as error:
        if (cause := explain(error)) is None or isinstance(error, GoneError):
            raise
        notes = [*results.answers.notes, prefixed(_UNTAUGHT, cause)]
        return results.but(replace(results.answers, notes=notes), results.lesson)
    assert results.lesson
    with suppress(OSError, GoneError):  # A workspace that is full or read-only must still give up its labels.
        workspace.runs.get(run.id).files.save_lesson(results.lesson)
    return results


def _lane(workspace: Workspace, run: Run) -> background.Lane:
    needed = last_features_key(run) if run.recipe.fine_tune else str(run.files.pinned().inputs)
    return "long" if workspace.cache.array(needed) is None else "heads"


def catch_up(workspace: Workspace, run: Run) -> Job | None:
    """Learn in the background, if there may be news. Gives the latest such job, whose result is its warnings."""
    key = f"learn {run.files.folder.name}"
    job, now = background.find(workspace, key), (workspace.answers.last_action(run.project_id), run.epochs_done)
    if (job and job.is_active) or _seen.get(run.files.folder) == now or is_live(workspace, run) or not run.epochs_done:
        return job
    _seen[run.files.folder] = now
    if not is_behind(workspace, load_labels(workspace, run)):
        background.forget(workspace, key)
        return None

    def work(report: OnProgress) -> list[str]:
        return [note for note in learnt_labels(workspace, run, report).answers.notes if note.startswith(_UNTAUGHT)]

    return background.submit(workspace, key, work, f"{run.name} to learn from its answers", _lane(workspace, run))


def learning_news(workspace: Workspace, run: Run) -> str:
    """Catch up. The text changes whenever the run's labels may have, so take it before loading them."""
    job, action = catch_up(workspace, run), workspace.answers.last_action(run.project_id)
    stamp = run.files.lesson_stamp or run.files.early_stamp
    return f"{bool(job and job.is_active)} {action} {run.epochs_done} {run.state} {stamp}"


def labels_without(
    workspace: Workspace, results: RunLabels, annotator: str, report: OnProgress = silent
) -> pd.DataFrame:
    """image, label and label_without, for the labels that this annotator's votes decide. Nothing is stored."""
    if annotator not in (known := results.dataset.annotators):
        raise InputError(f'There is no annotator "{annotator}". These labels have: {examples(known, 10) or "none"}.')
    label, names = _refitted(workspace, results, annotator, report).label, np.array(results.classes, object)
    rows = np.flatnonzero(label != results.label)
    return results.dataset.identified(rows).assign(label=names[results.label[rows]], label_without=names[label[rows]])


def try_without(workspace: Workspace, results: RunLabels, annotator: str) -> Job:
    """The same in the background, once for each state of the answers."""
    run = results.run

    def work(report: OnProgress) -> pd.DataFrame:
        return labels_without(workspace, learnt_labels(workspace, run, report), annotator, report)

    key = f"without {run.files.folder.name} {run.epochs_done} {results.answers.last_action} {annotator}"
    return background.find(workspace, key) or background.submit(
        workspace, key, work, "a fit without an annotator", _lane(workspace, run)
    )
