"""What the training loop reports, to whoever runs it."""

from dataclasses import dataclass

import numpy as np

EXCLUDED = -2
"""Stands for a class where a person said "none or several". Such an image is predicted, but teaches nothing."""
SUREST = 0.999999
"""Only an answer is certain."""


@dataclass(frozen=True)
class EpochRecord:
    """One finished epoch. The arrays have one row per image."""

    epoch: int
    figures: dict[str, float]
    target: np.ndarray
    margin: np.ndarray
    weight: np.ndarray
    label: np.ndarray
    runner_up: np.ndarray
    confidence: np.ndarray
    prediction: np.ndarray
    """images × classes, from the picture alone, and from a head that never saw it where there is one."""
    by_labels: np.ndarray
    by_picture: np.ndarray
    """images × classes each, in 255ths: what the labels alone say, and the picture as far as it is trusted."""


def in_255ths(probabilities: np.ndarray) -> np.ndarray:
    return (probabilities * np.float32(255) + np.float32(0.5)).astype(np.uint8)
