"""What the training loop reports, to whoever runs it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

EXCLUDED = -2
"""Stands for a class where a person said "none or several". Such an image is predicted, but teaches nothing."""


class Progress(NamedTuple):
    stage: str
    done: float
    total: float


Report = Callable[[Progress], None]
"""Called often during long work. It may raise, to stop that work."""


def silent(progress: Progress) -> None:
    """The report of a caller that shows nothing."""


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
