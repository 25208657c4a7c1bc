"""Plain candidate sets as evidence."""

import numpy as np

# Pseudo-images that draw each class's rate as a wrong candidate towards that of all classes.
_USUAL_RATE = 5
# How often a set is taken to hold the right class, where nothing shows it.
USUAL_COVERAGE = 0.97


def wrong_rates(wrong: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """How often each class is a candidate where it is not the right one."""
    usual = (wrong.sum() + 1) / (chances.sum() + 2)
    return (wrong + _USUAL_RATE) / (chances + _USUAL_RATE / usual)


class CandidateEvidence:
    """P(an image's set | its class), for the `rows` that have a plain set.

    A class that is on offer nearly everywhere says little by being on offer, and a rare one says much. That keeps a
    common class from taking the images of the small ones that it appears beside.
    """

    def __init__(self, sets: np.ndarray) -> None:
        """`sets` is images × classes, with an empty row where an image has none."""
        self.rows = np.flatnonzero(sets.any(axis=1))
        self.sets = sets[self.rows]

    def log_likelihood(self, belief: np.ndarray, coverage: float) -> np.ndarray:
        """`coverage` is the share of the sets that hold the right class."""
        elsewhere = 1 - belief[self.rows]
        wrong, chances = np.einsum("ij,ij->j", elsewhere, self.sets), elsewhere.sum(axis=0)
        telling = self.sets / wrong_rates(wrong, chances)
        outside = (1 - coverage) / (~self.sets).sum(axis=1, keepdims=True, dtype=np.float32)
        return np.log(np.where(self.sets, coverage * telling / telling.sum(axis=1, keepdims=True), outside) + 1e-30)
