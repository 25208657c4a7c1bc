"""Reading labels and images: to report on them, and to store them as a version of a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from d2cnn_core.data.assembly import Assembled, assemble
from d2cnn_core.data.dataset import Dataset
from d2cnn_core.data.formats import Labels, column_names, holds_images
from d2cnn_core.data.options import ImportOptions
from d2cnn_core.data.report import ImportReport, make_report
from d2cnn_core.data.sources import ImageSource, open_source
from d2cnn_core.data.synthetic import Ambiguity, make_candidates
from d2cnn_core.data.text import counted, examples
from d2cnn_core.data.truth import UNKNOWN, class_codes, read_truth
from d2cnn_core.data.votes import plain_votes
from d2cnn_core.errors import InputError
from d2cnn_core.files import app_folder
from d2cnn_core.records import Progress, Report, silent
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.datasets import Version

DEMO_FOLDER = app_folder() / "assets" / "demo"
DEMO_NAME = "Fashion-MNIST demo"


@dataclass(frozen=True)
class Imported:
    assembled: Assembled
    source: ImageSource | None
    truth: np.ndarray | None
    files: list[Path]

    @property
    def dataset(self) -> Dataset:
        return self.assembled.dataset


def read(
    labels: Sequence[Labels], images: Path | None, options: ImportOptions, truth: Labels | None = None
) -> Imported:
    labels = [file.expanduser().resolve() if isinstance(file, Path) else file for file in labels]
    if images is None and len(labels) == 1 and isinstance(labels[0], Path) and holds_images(labels[0]):
        source = open_source(labels[0]) if labels[0].exists() else None
        source = source if source and source.images else None
    else:
        source = open_source(images) if images else None
    assembled = assemble(labels, source, options)
    own_truth = next(iter(assembled.readings.values())).truth
    known = class_codes(own_truth, assembled.dataset.classes) if own_truth else None
    if truth is not None:
        known = read_truth(truth, assembled.dataset, options)
    files = [file.expanduser().resolve() for file in (*labels, truth) if isinstance(file, Path)]
    return Imported(assembled, source, known, files)


def check(workspace: Workspace, imported: Imported, report: Report = silent) -> ImportReport:
    """Decodes every matched image into the cache, since nothing less shows which are unreadable."""
    if imported.source is None:
        return make_report(imported.assembled, None)
    paths = imported.dataset.paths(imported.dataset.usable_rows)
    unreadable: dict[str, str] = {}
    done = 0
    for chunk in workspace.cache.scan(imported.source, paths):
        unreadable |= {image.path: image.problem for image in chunk if image.problem}
        report(Progress("Reading images", done := done + len(chunk), len(paths)))
    return make_report(imported.assembled, unreadable)


@dataclass(frozen=True)
class Preview:
    """As much as could be read. The columns are known even when the layout is not, so that they can be offered."""

    imported: Imported | None = None
    report: ImportReport | None = None
    columns: Sequence[str] = ()
    problem: str = ""


def preview(
    workspace: Workspace,
    labels: Sequence[Path],
    images: Path | None,
    options: ImportOptions,
    ambiguity: Ambiguity | None,
    report: Report,
) -> Preview:
    found = Preview()
    try:
        report(Progress("Reading the labels", 0, 0))
        imported = read(labels, images, options)
        imported = make_ambiguous(workspace, imported, ambiguity) if ambiguity else imported
        columns = [column for reading in imported.assembled.readings.values() for column in reading.columns]
        found = Preview(imported, check(workspace, imported, report), columns)
        require_trainable(imported)
    except InputError as error:
        return replace(found, problem=str(error), columns=found.columns or column_names(labels[0], options))
    return found


def require_trainable(imported: Imported) -> None:
    dataset, source = imported.dataset, imported.source
    if len(dataset.classes) < 2:
        raise InputError(f'The labels have only one class, "{dataset.classes[0]}". At least two classes are needed.')
    if source is None and dataset.features is None:
        raise InputError("Say where the images are: a folder or a ZIP (--images).")
    if len(dataset.usable_rows) >= 2:
        return
    if ties := imported.assembled.ties:
        name, files = next(iter(ties.items()))
        raise InputError(
            f'"{name}" matches {counted(len(files), "file")} ({examples(files, 3)}). '
            "Put the folder in the image column."
        )
    raise InputError(
        f"At least two labelled images are needed, and {len(dataset.usable_rows)} can be used. The labels name "
        f"{examples(dataset.names[:3])}"
        + (f", and {source.root} holds {examples(source.images, 3) or 'no images'}." if source else ".")
    )


def store(workspace: Workspace, imported: Imported, name: str | None = None) -> Version:
    require_trainable(imported)
    root = imported.source.root if imported.source else imported.files[0]
    usual = f"{root.parent.name}/{root.name}" if root.stem.lower() in ("images", "img", "photos") else root.name
    if root.is_relative_to(workspace.folder):
        usual = root.name
    return workspace.datasets.add(imported.dataset, imported.truth, root, name or usual, imported.files)


def store_demo(workspace: Workspace) -> Version:
    """The images are copied in, so that the workspace does not depend on where the product is installed."""
    images = workspace.datasets.keep_upload("demo.zip", (DEMO_FOLDER / "images.zip").read_bytes())
    return store(
        workspace, read([DEMO_FOLDER / "candidates.csv"], images, ImportOptions(), DEMO_FOLDER / "truth.csv"), DEMO_NAME
    )


def make_ambiguous(workspace: Workspace, imported: Imported, ambiguity: Ambiguity, seed: int = 0) -> Imported:
    """Treat the labels as true, and put synthetic wrong ones beside them."""
    dataset = imported.dataset
    truth = imported.truth if imported.truth is not None else dataset.majority
    rows = np.intersect1d(dataset.usable_rows, np.flatnonzero((truth > UNKNOWN) & (truth < len(dataset.classes))))
    if len(rows) < len(dataset.usable_rows) / 2:
        raise InputError(
            "Making ambiguous labels needs clean ones to start from: one label per image, or a truth file."
        )
    looks = _looks(workspace, imported, rows) if ambiguity.generator == "look-alike" else None
    position, label = np.nonzero(make_candidates(truth[rows], len(dataset.classes), ambiguity, seed, looks))
    votes = plain_votes(rows[position], label)
    notes = [*imported.assembled.notes, "The wrong candidates are synthetic. The original labels only score the runs."]
    assembled = replace(imported.assembled, dataset=replace(dataset, votes=votes, annotators=[]), notes=notes)
    return replace(imported, assembled=assembled, truth=truth.astype(np.int32))


def _looks(workspace: Workspace, imported: Imported, rows: np.ndarray) -> np.ndarray:
    require_trainable(imported)
    if imported.dataset.features is not None:
        return imported.dataset.features[rows]
    assert imported.source
    blank = np.zeros((8, 8, 3), np.uint8)
    looks = []
    for chunk in workspace.cache.scan(imported.source, imported.dataset.paths(rows)):
        readable = [image.digest for image in chunk if image.digest]
        pixels = iter(workspace.cache.pixels(readable, 8) if readable else ())
        looks += [next(pixels) if image.digest else blank for image in chunk]
    return np.stack(looks)


def is_out_of_reach(version: Version) -> bool:
    """An unplugged drive often leaves an empty folder behind."""
    root = version.root
    return root.suffix.lower() != ".mat" and (not root.exists() or (root.is_dir() and not any(root.iterdir())))


def open_images(version: Version) -> ImageSource:
    if is_out_of_reach(version):
        raise InputError(
            f"The images are no longer at {version.root}. Plug their drive in, or say where they are now: on the "
            "Data page, or with d2cnn relocate RUN --images PATH."
        )
    return open_source(version.root)


def relocate(workspace: Workspace, version: Version, images: Path) -> None:
    source = open_source(images)
    paths = version.dataset.paths(version.dataset.usable_rows)
    found = len(set(paths) & set(source.files))
    if 2 * found < len(paths):
        raise InputError(
            f"{source.root} holds only {found:,} of the {len(paths):,} images. "
            f"Choose the folder in which {paths[0]} lies."
        )
    workspace.datasets.relocate(version.dataset_id, source.root)
