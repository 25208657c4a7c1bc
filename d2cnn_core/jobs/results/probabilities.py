"""Soft labels, and guesses for the images that a run could not look at."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from d2cnn_core.jobs.results.labels import RunLabels

# A target can be all on one class where the confidence is not. The rest then goes to the rivals that people named.
_FOR_A_CANDIDATE, _FOR_ANY_CLASS = 0.02, 0.002


def soft_labels(results: "RunLabels", rows: np.ndarray) -> np.ndarray:
    """rows × classes. The label has its confidence, and the others share the rest. NaN where there is no label."""
    label, confidence, known = results.label[rows], results.confidence[rows], len(results.dataset.classes)
    state, every = results.state[results.position[rows]], np.arange(len(rows))
    others = np.zeros((len(rows), len(results.classes)))
    np.put_along_axis(others, state["classes"].astype(int), state["target"], axis=1)
    others[:, :known] += _FOR_A_CANDIDATE * results.dataset.candidates[rows] + _FOR_ANY_CLASS / known
    others[every, label] = 0
    shares = others * ((1 - confidence) / others.sum(axis=1))[:, None]
    shares[every, label] = confidence
    return shares


def with_probabilities(table: pd.DataFrame, shares: np.ndarray, classes: Sequence[str]) -> pd.DataFrame:
    columns = pd.DataFrame(shares.round(6), table.index, [f"p:{name}" for name in classes])
    return pd.concat([table, columns], axis=1)


def vote_guesses(results: "RunLabels") -> np.ndarray:
    """For a missing or unreadable image, its votes' favourite, weighed by the voters' accuracy elsewhere. Else -1."""
    dataset, guess = results.dataset, np.full(len(results.dataset), -1)
    votes = dataset.votes.fillna({"count": 1})
    label, voter = results.label[votes["row"]], votes["annotator"] + 1
    cast, right = (np.bincount(voter, votes["count"] * which) for which in (label >= 0, label == votes["label"]))
    accuracy = (right + 5 * (right.sum() + 1) / (cast.sum() + 2)) / (cast + 5)
    weight = np.log(accuracy / (1 - accuracy) * (len(dataset.classes) - 1)).clip(0.01)[voter] * votes["count"]
    scores = votes.assign(weight=weight)[results.has_status("missing", "unreadable")[votes["row"]]]
    scores = scores.groupby(["row", "label"], as_index=False)["weight"].sum().round(6)
    top = scores[scores["weight"] == scores.groupby("row")["weight"].transform("max")].drop_duplicates(
        "row", keep=False
    )
    guess[top["row"]] = top["label"]
    return guess
