"""An encoder's vector for each thumbnail."""

from collections.abc import Sequence

import numpy as np

from d2cnn_core.workspace.cache.store import CacheStore, in_order


class Features:
    def __init__(self, store: CacheStore) -> None:
        self._store = store

    def missing(self, encoder: str, digests: Sequence[str]) -> list[str]:
        rows = self._store.select("SELECT digest FROM features WHERE encoder = ? AND digest", digests, encoder)
        known = {row[0] for row in rows}
        return [digest for digest in dict.fromkeys(digests) if digest not in known]

    def get(self, encoder: str, digests: Sequence[str]) -> np.ndarray:
        rows = self._store.select("SELECT digest, vector FROM features WHERE encoder = ? AND digest", digests, encoder)
        return np.stack([np.frombuffer(vector, np.float16) for vector in in_order(rows, digests)])

    def add(self, encoder: str, vectors: dict[str, np.ndarray]) -> None:
        with self._store.connect() as connection:
            connection.executemany(
                "INSERT OR IGNORE INTO features VALUES (?, ?, ?)",
                [(encoder, digest, vector.astype(np.float16).tobytes()) for digest, vector in vectors.items()],
            )
