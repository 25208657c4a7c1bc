"""What the other regions of a photo say of each one's name.

A way of naming a photo's regions weighs the product of their own odds, times `unused` for each name that none takes,
times `again` for each further use of a name. The result is the factor by which the others change a region's odds of
taking each name, against taking none of them.
"""

import numpy as np

# Up to this many names, every set of used names is gone through. With more, beliefs are passed round, which is
# quick and close, though a little too sure.
EXACT_UP_TO = 9
_CELLS = 4_000_000
_ROUNDS = 30


def factors(odds: np.ndarray, sizes: np.ndarray, unused: np.ndarray, again: float) -> np.ndarray:
    """For photos with equally many names. `odds` is regions × names, `sizes` the number of regions of each photo in
    turn, and `unused` photos × names.
    """
    if odds.shape[1] > EXACT_UP_TO:
        return propagated(odds, sizes, unused, again)
    ends = np.cumsum(sizes)
    cuts = 1 + np.flatnonzero(np.diff(ends * 2 ** odds.shape[1] // _CELLS))
    parts = zip(np.split(odds, ends[cuts - 1]), np.split(sizes, cuts), np.split(unused, cuts), strict=True)
    return np.concatenate([exact(*part, again) for part in parts])


def _halves(by_set: np.ndarray, name: int) -> tuple[np.ndarray, np.ndarray]:
    """Views of the sets without this name, and of the same with it."""
    paired = by_set.reshape(-1, 2, 2**name, by_set.shape[1])
    return paired[:, 0], paired[:, 1]


def exact(odds: np.ndarray, sizes: np.ndarray, unused: np.ndarray, again: float) -> np.ndarray:
    """Forwards and backwards through the regions, with a weight for each set of the names used so far."""
    names, largest_first = range(odds.shape[1]), np.argsort(-sizes, kind="stable")
    holds = (np.arange(2 ** len(names))[:, None] >> np.array(names) & 1).astype(float)
    firsts = (np.cumsum(sizes) - sizes)[largest_first]
    steps = [firsts[: np.count_nonzero(sizes > step)] + step for step in range(sizes.max())]

    def advanced(weights: np.ndarray, rows: np.ndarray, backwards: bool) -> np.ndarray:
        result = weights * (1 + again * (holds @ odds[rows].T))
        for name in names:
            _halves(result, name)[not backwards][...] += _halves(weights, name)[backwards] * odds[rows, name]
        return result / result.sum(axis=0)

    before = [np.eye(len(holds), 1).repeat(len(sizes), axis=1)]
    for rows in steps[1:]:
        before.append(advanced(before[-1][:, : len(rows)].copy(), rows - 1, backwards=False))
    after, result = np.exp((1 - holds) @ np.log(unused[largest_first]).T), np.empty_like(odds)
    for rows, earlier in zip(steps[::-1], before[::-1], strict=True):
        later = after[:, : len(rows)].copy()
        both = earlier * later
        first_use = [np.einsum("ijk,ijk->k", _halves(earlier, name)[0], _halves(later, name)[1]) for name in names]
        result[rows] = ((again * (holds.T @ both) + first_use) / both.sum(axis=0)).T
        after[:, : len(rows)] = advanced(later, rows, backwards=True)
    return result


def propagated(odds: np.ndarray, sizes: np.ndarray, unused: np.ndarray, again: float) -> np.ndarray:
    """Belief propagation between regions and names."""
    firsts, unused, result = np.cumsum(sizes) - sizes, unused.repeat(sizes, axis=0), np.ones_like(odds)
    for _ in range(_ROUNDS):
        weighed = odds * result
        claims = np.log1p(again * odds / (1 + np.maximum(0, weighed.sum(axis=1, keepdims=True) - weighed)))
        free = np.exp(np.minimum(0, claims - np.add.reduceat(claims, firsts).repeat(sizes, axis=0)))
        # Halfway in logarithms, or two regions would hand a name back and forth.
        result = np.sqrt(result / (unused * free + (1 - free) / again))
    return result
