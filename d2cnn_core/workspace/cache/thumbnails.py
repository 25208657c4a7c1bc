"""Each image is decoded once, into a small upright copy that the models and the screens both use."""

import hashlib
import io
import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
from PIL import Image

from d2cnn_core.data.images.decoding import UnreadableImage, is_grey
from d2cnn_core.data.images.sources import ImageSource
from d2cnn_core.errors import InputError
from d2cnn_core.workspace.cache.store import CacheStore, file_stamp, in_order

THUMBNAIL_SIDE = 256
_LOSSLESS_UP_TO = 128
_CHUNK = 256


class Cached(NamedTuple):
    path: str
    digest: str = ""
    """Names the thumbnail, and whatever is computed from it."""
    side: int = 0
    grey: bool = False
    problem: str = ""


_Decoded = list[tuple[Cached, str, bytes]]


class Thumbnails:
    def __init__(self, store: CacheStore) -> None:
        self._store = store

    def scan(self, source: ImageSource, paths: Sequence[str]) -> Iterator[list[Cached]]:
        """Yield the images in order, a chunk at a time. Later chunks decode while the caller works."""
        workers = min(16, os.cpu_count() or 1)
        pool = ThreadPoolExecutor(workers)
        pending: deque[tuple[Sequence[str], dict[str, Cached], list[Future[_Decoded]]]] = deque()
        try:
            for chunk in _whole_files(source, paths, _CHUNK):
                known = self._unchanged(source, chunk)
                new = [path for path in chunk if path not in known]
                jobs = [pool.submit(_decode_all, source, part) for part in _whole_files(source, new, 16)]
                pending.append((chunk, known, jobs))
                if len(pending) > 1:
                    yield self._collect(source, *pending.popleft())
            while pending:
                yield self._collect(source, *pending.popleft())
        finally:
            pool.shutdown(cancel_futures=True)

    def _unchanged(self, source: ImageSource, paths: Sequence[str]) -> dict[str, Cached]:
        rows = self._store.select(
            "SELECT path, stamp, digest, side, grey FROM files WHERE root = ? AND path", paths, str(source.root)
        )
        return {
            path: Cached(path, digest, side, bool(grey))
            for path, stamp, digest, side, grey in rows
            if stamp == file_stamp(source, path)
        }

    def _collect(
        self, source: ImageSource, paths: Sequence[str], known: dict[str, Cached], jobs: list[Future[_Decoded]]
    ) -> list[Cached]:
        decoded = list(chain.from_iterable(job.result() for job in jobs))
        # Failures are not kept: the cause may be a missing extra or a loose cable.
        if readable := [entry for entry in decoded if entry[0].digest]:
            with self._store.connect() as connection:
                connection.executemany(
                    "INSERT OR IGNORE INTO thumbnails VALUES (?, ?)",
                    [(image.digest, data) for image, _, data in readable],
                )
                connection.executemany(
                    "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)",
                    [
                        (str(source.root), image.path, stamp, image.digest, image.side, image.grey)
                        for image, stamp, _ in readable
                    ],
                )
        known = known | {image.path: image for image, _, _ in decoded}
        return [known[path] for path in paths]

    def get(self, digests: Sequence[str]) -> dict[str, bytes]:
        """The PNG or JPEG of each digest that has one. The originals are not touched."""
        return dict(self._store.select("SELECT digest, data FROM thumbnails WHERE digest", digests))

    def pixels(self, digests: Sequence[str], side: int, grey: bool = False) -> np.ndarray:
        """images × side × side × channels. Pictures are squeezed, not cropped, so a subject at the edge stays."""
        rows = self._store.select("SELECT digest, data FROM thumbnails WHERE digest", digests)
        pictures = (Image.open(io.BytesIO(data)).convert("L" if grey else "RGB") for data in in_order(rows, digests))
        squares = [np.asarray(picture.resize((side, side), Image.Resampling.BICUBIC)) for picture in pictures]
        return np.stack(squares).reshape(len(digests), side, side, -1)


def compress(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.info.clear()  # A CMYK profile or a turn that is already made must not travel with the copy.
    if max(picture.size) <= _LOSSLESS_UP_TO:
        picture.save(buffer, "PNG", compress_level=0 if max(picture.size) <= 32 else 1)
    else:
        picture.save(buffer, "JPEG", quality=92)
    return buffer.getvalue()


def _whole_files(source: ImageSource, paths: Sequence[str], size: int) -> Iterator[list[str]]:
    """Batches of about this size, which keep a photo's regions together."""
    batch: list[str] = []
    for _, of_one_file in groupby(paths, source.file_of):
        if len(batch := [*batch, *of_one_file]) >= size:
            yield batch
            batch = []
    if batch:
        yield batch


def _decode_all(source: ImageSource, paths: Sequence[str]) -> _Decoded:
    decoded: _Decoded = []
    for of_one_file in _whole_files(source, paths, 1):
        stamps = [file_stamp(source, path) for path in of_one_file]
        try:
            pictures: Sequence[Image.Image | Exception] = list(source.pictures(of_one_file, THUMBNAIL_SIDE))
        except (UnreadableImage, InputError, OSError) as error:
            pictures = [error] * len(of_one_file)
        decoded += map(_entry, of_one_file, stamps, pictures)
    return decoded


def _entry(path: str, stamp: str, picture: Image.Image | Exception) -> tuple[Cached, str, bytes]:
    if isinstance(picture, Exception):
        return Cached(path, problem=getattr(picture, "strerror", None) or str(picture)), stamp, b""
    digest = hashlib.blake2b(data := compress(picture), digest_size=12).hexdigest()
    return Cached(path, digest, max(picture.size), is_grey(picture)), stamp, data
