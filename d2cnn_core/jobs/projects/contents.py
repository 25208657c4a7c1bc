"""Looking at what each image holds, by which it is recognised."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from d2cnn_core.data.dataset import Dataset
from d2cnn_core.data.images.sources import ImageSource
from d2cnn_core.errors import InputError
from d2cnn_core.files import content_hash
from d2cnn_core.jobs.projects.location import open_images
from d2cnn_core.large_arrays import pieces_of
from d2cnn_core.progress import OnProgress, Progress, silent
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.items import has_content
from d2cnn_core.workspace.versions import Version


def read_contents(
    workspace: Workspace, dataset: Dataset, source: ImageSource | None, report: OnProgress = silent
) -> pd.DataFrame:
    """path, checksum, picture and problem for each image. It decodes them into the cache, where training finds them."""
    columns = {name: np.full(len(dataset), "", object) for name in ("checksum", "picture", "problem")}
    if dataset.features is not None and not dataset.is_embedded:  # Its rows have only numbers for names.
        columns["checksum"][:] = [
            content_hash(vector.tobytes()) for piece in pieces_of(dataset.features) for vector in piece
        ]
    elif source:
        rows, done = np.flatnonzero(dataset.names.isin(source.files)), 0
        for chunk in workspace.cache.thumbnails.scan(source, dataset.paths(rows)):
            checksums = workspace.cache.checksums.of(source, [image.path for image in chunk if image.digest])
            for row, image in zip(rows[done : (done := done + len(chunk))], chunk, strict=True):
                columns["checksum"][row] = checksums.get(image.path, "")
                columns["picture"][row], columns["problem"][row] = image.digest, image.problem
            report(Progress("Reading images", done, len(rows)))
    return pd.DataFrame({"path": dataset.places, **columns}, dtype=str)


def replaced(workspace: Workspace, source: ImageSource, items: np.ndarray, paths: Sequence[str]) -> np.ndarray:
    """Which of these paths now hold another picture than their item's."""
    known = workspace.items.contents(items)
    pictures: list[str] = []
    checksums: dict[str, str] = {}
    for chunk in workspace.cache.thumbnails.scan(source, paths):
        pictures += [image.digest for image in chunk]
        checksums |= workspace.cache.checksums.of(source, [image.path for image in chunk if image.digest])
    now = pd.DataFrame({"checksum": [checksums.get(path, "") for path in paths], "picture": pictures}, dtype=str)
    return has_content(known) & has_content(now) & ((known != now) | (known == "")).all(axis=1).to_numpy()


def learn_contents(workspace: Workspace, version: Version, report: OnProgress) -> None:
    """Look at the items that came from format 1 without a record of their content."""
    with suppress(InputError):
        items = workspace.versions.items(version)
        unknown = ~has_content(workspace.items.contents(items))
        if version.dataset.has_pictures and unknown[version.dataset.usable_rows].any():
            found = read_contents(workspace, version.dataset, open_images(version), report)
            workspace.items.learn(items[unknown], found[unknown])
