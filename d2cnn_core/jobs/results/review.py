"""Which images a person should look at next."""

import numpy as np
import pandas as pd

from d2cnn_core.data.regions.naming import BOX
from d2cnn_core.errors import InputError
from d2cnn_core.jobs.answers.disputes import DISPUTE_COLUMN, describe_dispute, disputes
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.workspace import Workspace

_SHOWN = ["image", "region", "label", "runner_up", "confidence", "candidates", "votes", *BOX]


def doubtful_first(results: RunLabels) -> np.ndarray:
    """The rows that nobody has answered, from the least confident."""
    rows = results.rows[~results.answered[results.rows]]
    return rows[np.argsort(results.confidence[rows], kind="stable")]


def first_of(queue: np.ndarray, count: int) -> np.ndarray:
    if count < 1:
        raise InputError(f"Ask for at least one image, not {count}.")
    return queue[:count]


def review_table(workspace: Workspace, results: RunLabels, count: int, disputed: bool = False) -> pd.DataFrame:
    """The next images, with an empty column for their answers. `disputed` gives those on which reviewers disagree."""
    said = disputes(workspace, results.version) if disputed else {}
    rows = first_of(np.array(list(said), int) if disputed else doubtful_first(results), count)
    table = results.table(ascending := np.sort(rows)).set_axis(ascending).loc[rows].filter(_SHOWN)
    table.insert(table.columns.get_loc("label"), "answer", "")
    if disputed:
        table = table.drop(columns=["label", "runner_up", "confidence"])
        table.insert(table.columns.get_loc("answer") + 1, DISPUTE_COLUMN, [describe_dispute(said[row]) for row in rows])
    return table.rename(columns={"label": "suggested"}).reset_index(drop=True)
