"""Pictures for screens and summaries, as data addresses that need no server."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from d2cnn_core.data.images.decoding import UnreadableImage, decode
from d2cnn_core.data.images.sources import ImageSource, open_source
from d2cnn_core.errors import InputError
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.cache.thumbnails import compress
from d2cnn_core.workspace.datasets import Version


@lru_cache(maxsize=2)
def _source(root: Path, changed: int) -> ImageSource:
    """Kept, since listing a large ZIP takes longer than a key press."""
    return open_source(root)


def data_address(data: bytes | None) -> str:
    return (
        f"data:image/{'png' if data[1:4] == b'PNG' else 'jpeg'};base64,{base64.b64encode(data).decode()}"
        if data
        else ""
    )


def thumbnails_of(workspace: Workspace, root: Path, paths: Sequence[str]) -> list[str]:
    """Empty where there is none. What the cache has lost is decoded again, if the images are within reach."""
    found = workspace.cache.thumbnails.by_path(root, paths)
    if lost := [path for path in paths if path not in found]:
        with suppress(InputError, OSError):
            list(workspace.cache.thumbnails.scan(_source(root, root.stat().st_mtime_ns), lost))
            found |= workspace.cache.thumbnails.by_path(root, lost)
    return [data_address(found.get(path)) for path in paths]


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
    return data_address(compress(decode(_source(root, changed).read(path), path, longest_side)))
