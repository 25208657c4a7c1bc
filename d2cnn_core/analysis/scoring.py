"""Scores against true labels, or against a person's audit."""

import math
from typing import NamedTuple

import numpy as np

from d2cnn_core.data.importing.truth import UNKNOWN


def accuracy(labels: np.ndarray, truth: np.ndarray) -> float:
    known = truth != UNKNOWN
    return float((labels[known] == truth[known]).mean()) if known.any() else math.nan


def calibration_error(confidence: np.ndarray, right: np.ndarray, bins: int = 15) -> float:
    """The mean gap between confidence and accuracy, over bins of equal width."""
    position = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(position, right - confidence)).sum() / len(right))


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


def wilson_interval(right: float, total: float) -> Interval:
    """95%, and sound for small samples and shares near 1."""
    z, share = 1.959964, right / total
    centre = (share + z**2 / (2 * total)) / (1 + z**2 / total)
    reach = z * math.sqrt(max(0, share * (1 - share)) / total + z**2 / (4 * total**2)) / (1 + z**2 / total)
    return Interval(share, max(0.0, centre - reach), min(1.0, centre + reach))
