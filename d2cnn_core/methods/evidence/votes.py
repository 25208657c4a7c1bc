"""Each annotator's confusion matrix, estimated from beliefs about the true classes."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax

# Pseudo-votes with which each level is drawn towards the one above it.
_ANNOTATOR_MATRIX = 30.0
_ANNOTATOR_ACCURACY = 5.0
_POOLED_MATRIX = 10.0
_USUAL_ACCURACY = 0.8
_CHUNK_CELLS = 500_000


class AnnotatorModel:
    """P(vote | true class, annotator), held only for the (annotator, vote) pairs that occur.

    An annotator with few votes gets the pooled matrix, scaled to their own accuracy. Unsigned votes count as one
    annotator's, and a plain candidate set as one vote shared among its labels.
    """

    def __init__(self, votes: pd.DataFrame, images: int, classes: int) -> None:
        plain = votes["count"].isna()
        size = plain.groupby(votes["row"]).transform("sum")
        count = votes["count"].fillna(1 / size.clip(lower=1)).mask(plain & (size >= classes), 0)
        pairs, pair = np.unique(
            (votes["annotator"].to_numpy(np.int64) + 1) * classes + votes["label"].to_numpy(), return_inverse=True
        )
        annotators, self._voter = np.unique(pairs // classes - 1, return_inverse=True)
        self._voted = pairs % classes
        self._counts = sparse.csr_array(
            (count.to_numpy(np.float32), (votes["row"].to_numpy(), pair)), shape=(images, len(pairs))
        )
        self._by_voter = _summing(self._voter, len(annotators))
        self._by_vote = _summing(self._voted, classes)

    def first_belief(self) -> np.ndarray:
        """images × classes, taking every annotator to be of usual accuracy."""
        tallies = (self._counts @ self._by_vote.T).toarray()
        return softmax(tallies * np.float32(np.log(_odds(_USUAL_ACCURACY) * (tallies.shape[1] - 1))), axis=1)

    def log_likelihood(self, belief: np.ndarray) -> np.ndarray:
        """images × classes: the log-probability of each image's votes, were each class the true one.

        A vote is judged by matrices that leave it out, or a chance mistake would pass for the annotator's habit.
        """
        classes = belief.shape[1]
        counts = self._counts.T @ belief
        seen = self._by_voter @ counts
        right = self._by_voter @ counts[np.arange(len(counts)), self._voted]
        accuracy = (right.sum() + _POOLED_MATRIX * _USUAL_ACCURACY) / (seen.sum() + _POOLED_MATRIX)
        own_accuracy = (right + _ANNOTATOR_ACCURACY * accuracy) / (seen.sum(axis=1) + _ANNOTATOR_ACCURACY)
        odds = _odds(own_accuracy) / _odds(accuracy)
        uniform_mistakes = np.where(np.eye(classes, dtype=bool), accuracy, (1 - accuracy) / (classes - 1))
        pooled = (self._by_vote @ counts + max(_POOLED_MATRIX, classes) * uniform_mistakes).astype(np.float32)
        pooled_seen = pooled.sum(axis=0)

        log_likelihood = np.empty_like(belief)
        step = max(1, _CHUNK_CELLS * len(belief) // (classes * max(1, self._counts.nnz)))
        for start in range(0, len(belief), step):
            votes = self._counts[start : start + step].tocoo()
            voter, voted = self._voter[votes.col], self._voted[votes.col]
            own = belief[start + votes.row] * votes.data[:, None]
            usual = (pooled[voted] - own) / (pooled_seen - own)
            usual[np.arange(len(voted)), voted] *= odds[voter]
            usual /= 1 + (odds[voter, None] - 1) * pooled.diagonal() / pooled_seen
            chance = (counts[votes.col] - own + _ANNOTATOR_MATRIX * usual) / (seen[voter] - own + _ANNOTATOR_MATRIX)
            weighted = votes.data[:, None] * np.log(np.maximum(chance, 1e-9))
            log_likelihood[start : start + step] = _summing(votes.row, votes.shape[0]) @ weighted
        return log_likelihood


def _odds(probability: np.ndarray | float) -> np.ndarray:
    return probability / np.maximum(1 - probability, 1e-6)


def _summing(group: np.ndarray, groups: int) -> sparse.csr_array:
    return sparse.csr_array(
        (np.ones(len(group), np.float32), (group, np.arange(len(group)))), shape=(groups, len(group))
    )
