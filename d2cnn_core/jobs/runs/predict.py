"""Labelling new images with a finished run."""

from pathlib import Path

import numpy as np
import pandas as pd

from d2cnn_core.data.images.sources import has_image_suffix, open_source
from d2cnn_core.errors import InputError
from d2cnn_core.jobs.runs.inputs import InputMaker
from d2cnn_core.jobs.runs.preparation import pinned_projection
from d2cnn_core.models import trained_model
from d2cnn_core.progress import OnProgress, silent
from d2cnn_core.training.device import pick_device
from d2cnn_core.training.inference import class_probabilities
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.runs import Run, on_device


def predict(
    workspace: Workspace, run: Run, images: Path, report: OnProgress = silent, device: str = "auto"
) -> pd.DataFrame:
    """image, label and confidence for every image under `images`. An unreadable one gets no label."""
    if run.recipe.backbone == "features":
        raise InputError(f'The run "{run.name}" trained on ready-made features, so it cannot look at images.')
    if (checkpoint := run.files.checkpoint()) is None:
        raise InputError(f'The run "{run.name}" has no trained network yet. Resume it first.')
    source = open_source(images)
    if not (paths := [path for path in source.images if has_image_suffix(path)]):
        raise InputError(f"{source.root} holds no images.")
    recipe, classes = (on_device(run, device).recipe, workspace.versions.get(run.version_id).dataset.classes)
    inputs = InputMaker(workspace.cache, recipe, report).from_images(
        source, paths, pinned_projection(run.files.pinned())
    )
    model = trained_model(recipe, inputs.array, len(classes), checkpoint["model"])
    probabilities = class_probabilities(model.to(pick_device(device)), inputs.array, recipe, report)
    table = pd.DataFrame({"image": paths, "label": "", "confidence": np.nan})
    table.loc[inputs.readable, "label"] = np.array(classes, dtype=object)[probabilities.argmax(axis=1)]
    table.loc[inputs.readable, "confidence"] = probabilities.max(axis=1).astype(float).round(6)
    return table
