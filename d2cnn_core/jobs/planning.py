"""Before a run: settling its backbone and recipe, and estimating what it will take. Nothing here loads torch."""

import math
import os
import shutil
import statistics
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from d2cnn_core.data.dataset import Dataset
from d2cnn_core.data.image_cache import THUMBNAIL_SIDE
from d2cnn_core.data.sources import ImageSource
from d2cnn_core.errors import InputError
from d2cnn_core.jobs.control import describe_duration
from d2cnn_core.jobs.importing import open_images
from d2cnn_core.presets import Recipe, make_recipe
from d2cnn_core.settings import DEFAULT_ENCODER, METHOD_TITLES, SCRATCH_BACKBONES, Settings
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.datasets import Version
from d2cnn_core.workspace.runs import Run

_TINY_SIDE = 48
_LARGEST_SCRATCH_SIDE = 32
# Seconds per image on two laptop-class cores: an epoch at 28 px, or one pass through the default encoder.
_SECONDS = {"small-cnn": 1 / 4000, "resnet20": 1 / 900, "encode": 1 / 60, "fine-tune": 1 / 15}


@dataclass(frozen=True)
class Look:
    """What a sample of the images is like."""

    side: int
    grey: bool


def look_at(workspace: Workspace, version: Version) -> Look | None:
    """None where the dataset brings features instead of images."""
    return (
        None if version.dataset.features is not None else sample_look(workspace, version.dataset, open_images(version))
    )


def sample_look(workspace: Workspace, dataset: Dataset, source: ImageSource) -> Look:
    paths = dataset.paths(dataset.usable_rows[:: max(1, len(dataset.usable_rows) // 32)])
    sample = [image for chunk in workspace.cache.scan(source, paths) for image in chunk if image.digest]
    if not sample:
        return Look(THUMBNAIL_SIDE, False)
    return Look(statistics.median_high(image.side for image in sample), all(image.grey for image in sample))


def settle(settings: Settings, look: Look | None, images: int, has_votes: bool) -> tuple[Recipe, str]:
    """The recipe, and a sentence that says what was chosen."""
    backbone, reason = _backbone(settings, look)
    recipe = make_recipe(settings, backbone, images, has_votes)
    if look and backbone in SCRATCH_BACKBONES:
        side = settings.image_size or max(16, min(look.side, _LARGEST_SCRATCH_SIDE))
        recipe = replace(recipe, image_size=side, grey=look.grey)
    on = backbone + ", fine-tuned" * recipe.fine_tune if look else "the file's own features"
    return recipe, f"{METHOD_TITLES[recipe.method]}, on {on}{reason}."


def _backbone(settings: Settings, look: Look | None) -> tuple[str, str]:
    if look is None:
        if settings.backbone != "auto" or settings.fine_tune:
            raise InputError("This dataset has features and no images, so it takes no backbone. Leave it on auto.")
        return "features", ""
    if settings.backbone != "auto":
        folder = Path(settings.backbone).expanduser()
        is_folder = settings.backbone not in SCRATCH_BACKBONES and folder.is_dir()
        return str(folder.resolve()) if is_folder else settings.backbone, ""
    if settings.preset == "paper" and not settings.fine_tune:
        return "resnet20", ", as in the paper"
    if look.grey and look.side <= _TINY_SIDE and not settings.fine_tune:
        return "small-cnn", ", chosen because the images are tiny and grey"
    return DEFAULT_ENCODER, ", chosen because a pretrained encoder suits photos"


def create_run(workspace: Workspace, version: Version, settings: Settings, name: str | None = None) -> Run:
    dataset = version.dataset
    recipe, note = settle(settings, look_at(workspace, version), len(dataset.usable_rows), dataset.has_votes)
    return workspace.runs.add(version.id, recipe, note, name)


def describe_cost(workspace: Workspace, version: Version, recipe: Recipe) -> str:
    """Rough time, memory and disk, from the sizes alone."""
    dataset = version.dataset
    images, classes = len(dataset.usable_rows), len(dataset.classes)
    speed = math.sqrt(min(16, os.cpu_count() or 2) / 2)
    encodes = dataset.features is None and not recipe.on_pixels
    if recipe.on_pixels:
        side = recipe.image_size or 140
        per_image = _SECONDS["fine-tune"] if recipe.fine_tune else _SECONDS[recipe.backbone] * (side / 28) ** 2
        input_bytes = side**2 * (1 if recipe.grey else 3)
    else:
        per_image, input_bytes = 5e-6 + 4e-7 * classes, 768
    time = f"{_span(images * recipe.epochs * per_image / speed + 1)} of training"
    if encodes:
        time += f", after {_span(images * _SECONDS['encode'] / speed + 3)} of encoding the first time"
    memory = 1e9 + images * classes * 48 + min(images * input_bytes, 5e8)
    disk = images * (
        recipe.epochs * (16 + 3 * (classes if classes <= 16 else 8)) + 12 * classes + input_bytes + encodes * 25_000
    )
    text = f"On this CPU, roughly {time}; {_size(memory)} of memory and up to {_size(disk)} of disk."
    if memory > psutil.virtual_memory().total:
        text += " That is more memory than this computer has: merge classes, or use fewer images."
    if disk > shutil.disk_usage(workspace.folder).free:
        text += " That is more disk than is free: train for fewer epochs, or use a workspace on another drive."
    return text


def _span(seconds: float) -> str:
    """An older CPU, without bfloat16, takes up to two and a half times as long."""
    return f"{describe_duration(seconds)} to {describe_duration(2.5 * seconds)}"


def _size(amount: float) -> str:
    return f"{amount / 1e9:.1f} GB" if amount >= 1e9 else f"{math.ceil(amount / 1e6)} MB"
