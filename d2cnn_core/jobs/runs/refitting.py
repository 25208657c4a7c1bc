"""Fitting a run's heads again in memory, with other answers or votes."""

from dataclasses import replace

import numpy as np

from d2cnn_core.data.dataset import Dataset
from d2cnn_core.errors import InputError
from d2cnn_core.files import write_array
from d2cnn_core.jobs.runs.planning import last_features_key
from d2cnn_core.jobs.runs.preparation import prepare
from d2cnn_core.methods.problem import make_problem
from d2cnn_core.models import trained_model
from d2cnn_core.models.projection import fit_projection, sample_step
from d2cnn_core.presets import Recipe, make_recipe
from d2cnn_core.progress import OnProgress, Progress
from d2cnn_core.records import SUREST
from d2cnn_core.settings import DEFAULT_ENCODER, Settings
from d2cnn_core.training.device import pick_device
from d2cnn_core.training.inference import last_features
from d2cnn_core.training.loop import Trainer
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.runs import Run, on_device

_KEPT_SETTINGS = ("method", "overrule", "annotator_accuracy", "seed", "device")


def refit(workspace: Workspace, run: Run, dataset: Dataset, certain: np.ndarray, report: OnProgress) -> np.ndarray:
    """The record of the run's last epoch, had it trained on these. It starts afresh, so earlier fits leave no trace."""
    run = on_device(run, "cpu" if run.recipe.device == "cpu" else "auto")  # Its own device may be on another machine.
    trained_on, pinned = workspace.versions.get(run.version_id).dataset, run.files.pinned()

    def fit(inputs: np.ndarray, recipe: Recipe, epochs: int, dataset: Dataset, certain: np.ndarray) -> np.ndarray:
        problem = make_problem(dataset, pinned.rows, recipe, certain)
        for event in Trainer(inputs, problem, recipe).run():
            if isinstance(event, Progress):
                report(Progress("Learning from the answers", event.done, epochs))
            elif event.epoch == epochs:
                return event.state
        raise AssertionError("A run has no more epochs than its recipe.")

    if not run.recipe.on_pixels:
        return fit(prepare(workspace, run, report)[0], run.recipe, run.epochs_done, dataset, certain)
    settings = replace(Settings(), **{name: getattr(run.recipe, name) for name in _KEPT_SETTINGS})
    recipe = make_recipe(settings, DEFAULT_ENCODER, len(certain), trained_on.has_votes, len(dataset.classes))
    heads = (_last_features(workspace, run, len(dataset.classes), report), recipe, recipe.epochs)
    before, after = fit(*heads, trained_on, pinned.certain), fit(*heads, dataset, certain)
    return _spliced(run.files.epoch(run.epochs_done), before, after, certain >= 0)


def _spliced(own: np.ndarray, before: np.ndarray, after: np.ndarray, answered: np.ndarray) -> np.ndarray:
    """Heads differ from the network in ways that no answer caused, so only what differs between two fits is taken."""
    unmoved = (before["label"] == after["label"]) & ~answered
    state = after.copy()
    for name in own.dtype.names or ():
        state[name][unmoved] = own[name][unmoved]
    shift = np.where(own["label"] == after["label"], 1, -1) * (after["confidence"] - before["confidence"])
    # The doubt of a sure label may grow, but never shrinks below half of what it was.
    confidence = np.minimum(own["confidence"] + shift, (1 + own["confidence"]) / 2).clip(0, SUREST)
    state["confidence"][unmoved] = confidence[unmoved]
    return state


def _last_features(workspace: Workspace, run: Run, classes: int, report: OnProgress) -> np.ndarray:
    path = workspace.cache.array_path(key := last_features_key(run))
    if workspace.cache.array(key) is None:
        if (checkpoint := run.files.checkpoint()) is None:
            raise InputError(f'The run "{run.name}" has no trained network yet. Resume it first.')
        pixels = prepare(workspace, run, report)[0]
        model = trained_model(run.recipe, pixels, classes, checkpoint["model"]).to(pick_device(run.recipe.device))
        features = last_features(model, pixels, run.recipe, report)
        projection = fit_projection(features[:: sample_step(len(features))])
        write_array(
            path, len(features), (projection(part) for part in np.array_split(features, 1 + len(features) // 4096))
        )
    return np.load(path, mmap_mode="r")
