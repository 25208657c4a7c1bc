"""Each annotator's confusion matrix, estimated from beliefs about the true classes."""

import numpy as np
import pandas as pd
from scipy import sparse

# Pseudo-votes with which each level is drawn towards the one above it.
_ANNOTATOR_MATRIX = 30.0
_ANNOTATOR_ACCURACY = 5.0
_POOLED_MATRIX = 10.0
_USUAL_ACCURACY = 0.8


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
            (votes["annotator"].to_numpy(np.int64) + 1) * classes + votes["label"].to_numpy(),
            return_inverse=True,
        )
        self.annotators, self.voter = np.unique(pairs // classes - 1, return_inverse=True)
        self.voted = pairs % classes
        self.counts = sparse.csr_array(
            (count.to_numpy(np.float32), (votes["row"].to_numpy(), pair)), shape=(images, len(pairs))
        )
        self._by_voter = _summing(self.voter, len(self.annotators))
        self._by_vote = _summing(self.voted, classes)

    def tallies(self) -> np.ndarray:
        """images × classes: the votes for each."""
        return (self.counts @ self._by_vote.T).toarray()

    def expected_counts(self, belief: np.ndarray) -> np.ndarray:
        """pairs × classes: how many of each pair's votes went to images of each true class."""
        return self.counts.T @ belief

    def log_likelihood(self, belief: np.ndarray) -> np.ndarray:
        """images × classes: the log-probability of each image's votes, were each class the true one."""
        counts = self.expected_counts(belief)
        classes = counts.shape[1]
        right = self._by_voter @ counts[np.arange(len(counts)), self.voted]
        seen = self._by_voter @ counts
        accuracy = (right.sum() + _POOLED_MATRIX * _USUAL_ACCURACY) / (seen.sum() + _POOLED_MATRIX)

        uniform_mistakes = np.where(np.eye(classes, dtype=bool), accuracy, (1 - accuracy) / (classes - 1))
        pooled = self._by_vote @ counts + max(_POOLED_MATRIX, classes) * uniform_mistakes
        pooled /= pooled.sum(axis=0)

        own = (right + _ANNOTATOR_ACCURACY * accuracy) / (seen.sum(axis=1) + _ANNOTATOR_ACCURACY)
        odds = (_odds(own) / _odds(accuracy))[self.voter]
        expected = pooled[self.voted]
        expected[np.arange(len(counts)), self.voted] *= odds
        expected /= 1 + (odds[:, None] - 1) * pooled.diagonal()
        confusion = (counts + _ANNOTATOR_MATRIX * expected) / (seen[self.voter] + _ANNOTATOR_MATRIX)
        return self.counts @ np.log(confusion).astype(np.float32)


def _odds(probability: np.ndarray) -> np.ndarray:
    return probability / np.maximum(1 - probability, 1e-6)


def _summing(group: np.ndarray, groups: int) -> sparse.csr_array:
    return sparse.csr_array(
        (np.ones(len(group), np.float32), (group, np.arange(len(group)))), shape=(groups, len(group))
    )
