"""Which image a person should look at next."""

import numpy as np

from d2cnn_core.jobs.results.labels import RunLabels


def doubtful_first(results: RunLabels) -> np.ndarray:
    """The rows that nobody has answered, from the least confident."""
    rows = results.rows[~results.answered[results.rows]]
    return rows[np.argsort(results.confidence[rows], kind="stable")]
