"""Which image a person should look at next, and what their audit says."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from d2cnn_core.analysis.scoring import Interval, wilson_interval
from d2cnn_core.jobs.results import Results


class Audit(NamedTuple):
    checked: int
    accuracy: Interval | None
    waiting: np.ndarray
    """The rows to check next."""


def doubtful_first(results: Results) -> np.ndarray:
    """The rows that nobody has decided on, from the least confident."""
    rows = results.rows[~results.decided[results.rows]]
    return rows[np.argsort(results.confidence[rows], kind="stable")]


def audit(results: Results) -> Audit:
    """Scores the labels that no review has touched, in an order that is random but the same for every run."""
    names, decisions = results.dataset.names, results.workspace.decisions

    def marked(images: list[str]) -> np.ndarray:
        return names.isin(images)

    audited = marked(list(decisions.current(results.run.dataset_id, "audit")))
    # An image corrected after its audit stays in the sample, or fixing the mistakes found would flatter the score.
    eligible = audited | ~results.decided
    eligible[results.rows[results.pinned.certain != -1]] = False
    rows = results.rows[eligible[results.rows]]
    checked = rows[audited[rows]]
    waiting = rows[~audited[rows]]
    right = int((results.label[checked] == results.predicted[checked]).sum())
    order = np.argsort(pd.util.hash_array(names[waiting].to_numpy(object), categorize=False))
    return Audit(len(checked), wilson_interval(right, len(checked)) if len(checked) else None, waiting[order])
