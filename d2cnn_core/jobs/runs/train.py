"""Driving a run to its end, from wherever it stands, and recording each epoch."""

import sqlite3
import time
from contextlib import nullcontext, suppress

import numpy as np

from d2cnn_core.analysis.estimates import estimates
from d2cnn_core.analysis.scoring import accuracy
from d2cnn_core.data.importing.truth import class_codes
from d2cnn_core.errors import InputError, explain
from d2cnn_core.jobs.projects.location import open_images
from d2cnn_core.jobs.runs.inputs import InputMaker, Inputs
from d2cnn_core.methods.problem import make_problem
from d2cnn_core.models.projection import Projection
from d2cnn_core.progress import Halt, OnProgress, Progress, silent
from d2cnn_core.records import EXCLUDED, EpochRecord
from d2cnn_core.training.distributed import ALONE, Team
from d2cnn_core.training.loop import Trainer
from d2cnn_core.wording import examples
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.datasets import Version
from d2cnn_core.workspace.run_files import Pinned
from d2cnn_core.workspace.runs import Run

# Checkpoints are spaced so that writing them takes at most this share of the time.
_CHECKPOINT_SHARE = 0.05


def train(
    workspace: Workspace, run: Run, report: OnProgress = silent, team: Team = ALONE, restart: bool = False
) -> Run:
    """Start or resume. A finished run is returned as it is, unless `restart` asks for it to be trained again."""
    runs = workspace.runs
    with runs.claim(run) if team.leads else nullcontext():
        if team.from_leader(lambda: runs.get(run.id).state == "finished") and not restart:
            return runs.get(run.id)
        if not team.leads:
            _train(workspace, run, report, team)
            return run
        runs.set_state(run, "running")
        try:
            run.files.clear_partial_files()
            if restart:
                run.files.forget_checkpoint()
            _train(workspace, run, report, team)
            runs.set_state(run, "finished")
        except BaseException as error:
            # On a full disk even this may fail. The run then shows as interrupted, which is true too.
            with suppress(sqlite3.Error):
                runs.set_state(run, *_ending(error))
            raise
    return runs.get(run.id)


def _ending(error: BaseException) -> tuple[str, str]:
    if isinstance(error, Halt):
        return error.state, ""
    if isinstance(error, Exception):
        return "failed", explain(error) or f"{type(error).__name__}: {error}"
    return "interrupted", ""


def _train(workspace: Workspace, run: Run, report: OnProgress, team: Team) -> None:
    version = workspace.datasets.version(run.version_id)
    inputs, pinned = prepare(workspace, run, report, team)
    trainer = Trainer(inputs, make_problem(version.dataset, pinned.rows, run.recipe, pinned.certain), run.recipe, team)
    if checkpoint := team.from_leader(run.files.checkpoint):
        trainer.load_state_dict(checkpoint)
    del checkpoint
    if team.leads:
        workspace.runs.forget_epochs_after(run, trainer.epochs_done)
    truth = None if version.truth is None else version.truth[pinned.rows]
    next_checkpoint = 0.0
    for event in trainer.run():
        if isinstance(event, Progress):
            report(event)
        elif team.leads:
            _record(workspace, run, trainer, event, truth)
            if (started := time.monotonic()) >= next_checkpoint or event.epoch == run.recipe.epochs:
                run.files.save_checkpoint(trainer.state_dict())
                next_checkpoint = started + (time.monotonic() - started) / _CHECKPOINT_SHARE


def _record(workspace: Workspace, run: Run, trainer: Trainer, record: EpochRecord, truth: np.ndarray | None) -> None:
    figures = record.figures | estimates(record, trainer.problem, run.recipe.resolved_at)
    if truth is not None:
        figures["accuracy"] = accuracy(record.label, truth)
    run.files.save_epoch(record, trainer.problem.candidates)
    workspace.runs.add_epoch(run, record.epoch, figures)


def pinned_projection(pinned: Pinned) -> Projection | None:
    return Projection(pinned.mean, pinned.matrix) if pinned.matrix.size else None


def prepare(
    workspace: Workspace, run: Run, report: OnProgress = silent, team: Team = ALONE
) -> tuple[np.ndarray, Pinned]:
    """The run's inputs, rebuilt if the cache has lost them. Its first call pins the images and the decisions."""
    version = workspace.datasets.version(run.version_id)
    pinned = team.from_leader(lambda: run.files.pinned() if run.files.is_pinned else None)
    if pinned and team.from_leader(workspace.cache.array_path(str(pinned.inputs)).exists):
        return np.load(workspace.cache.array_path(str(pinned.inputs)), mmap_mode="r"), pinned

    dataset = version.dataset
    rows, projection = (pinned.rows, pinned_projection(pinned)) if pinned else (dataset.usable_rows, None)
    maker = InputMaker(workspace.cache, run.recipe, report, team)
    if dataset.features is not None:
        inputs = maker.from_features(dataset.features, rows, version.folder.name, projection)
    else:
        inputs = maker.from_images(open_images(version) if team.leads else None, dataset.paths(rows), projection)
    if pinned and not inputs.readable.all():
        lost = examples(dataset.paths(rows[~inputs.readable]))
        raise InputError(
            f"Images that this run trained on can no longer be read: {lost}. Put them back, or start a new run."
        )
    return inputs.array, team.from_leader(lambda: _pin(workspace, run, version, rows[inputs.readable], inputs, pinned))


def _pin(
    workspace: Workspace, run: Run, version: Version, rows: np.ndarray, inputs: Inputs, earlier: Pinned | None
) -> Pinned:
    certain = earlier.certain if earlier else _reviewed_classes(workspace, version)[rows]
    pinned = Pinned(rows, certain, np.array(inputs.path.stem), *(inputs.projection or (np.empty(0), np.empty(0))))
    run.files.pin(pinned)
    return pinned


def _reviewed_classes(workspace: Workspace, version: Version) -> np.ndarray:
    """Audited answers are left out, so that they can score any run."""
    dataset = version.dataset
    reviewed = {
        image: made for image, made in workspace.decisions.current(version.dataset_id).items() if made.kind == "review"
    }
    rows = dataset.names.get_indexer(list(reviewed))
    codes = class_codes([made.label or "" for made in reviewed.values()], dataset.classes)
    certain = np.full(len(dataset), -1)
    # An answer that is none of this version's classes cannot teach them either.
    codes = np.where((codes >= 0) & (codes < len(dataset.classes)), codes, EXCLUDED)
    certain[rows[rows >= 0]] = codes[rows >= 0]
    return certain
