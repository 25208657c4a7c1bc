"""The bins of the distributions, shared by the plots and the filters that they set."""

import numpy as np

BINS = {"margin": np.linspace(-1, 1, 41), "weight": np.linspace(0, 1, 21), "confidence": np.linspace(0, 1, 21)}


def bin_of(values: np.ndarray, quantity: str) -> np.ndarray:
    """-1 where there is no value. Both sides are rounded as in the export, so that its 0.95 lies in the last bin."""
    return np.where(np.isnan(values), -1, np.digitize(values.astype(float).round(6), BINS[quantity][1:-1].round(6)))


def histogram(values: np.ndarray, quantity: str) -> np.ndarray:
    return np.bincount(bin_of(values, quantity) + 1, minlength=len(BINS[quantity]))[1:]
