"""A run's labels as a PyTorch Dataset."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from d2cnn_core.data.images.sources import ImageSource, open_source
from d2cnn_core.data.regions.crops import FULL_SIZE, Crops
from d2cnn_core.errors import InputError
from d2cnn_core.jobs.export.writing import exported_rows
from d2cnn_core.jobs.projects.location import open_images
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.jobs.results.probabilities import soft_labels


class CleanedImages(Dataset):
    """Pairs of an upright RGB picture, or else its embedding, and its class's position or its soft label."""

    def __init__(
        self, results: RunLabels, transform: Callable[[Any], Any] | None, soft: bool, min_confidence: float
    ) -> None:
        dataset, rows = results.dataset, exported_rows(results, "folders", min_confidence)
        rows = rows[results.position[rows] >= 0]
        self._features = None
        if dataset.has_pictures:
            rows = rows[dataset.names[rows].isin(open_images(results.version).files)]
        elif dataset.features is not None:
            self._features = torch.tensor(dataset.features[rows])
        else:
            raise InputError("This run had neither images nor embeddings, so there is nothing to train on.")
        self.classes, self.images, self.transform = list(results.classes), dataset.paths(rows), transform
        self.targets = torch.from_numpy(soft_labels(results, rows).astype(np.float32) if soft else results.label[rows])
        self._root, self._regions = results.version.root, dataset.images if dataset.has_regions else None
        self._sources: dict[int, ImageSource] = {}

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[Any, torch.Tensor]:
        given = self._picture(self.images[index]) if self._features is None else self._features[index]
        return self.transform(given) if self.transform else given, self.targets[index]

    def _picture(self, path: str) -> Any:
        if os.getpid() not in self._sources:  # A loader's processes must not share their place in a ZIP.
            source = open_source(self._root)
            self._sources = {os.getpid(): source if self._regions is None else Crops(source, self._regions)}
        return self._sources[os.getpid()].picture(path, FULL_SIZE).convert("RGB")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_sources": {}}
