"""Each image is decoded once, into a small upright copy that the models and the screens both use."""

import hashlib
import io
import os
import sqlite3
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from d2cnn_core.data.decoding import UnreadableImage, decode, is_grey
from d2cnn_core.data.sources import ImageSource
from d2cnn_core.errors import InputError

THUMBNAIL_SIDE = 256
_LOSSLESS_UP_TO = 128
_CHUNK = 256
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (root, path, stamp, digest, side, grey, PRIMARY KEY (root, path));
CREATE TABLE IF NOT EXISTS thumbnails (digest PRIMARY KEY, data);
CREATE TABLE IF NOT EXISTS features (encoder, digest, vector, PRIMARY KEY (encoder, digest));
"""


class Cached(NamedTuple):
    path: str
    digest: str = ""
    """Names the thumbnail, and whatever is computed from it."""
    side: int = 0
    grey: bool = False
    problem: str = ""


_Decoded = list[tuple[Cached, str, bytes]]


class ImageCache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.folder / "images.sqlite", timeout=60)) as connection, connection:
            connection.executescript(_SCHEMA)
            yield connection

    def scan(self, source: ImageSource, paths: Sequence[str]) -> Iterator[list[Cached]]:
        """Yield the images in order, a chunk at a time. Later chunks decode while the caller works."""
        workers = min(16, os.cpu_count() or 1)
        pool = ThreadPoolExecutor(workers)
        pending: deque[tuple[Sequence[str], dict[str, Cached], list[Future[_Decoded]]]] = deque()
        try:
            for start in range(0, len(paths), _CHUNK):
                chunk = paths[start : start + _CHUNK]
                known = self._unchanged(source, chunk)
                new = [path for path in chunk if path not in known]
                jobs = [pool.submit(_decode_all, source, new[at : at + 16]) for at in range(0, len(new), 16)]
                pending.append((chunk, known, jobs))
                if len(pending) > 1:
                    yield self._collect(source, *pending.popleft())
            while pending:
                yield self._collect(source, *pending.popleft())
        finally:
            pool.shutdown(cancel_futures=True)

    def _unchanged(self, source: ImageSource, paths: Sequence[str]) -> dict[str, Cached]:
        rows = self._select(
            "SELECT path, stamp, digest, side, grey FROM files WHERE root = ? AND path", paths, str(source.root)
        )
        return {
            path: Cached(path, digest, side, bool(grey))
            for path, stamp, digest, side, grey in rows
            if stamp == _stamp(source, path)
        }

    def _collect(
        self, source: ImageSource, paths: Sequence[str], known: dict[str, Cached], jobs: list[Future[_Decoded]]
    ) -> list[Cached]:
        decoded = list(chain.from_iterable(job.result() for job in jobs))
        # Failures are not kept: the cause may be a missing extra or a loose cable.
        if readable := [entry for entry in decoded if entry[0].digest]:
            with self._connect() as connection:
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

    def _select(self, query: str, keys: Sequence[str], *leading: str) -> list[tuple]:
        with self._connect() as connection:
            return connection.execute(f"{query} IN ({','.join('?' * len(keys))})", [*leading, *keys]).fetchall()

    def thumbnails(self, root: Path, paths: Sequence[str]) -> dict[str, bytes]:
        """The cached PNG or JPEG of each path that has one. The originals are not touched."""
        return dict(
            self._select(
                "SELECT path, data FROM files JOIN thumbnails USING (digest) WHERE root = ? AND path", paths, str(root)
            )
        )

    def pixels(self, digests: Sequence[str], side: int, grey: bool = False) -> np.ndarray:
        """images × side × side × channels. Pictures are squeezed, not cropped, so a subject at the edge stays."""
        rows = self._select("SELECT digest, data FROM thumbnails WHERE digest", digests)
        pictures = (Image.open(io.BytesIO(data)).convert("L" if grey else "RGB") for data in _in_order(rows, digests))
        squares = [np.asarray(picture.resize((side, side), Image.Resampling.BICUBIC)) for picture in pictures]
        return np.stack(squares).reshape(len(digests), side, side, -1)

    def without_features(self, encoder: str, digests: Sequence[str]) -> list[str]:
        known = {
            row[0] for row in self._select("SELECT digest FROM features WHERE encoder = ? AND digest", digests, encoder)
        }
        return [digest for digest in dict.fromkeys(digests) if digest not in known]

    def features(self, encoder: str, digests: Sequence[str]) -> np.ndarray:
        rows = self._select("SELECT digest, vector FROM features WHERE encoder = ? AND digest", digests, encoder)
        return np.stack([np.frombuffer(vector, np.float16) for vector in _in_order(rows, digests)])

    def array_path(self, key: str) -> Path:
        """Where an array that is computed from the cache belongs."""
        return self.folder / "arrays" / f"{key}.npy"

    def store_features(self, encoder: str, vectors: dict[str, np.ndarray]) -> None:
        with self._connect() as connection:
            connection.executemany(
                "INSERT OR IGNORE INTO features VALUES (?, ?, ?)",
                [(encoder, digest, vector.astype(np.float16).tobytes()) for digest, vector in vectors.items()],
            )


def _in_order(rows: list[tuple], digests: Sequence[str]) -> list[bytes]:
    found = dict(rows)
    if len(found) < len(set(digests)):
        raise InputError("The cache was deleted while it was in use. Run this again to rebuild it.")
    return [found[digest] for digest in digests]


def _stamp(source: ImageSource, path: str) -> str:
    try:
        return source.stamp(path)
    except OSError:
        return ""


def compress(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.info.clear()  # A CMYK profile or a turn that is already made must not travel with the copy.
    if max(picture.size) <= _LOSSLESS_UP_TO:
        picture.save(buffer, "PNG", compress_level=0 if max(picture.size) <= 32 else 1)
    else:
        picture.save(buffer, "JPEG", quality=92)
    return buffer.getvalue()


def _decode_all(source: ImageSource, paths: Sequence[str]) -> _Decoded:
    decoded: _Decoded = []
    for path in paths:
        stamp = _stamp(source, path)
        try:
            picture = decode(source.read(path), path, THUMBNAIL_SIDE)
        except (UnreadableImage, InputError, OSError) as error:
            decoded.append((Cached(path, problem=getattr(error, "strerror", None) or str(error)), stamp, b""))
            continue
        data = compress(picture)
        digest = hashlib.blake2b(data, digest_size=12).hexdigest()
        decoded.append((Cached(path, digest, max(picture.size), is_grey(picture)), stamp, data))
    return decoded
