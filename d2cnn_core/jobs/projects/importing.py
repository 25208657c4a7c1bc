"""Reading labels and images: to report on them, and to store them as a version of a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from d2cnn_core.data.formats import Labels, holds_images
from d2cnn_core.data.images.sources import open_source
from d2cnn_core.data.importing.assembly import Imported, assemble
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.importing.report import ImportReport, make_report
from d2cnn_core.data.importing.truth import class_codes, read_truth
from d2cnn_core.errors import InputError
from d2cnn_core.progress import OnProgress, Progress, silent
from d2cnn_core.wording import counted, examples
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.datasets import Version


def read(
    labels: Sequence[Labels], images: Path | None, options: ImportOptions, truth: Labels | None = None
) -> Imported:
    labels = [file.expanduser().resolve() if isinstance(file, Path) else file for file in labels]
    if images is None and len(labels) == 1 and isinstance(labels[0], Path) and holds_images(labels[0]):
        source = open_source(labels[0]) if labels[0].exists() else None
        source = source if source and source.images else None
    else:
        source = open_source(images) if images else None
    imported = assemble(labels, source, options)
    own_truth = next(iter(imported.readings.values())).truth
    known = class_codes(own_truth, imported.dataset.classes) if own_truth else None
    if truth is not None:
        known = read_truth(truth, imported.dataset, options)
    files = [*imported.files, *([truth.expanduser().resolve()] if isinstance(truth, Path) else [])]
    return replace(imported, truth=known, files=files)


def check(workspace: Workspace, imported: Imported, report: OnProgress = silent) -> ImportReport:
    """Decodes every matched image into the cache, since nothing less shows which are unreadable."""
    if imported.source is None:
        return make_report(imported, None)
    paths = imported.dataset.paths(imported.dataset.usable_rows)
    unreadable: dict[str, str] = {}
    done = 0
    for chunk in workspace.cache.thumbnails.scan(imported.source, paths):
        unreadable |= {image.path: image.problem for image in chunk if image.problem}
        report(Progress("Reading images", done := done + len(chunk), len(paths)))
    return make_report(imported, unreadable)


def require_trainable(imported: Imported) -> None:
    dataset, source = imported.dataset, imported.source
    if len(dataset.classes) < 2:
        raise InputError(f'The labels have only one class, "{dataset.classes[0]}". At least two classes are needed.')
    if source is None and dataset.features is None:
        raise InputError("Say where the images are: a folder or a ZIP (--images).")
    if len(dataset.usable_rows) >= 2:
        return
    if ties := imported.ties:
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
