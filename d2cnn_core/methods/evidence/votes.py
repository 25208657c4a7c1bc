"""Votes as evidence: each annotator's confusions, and how far people share their mistakes."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaln

# How many pseudo-votes may draw an estimate towards the level above it.
_STRENGTHS = (10, 30, 100, 300, 1000, 10_000)
# The correlation of two votes on an image that misleads people alike.
OVERLAP = 0.3
_WEIGHT = 1 / OVERLAP - 1
_CHUNK_CELLS = 500_000


def _summing(group: np.ndarray, groups: int, weights: np.ndarray | float = 1) -> sparse.csr_array:
    """groups × members. Multiplying by it adds up each group's rows."""
    values = np.broadcast_to(np.float32(1) * weights, len(group)).astype(np.float32)
    return sparse.csr_array((values, (group, np.arange(len(group)))), shape=(groups, len(group)))


def _odds(probability: np.ndarray | float) -> np.ndarray:
    return probability / np.maximum(1 - probability, 1e-6)


def _strength(counts: np.ndarray, expected: np.ndarray, totals: np.ndarray) -> float:
    """The pseudo-votes for the `expected` shares that make the counts most likely, as a Dirichlet prior."""

    def log_likelihood(strength: float) -> float:
        cells = gammaln(strength * expected + counts.astype(float)) - gammaln(strength * expected)
        return float(cells.sum() - (gammaln(strength + totals.astype(float)) - gammaln(strength)).sum())

    return float(max(_STRENGTHS, key=log_likelihood))


def _skilled(chances: np.ndarray, voted: np.ndarray, skill: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    """The chances, votes × classes, for people whose odds of being right are `skill` times the usual. In place."""
    chances[np.arange(len(voted)), voted] *= skill
    chances /= 1 + (skill[:, None] - 1) * pooled.diagonal() / pooled.sum(axis=0)
    return chances


class _Confusions(NamedTuple):
    """Expected counts of votes, with one column for each true class."""

    by_pair: np.ndarray
    """For each (annotator, vote) that occurs."""
    by_annotator: np.ndarray
    pooled: np.ndarray
    """For each vote, with the pseudo-votes."""
    skill: np.ndarray
    """Each annotator's odds of being right, relative to everyone's."""
    strength: float
    """The pseudo-votes that draw an annotator's matrix towards the pooled one."""


class VoteEvidence:
    """P(an image's votes | its class). Unsigned votes count as one annotator's.

    An annotator with few votes gets the pooled confusion matrix, scaled to their own accuracy.
    """

    def __init__(self, votes: pd.DataFrame, images: int, classes: int) -> None:
        signed = (votes["annotator"].to_numpy(np.int64) + 1) * classes + votes["label"].to_numpy()
        pairs, pair = np.unique(signed, return_inverse=True)
        annotators, self._voter = np.unique(pairs // classes, return_inverse=True)
        self._voted = pairs % classes
        cells = (votes["count"].to_numpy(np.float32), (votes["row"].to_numpy(), pair))
        self._counts = sparse.csr_array(cells, shape=(images, len(pairs)))
        self._by_voter, self._by_vote = _summing(self._voter, len(annotators)), _summing(self._voted, classes)
        self.tallies = (self._counts @ self._by_vote.T).toarray()
        """images × classes."""
        self.totals = self.tallies.sum(axis=1)
        self.several, self.lone = self.totals > 1.5, (self.totals > 0) & (self.totals <= 1.5)

    def accuracy(self, belief: np.ndarray, images: np.ndarray | slice = slice(None)) -> float:
        right = np.einsum("ij,ij->i", self.tallies, belief)[images].sum(dtype=float)
        return float((right + 0.1) / (self.totals[images].sum(dtype=float) + 0.2))  # Never quite 0 or 1.

    def fit(self, belief: np.ndarray, accuracy: float) -> None:
        """Estimate the confusions from a belief about the classes, scaled so that `accuracy` of all votes are right."""
        classes, usual = belief.shape[1], self.accuracy(belief)
        by_pair = self._counts.T @ belief
        by_annotator, by_vote = self._by_voter @ by_pair, self._by_vote @ by_pair
        right, cast = self._by_voter @ by_pair[np.arange(len(by_pair)), self._voted], by_annotator.sum(axis=1)
        strength = _strength(np.stack([right, cast - right]), np.array([[usual], [1 - usual]]), cast)
        skill = _odds((right + strength * usual) / (cast + strength)) / _odds(usual)
        even_mistakes = np.where(np.eye(classes, dtype=bool), usual, (1 - usual) / (classes - 1))
        pooled = by_vote + _strength(by_vote, even_mistakes, by_vote.sum(axis=0)) * even_mistakes
        expected = _skilled(pooled[self._voted] / pooled.sum(axis=0), self._voted, skill[self._voter], pooled)
        strength = _strength(by_pair, expected, by_annotator)
        self._confusions = _Confusions(
            by_pair, by_annotator, pooled.astype(np.float32), skill.astype(np.float32), strength
        )
        self._belief, self._scale = belief, np.array([_odds(accuracy) / _odds(usual)], np.float32)

    def _chances(self, row: np.ndarray, pair: np.ndarray, count: np.ndarray) -> np.ndarray:
        """votes × classes: each vote's chance under each class.

        The matrices leave its image out, or a chance mistake would pass for a habit.
        """
        by_pair, by_annotator, pooled, skill, strength = self._confusions
        voter, voted, belief = self._voter[pair], self._voted[pair], self._belief[row]
        usual = pooled[voted] - belief * self.tallies[row, voted, None]
        usual /= pooled.sum(axis=0) - belief * self.totals[row, None]
        own = belief * count[:, None]
        chances = by_pair[pair] - own + strength * _skilled(usual, voted, skill[voter], pooled)
        chances /= by_annotator[voter] - own + strength
        return np.maximum(_skilled(chances, voted, self._scale, pooled), 1e-9)

    def log_likelihoods(self) -> tuple[np.ndarray, np.ndarray]:
        """Two of images × classes: if the votes are independent, and if the image misleads people alike.

        The second is Dirichlet-multinomial, so that each further vote for one label says less than the one before.
        """
        images, classes = self.tallies.shape
        independent, shared = np.empty((2, images, classes), np.float32)
        step = max(1, _CHUNK_CELLS * images // (classes * max(1, self._counts.nnz)))
        for start in range(0, images, step):
            part = slice(start, start + step)
            independent[part], echo = self._of_images(start, self._counts[part].tocoo())
            shared[part] = independent[part] + echo - _rising(_WEIGHT, np.maximum(1, self.totals[part, None]))
        return independent, shared

    def _of_images(self, start: int, votes: sparse.coo_array) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood of independent votes, and what repeated labels gain if people share mistakes."""
        classes = self.tallies.shape[1]
        keys, tally = np.unique(votes.row.astype(np.int64) * classes + self._voted[votes.col], return_inverse=True)
        by_tally, by_image = _summing(tally, len(keys), votes.data), _summing(keys // classes, votes.shape[0])
        logs = by_tally @ np.log(self._chances(start + votes.row, votes.col, votes.data))
        sizes = by_tally.sum(axis=1)[:, None]
        repeated = np.flatnonzero(sizes > 1)
        echo = _rising(_WEIGHT * np.exp(logs[repeated] / sizes[repeated]), sizes[repeated])
        return by_image @ logs, by_image[:, repeated] @ echo


def _rising(base: np.ndarray | float, count: np.ndarray) -> np.ndarray:
    """log of base·(base + 1)·…·(base + count − 1) / base^count."""
    return gammaln(base + count) - gammaln(base) - count * np.log(base)
