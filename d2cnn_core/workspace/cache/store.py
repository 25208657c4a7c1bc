"""The SQLite file that holds the checksums, the thumbnails and the features."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from d2cnn_core.data.images.sources import ImageSource
from d2cnn_core.errors import InputError

_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (root, path, stamp, digest, side, grey, PRIMARY KEY (root, path));
CREATE TABLE IF NOT EXISTS checksums (root, path, stamp, checksum, PRIMARY KEY (root, path));
CREATE TABLE IF NOT EXISTS thumbnails (digest PRIMARY KEY, data);
CREATE TABLE IF NOT EXISTS features (encoder, digest, vector, PRIMARY KEY (encoder, digest));
"""


class CacheStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def connect(self) -> Iterator[sqlite3.Connection]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._folder / "images.sqlite", timeout=60)) as connection, connection:
            connection.executescript(_SCHEMA)
            yield connection

    def select(self, query: str, keys: Sequence[str], *leading: str) -> list[tuple]:
        """`query` ends in the column that must hold one of the keys."""
        with self.connect() as connection:
            return connection.execute(f"{query} IN ({','.join('?' * len(keys))})", [*leading, *keys]).fetchall()


def in_order(rows: list[tuple], digests: Sequence[str]) -> list[bytes]:
    found = dict(rows)
    if len(found) < len(set(digests)):
        raise InputError("The cache was deleted while it was in use. Run this again to rebuild it.")
    return [found[digest] for digest in digests]


def file_stamp(source: ImageSource, path: str) -> str:
    try:
        return source.stamp(path)
    except OSError:
        return ""
