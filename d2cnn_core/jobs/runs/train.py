"""Driving a run to its end, from wherever it stands, and recording each epoch."""

import sqlite3
import time
from contextlib import nullcontext, suppress
from dataclasses import replace

import numpy as np

from d2cnn_core.analysis.estimates import estimates
from d2cnn_core.analysis.scoring import accuracy
from d2cnn_core.errors import explain
from d2cnn_core.jobs.runs.preparation import prepare
from d2cnn_core.large_arrays import LARGE
from d2cnn_core.methods.problem import make_problem
from d2cnn_core.process import give_back_freed_memory
from d2cnn_core.progress import Halt, OnProgress, Progress, silent
from d2cnn_core.records import EpochRecord
from d2cnn_core.team import ALONE, Team
from d2cnn_core.training.device import describe_choice
from d2cnn_core.training.loop import Trainer
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.runs import Run

# Checkpoints are spaced so that writing them takes at most this share of the time.
_CHECKPOINT_SHARE = 0.05


def train(
    workspace: Workspace,
    run: Run,
    report: OnProgress = silent,
    team: Team = ALONE,
    restart: bool = False,
    is_watched: bool = False,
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
            runs.set_hardware(run, describe_choice(run.recipe.device))
            run.files.clear_partial_files()
            if restart:
                run.files.start_again()
            _train(workspace, run, report, team, is_watched)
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


def _train(workspace: Workspace, run: Run, report: OnProgress, team: Team, is_watched: bool = False) -> None:
    version = workspace.versions.get(run.version_id)
    inputs, pinned = prepare(workspace, run, report, team, is_watched)
    if inputs.size > LARGE:
        give_back_freed_memory()
    trainer = Trainer(inputs, make_problem(version.dataset, pinned.rows, run.recipe, pinned.certain), run.recipe, team)
    # A restored database may have recorded fewer epochs than the checkpoint has seen.
    checkpoint = (run.files.checkpoint() if team.leads else None) or {}
    if team.from_leader(lambda: 0 < checkpoint.get("epochs_done", 0) <= workspace.runs.get(run.id).epochs_done):
        trainer.load_state_dict(checkpoint)
    checkpoint.clear()
    if team.leads:
        workspace.runs.forget_epochs_after(run, trainer.epochs_done)
    truth = None if version.truth is None else version.truth[pinned.rows]
    next_checkpoint = 0.0

    def steer() -> None:
        if (epoch := trainer.epochs_done + 1) <= run.recipe.epochs:
            trainer.recipe = replace(run.recipe, steer=team.from_leader(lambda: workspace.runs.grant_wish(run, epoch)))

    steer()
    for event in trainer.run():
        if isinstance(event, Progress):
            report(event)
            continue
        if team.leads:
            run.files.save_epoch(event)
            workspace.runs.add_epoch(run, event.epoch, epoch_figures(event, trainer, truth))
        started = time.monotonic()
        if event.epoch == run.recipe.epochs or team.gather(started >= next_checkpoint)[0]:
            _save_checkpoint(run, trainer)
            next_checkpoint = started + (time.monotonic() - started) / _CHECKPOINT_SHARE
        steer()


def _save_checkpoint(run: Run, trainer: Trainer) -> None:
    state = trainer.state_dict()
    if trainer.team.leads:
        run.files.save_checkpoint(state)


def epoch_figures(record: EpochRecord, trainer: Trainer, truth: np.ndarray | None) -> dict[str, float]:
    figures = record.figures | estimates(record, trainer.problem, trainer.recipe.resolved_at)
    return figures if truth is None else figures | {"accuracy": accuracy(record.label, truth)}
