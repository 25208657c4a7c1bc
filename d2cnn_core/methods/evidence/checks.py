"""What the votes show directly of their own errors, where an image has a second vote or an answer."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv

# Fewer checked votes than this say nothing about the annotators.
ENOUGH_CHECKED = 10
_CAUTION = 0.1


class Checks(NamedTuple):
    votes: float
    """The votes on images that have another, or an answer."""
    contradicted: float
    least_error: float
    """A share of all votes that is very likely wrong."""


def check_votes(tallies: np.ndarray, answers: np.ndarray) -> Checks:
    """`answers` has a class for each image, or a negative number."""
    totals, answered = tallies.sum(axis=1, dtype=float), np.flatnonzero(answers >= 0)
    several = totals > 1.5
    outvoted = (totals - tallies.max(axis=1))[several].sum()
    corrected = (totals[answered] - tallies[answered, answers[answered]]).sum()
    votes = totals[several | (answers >= 0)].sum()
    # People answer the images that look wrong, so what they correct may be all the errors that there are.
    least = max(_at_least(outvoted) / max(1, totals[several].sum()), _at_least(corrected) / max(1, totals.sum()))
    return Checks(float(votes), float(max(outvoted, corrected)), least if votes >= ENOUGH_CHECKED else 0.0)


def _at_least(count: float) -> float:
    """A lower bound on the mean of a Poisson count."""
    return float(gammaincinv(count, _CAUTION)) if count > 0 else 0.0
