"""Pictures for screens and summaries, as data addresses that need no server."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from d2cnn_core.data.assembly import assemble
from d2cnn_core.data.dataset import Dataset
from d2cnn_core.data.decoding import UnreadableImage, decode
from d2cnn_core.data.image_cache import compress
from d2cnn_core.data.options import ImportOptions
from d2cnn_core.data.sources import ImageSource, open_source
from d2cnn_core.errors import InputError
from d2cnn_core.jobs.importing import DEMO_FOLDER
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.datasets import Version


@lru_cache(maxsize=2)
def _source(root: Path, changed: int) -> ImageSource:
    """Kept, since listing a large ZIP takes longer than a key press."""
    return open_source(root)


def _address(data: bytes | None) -> str:
    return (
        f"data:image/{'png' if data[1:4] == b'PNG' else 'jpeg'};base64,{base64.b64encode(data).decode()}"
        if data
        else ""
    )


def thumbnails_of(workspace: Workspace, root: Path, paths: Sequence[str]) -> list[str]:
    """Empty where there is none. What the cache has lost is decoded again, if the images are within reach."""
    found = workspace.cache.thumbnails(root, paths)
    if lost := [path for path in paths if path not in found]:
        with suppress(InputError, OSError):
            list(workspace.cache.scan(_source(root, root.stat().st_mtime_ns), lost))
            found |= workspace.cache.thumbnails(root, lost)
    return [_address(found.get(path)) for path in paths]


def thumbnail_addresses(workspace: Workspace, version: Version, rows: np.ndarray) -> list[str]:
    dataset = version.dataset
    has_file = np.isin(rows, dataset.usable_rows) & (dataset.features is None)
    addresses = iter(thumbnails_of(workspace, version.root, dataset.paths(rows[has_file])))
    return [next(addresses) if present else "" for present in has_file]


def original_address(workspace: Workspace, version: Version, row: int, longest_side: int) -> str:
    """The original, upright and at most this large, or its thumbnail if the original is out of reach."""
    if row in version.dataset.usable_rows and version.dataset.features is None:
        with suppress(InputError, OSError, UnreadableImage):
            return _original(version.root, version.root.stat().st_mtime_ns, version.dataset.names[row], longest_side)
    return thumbnail_addresses(workspace, version, np.array([row]))[0]


@lru_cache(maxsize=8)
def _original(root: Path, changed: int, path: str, longest_side: int) -> str:
    return _address(compress(decode(_source(root, changed).read(path), path, longest_side)))


@lru_cache(maxsize=1)
def demo_sample(images: int) -> tuple[Dataset, list[str]]:
    """The demo's first images, with their candidates. It touches no workspace."""
    # Enough rows to meet every class, so that each has the colour that it has in the whole demo.
    sample = assemble([pd.read_csv(DEMO_FOLDER / "candidates.csv", nrows=100)], None, ImportOptions()).dataset
    source = open_source(DEMO_FOLDER / "images.zip")
    return sample, [_address(source.read(name)) for name in sample.names[:images]]
