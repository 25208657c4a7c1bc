"""What a person's answers to a random sample say of a run's accuracy."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from d2cnn_core.analysis.scoring import Interval, wilson_interval
from d2cnn_core.jobs.results.labels import RunLabels


class Audit(NamedTuple):
    checked: int
    accuracy: Interval | None
    waiting: np.ndarray
    """The rows to check next."""


def audit(results: RunLabels) -> Audit:
    """Scores the labels that no review has touched, in an order that is random but the same for every run."""
    names, audited = results.dataset.names, results.answers.audited
    # An image corrected after its audit stays in the sample, or fixing the mistakes found would flatter the score.
    eligible = audited | ~results.answered
    eligible[results.rows[results.pinned.certain != -1]] = False
    rows = results.rows[eligible[results.rows]]
    checked = rows[audited[rows]]
    waiting = rows[~audited[rows]]
    right = int((results.label[checked] == results.predicted[checked]).sum())
    order = np.argsort(pd.util.hash_array(names[waiting].to_numpy(object), categorize=False))
    return Audit(len(checked), wilson_interval(right, len(checked)) if len(checked) else None, waiting[order])
