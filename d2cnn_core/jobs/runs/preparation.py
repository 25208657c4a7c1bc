"""A run's inputs, and what it pins at its start: its images and the answers that it learns from."""

import numpy as np

from d2cnn_core.errors import InputError
from d2cnn_core.jobs.answers.placing import Placed, place_answers, taught_classes
from d2cnn_core.jobs.projects.contents import read_contents
from d2cnn_core.jobs.projects.location import open_images
from d2cnn_core.jobs.runs.early import WORTH_IT_FROM, EarlyLabels
from d2cnn_core.jobs.runs.inputs import InputMaker, Inputs
from d2cnn_core.models.projection import Projection
from d2cnn_core.presets import MOST_WEIGHED_CELLS
from d2cnn_core.progress import OnProgress, silent
from d2cnn_core.team import ALONE, Team
from d2cnn_core.wording import examples
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.run_files import Pinned
from d2cnn_core.workspace.runs import Run
from d2cnn_core.workspace.versions import Version


def pinned_projection(pinned: Pinned) -> Projection | None:
    return Projection(pinned.mean, pinned.matrix) if pinned.matrix.size else None


def prepare(
    workspace: Workspace, run: Run, report: OnProgress = silent, team: Team = ALONE, is_watched: bool = False
) -> tuple[np.ndarray, Pinned]:
    """The run's inputs, rebuilt if the cache has lost them. Its first call pins the images and the answers."""
    version = workspace.versions.get(run.version_id)
    pinned = team.from_leader(lambda: run.files.pinned() if run.files.is_pinned else None)
    if pinned and team.from_leader(lambda: workspace.cache.array(str(pinned.inputs)) is not None):
        return np.load(workspace.cache.array_path(str(pinned.inputs)), mmap_mode="r"), pinned

    dataset = version.dataset
    rows, projection = (pinned.rows, pinned_projection(pinned)) if pinned else (dataset.usable_rows, None)
    # Taken before the encoding, so that the run does not depend on how many answers are given during it.
    answers, maker = place_answers(workspace, version), InputMaker(workspace.cache, run.recipe, report, team)
    if not pinned and team.size == 1 and run.recipe.reads_images and not run.recipe.on_pixels:
        _label_early(workspace, run, version, answers, maker, is_watched)
    inputs = make_inputs(maker, version, rows, projection)
    if pinned and not inputs.readable.all():
        lost = examples(dataset.paths(rows[~inputs.readable]))
        raise InputError(
            f"Images that this run trained on can no longer be read: {lost}. Put them back, or start a new run."
        )
    return inputs.array, team.from_leader(
        lambda: _pin(workspace, run, version, rows[inputs.readable], inputs, pinned, answers)
    )


def _label_early(
    workspace: Workspace, run: Run, version: Version, answers: Placed, maker: InputMaker, is_watched: bool
) -> None:
    rows = version.dataset.usable_rows
    if len(rows) < WORTH_IT_FROM or len(rows) * len(version.dataset.classes) > MOST_WEIGHED_CELLS:
        return
    pictures = workspace.items.contents(answers.items[rows])["picture"]
    rows, pictures = rows[pictures != ""], pictures[pictures != ""].tolist()
    if len(rows) - maker.has_encoded(pictures) >= WORTH_IT_FROM:
        early = EarlyLabels(run, version.dataset, rows, taught_classes(version, answers)[rows], maker.report)
        early.from_labels()
        if is_watched:  # Each further look takes a moment from the encoding.
            early.from_pictures(maker, open_images(version))


def make_inputs(maker: InputMaker, version: Version, rows: np.ndarray, projection: Projection | None = None) -> Inputs:
    dataset = version.dataset
    if not maker.recipe.reads_images:
        # With nothing to look at, the heads learn nothing, and each epoch only weighs the labels again.
        features = np.zeros((len(dataset), 1)) if dataset.features is None else dataset.features
        return maker.from_features(features, rows, version.folder.name, projection)
    return maker.from_images(open_images(version) if maker.team.leads else None, dataset.paths(rows), projection)


def pinned_for(inputs: Inputs, rows: np.ndarray, certain: np.ndarray) -> Pinned:
    return Pinned(rows, certain, np.array(inputs.path.stem), *(inputs.projection or (np.empty(0), np.empty(0))))


def share_inputs(workspace: Workspace, run: Run, other: Run) -> None:
    """Pin a run that has not begun to the inputs of another on the same version, and to the answers as they are."""
    version, pinned = workspace.versions.get(run.version_id), other.files.pinned()
    run.files.pin(pinned._replace(certain=taught_classes(version, place_answers(workspace, version))[pinned.rows]))


def _pin(
    workspace: Workspace,
    run: Run,
    version: Version,
    rows: np.ndarray,
    inputs: Inputs,
    earlier: Pinned | None,
    answers: Placed,
) -> Pinned:
    if earlier:
        certain = earlier.certain
    else:
        now = _as_the_files_are_now(workspace, run, version, rows, inputs)
        certain = taught_classes(now, answers if now.id == version.id else place_answers(workspace, now))[rows]
    run.files.pin(pinned := pinned_for(inputs, rows, certain))
    return pinned


def _as_the_files_are_now(
    workspace: Workspace, run: Run, version: Version, rows: np.ndarray, inputs: Inputs
) -> Version:
    """A file that was replaced since the import is another item, and must not inherit the old one's answer."""
    items = workspace.versions.items(version)[rows]
    if inputs.pictures and workspace.items.contents(items)["picture"].tolist() != inputs.pictures:
        version = workspace.versions.with_contents(
            version, read_contents(workspace, version.dataset, open_images(version))
        )
        workspace.runs.set_version(run, version.id)
    return version
