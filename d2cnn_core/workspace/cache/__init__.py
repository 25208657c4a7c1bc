"""What can be computed again from the images, and so is safe to delete."""

from pathlib import Path

from d2cnn_core.workspace.cache.features import Features
from d2cnn_core.workspace.cache.store import CacheStore
from d2cnn_core.workspace.cache.thumbnails import Thumbnails


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.thumbnails, self.features = Thumbnails(CacheStore(folder)), Features(CacheStore(folder))

    def array_path(self, key: str) -> Path:
        return self.folder / "arrays" / f"{key}.npy"
