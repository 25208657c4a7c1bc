"""Before a run: settling its backbone and recipe. Nothing here loads torch."""

import statistics
from dataclasses import dataclass, replace

from d2cnn_core.catalogue import METHODS
from d2cnn_core.data.dataset import Dataset
from d2cnn_core.data.images.sources import ImageSource
from d2cnn_core.errors import InputError
from d2cnn_core.jobs.projects.location import open_images
from d2cnn_core.paths import expanded
from d2cnn_core.presets import Recipe, make_recipe
from d2cnn_core.settings import DEFAULT_ENCODER, SCRATCH_BACKBONES, Settings
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.cache.thumbnails import THUMBNAIL_SIDE
from d2cnn_core.workspace.runs import Run
from d2cnn_core.workspace.versions import Version

_TINY_SIDE = 48
_LARGEST_SCRATCH_SIDE = 32


@dataclass(frozen=True)
class ImageTraits:
    """What a sample of the images is like."""

    side: int
    grey: bool


def traits_of(workspace: Workspace, version: Version) -> ImageTraits | None:
    """None where the dataset brings features instead of images."""
    return (
        None
        if version.dataset.features is not None
        else sample_traits(workspace, version.dataset, open_images(version))
    )


def sample_traits(workspace: Workspace, dataset: Dataset, source: ImageSource) -> ImageTraits:
    paths = dataset.paths(dataset.usable_rows[:: max(1, len(dataset.usable_rows) // 32)])
    sample = [image for chunk in workspace.cache.thumbnails.scan(source, paths) for image in chunk if image.digest]
    if not sample:
        return ImageTraits(THUMBNAIL_SIDE, False)
    return ImageTraits(statistics.median_high(image.side for image in sample), all(image.grey for image in sample))


def settle(
    settings: Settings, traits: ImageTraits | None, dataset: Dataset, images: int | None = None
) -> tuple[Recipe, str]:
    """The recipe, and a sentence that says what was chosen. `images` is for a run on fewer than all."""
    backbone, reason = _backbone(settings, traits)
    recipe = make_recipe(
        settings, backbone, images or len(dataset.usable_rows), dataset.has_votes, len(dataset.classes)
    )
    if traits and backbone in SCRATCH_BACKBONES:
        side = settings.image_size or max(16, min(traits.side, _LARGEST_SCRATCH_SIDE))
        recipe = replace(recipe, image_size=side, grey=traits.grey)
    on = backbone + ", fine-tuned" * recipe.fine_tune if traits else "the file's own features"
    return recipe, f"{METHODS[recipe.method].title}, on {on}{reason}."


def _backbone(settings: Settings, traits: ImageTraits | None) -> tuple[str, str]:
    if traits is None:
        if settings.backbone != "auto" or settings.fine_tune:
            raise InputError("This dataset has features and no images, so it takes no backbone. Leave it on auto.")
        return "features", ""
    if settings.backbone != "auto":
        folder = expanded(settings.backbone)
        is_folder = settings.backbone not in SCRATCH_BACKBONES and folder.is_dir()
        return str(folder.resolve()) if is_folder else settings.backbone, ""
    if settings.preset == "paper" and not settings.fine_tune:
        return "resnet20", ", as in the paper"
    if traits.grey and traits.side <= _TINY_SIDE and not settings.fine_tune:
        return "small-cnn", ", chosen because the images are tiny and grey"
    return DEFAULT_ENCODER, ", chosen because a pretrained encoder suits photos"


def create_run(workspace: Workspace, version: Version, settings: Settings, name: str | None = None) -> Run:
    dataset = version.dataset
    recipe, note = settle(settings, traits_of(workspace, version), dataset)
    return workspace.runs.add(version.id, settings, recipe, note, name)
