"""Standardises feature vectors and keeps their main directions, so that an epoch is quick whatever the encoder."""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

_DIRECTIONS = 384
_SAMPLE = 10_000
LENGTH = 8.0


class Projection(NamedTuple):
    mean: np.ndarray
    matrix: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        centred = torch.from_numpy(np.asarray(features, np.float32) - self.mean)
        return (LENGTH * functional.normalize(centred @ torch.from_numpy(self.matrix))).half().numpy()


def sample_step(images: int) -> int:
    """Every how many images `fit_projection` needs to see."""
    return max(1, images // _SAMPLE)


def fit_projection(sample: np.ndarray) -> Projection:
    features = torch.from_numpy(np.array(sample, np.float32))
    mean, spread = features.mean(dim=0), features.std(dim=0, correction=0)
    scale = torch.where(spread > 1e-6 * (1 + mean.abs()), 1 / spread, 0)
    standard = (features - mean) * scale
    directions = torch.linalg.eigh((standard.T @ standard).double()).eigenvectors.flip(1)[:, :_DIRECTIONS]
    return Projection(mean.numpy(), (scale[:, None] * directions.float()).contiguous().numpy())
