"""A hash of each image file's bytes, taken once for as long as the file is unchanged."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import filterfalse

from d2cnn_core.data.images.sources import ImageSource
from d2cnn_core.errors import InputError
from d2cnn_core.workspace.cache.store import CacheStore, file_stamp


class Checksums:
    def __init__(self, store: CacheStore) -> None:
        self._store = store

    def of(self, source: ImageSource, paths: Sequence[str]) -> dict[str, str]:
        """A file that cannot be read has none."""
        root, stamps = str(source.root), {path: file_stamp(source, path) for path in paths}
        rows = self._store.select("SELECT path, stamp, checksum FROM checksums WHERE root = ? AND path", paths, root)
        known = {path: checksum for path, stamp, checksum in rows if stamp == stamps[path]}
        new = {}
        for path in filterfalse(known.__contains__, stamps):
            with suppress(OSError, InputError):
                new[path] = source.checksum(path)
        if new:
            with self._store.connect() as connection:
                connection.executemany(
                    "INSERT OR REPLACE INTO checksums VALUES (?, ?, ?, ?)",
                    [(root, path, stamps[path], checksum) for path, checksum in new.items()],
                )
        return known | new
