"""Which images look alike: a 2-D map, nearest neighbours and near-duplicates."""

import math

import numpy as np

from d2cnn_core.large_arrays import pieces_of

_LANDMARKS = 500
_PERPLEXITY = 20
_EXAGGERATED_STEPS, _STEPS = 60, 250
_SKETCH = 128
NEAR_DUPLICATE = 0.985


def sketch(inputs: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """A short unit vector for each of these images, from its features or from its pixels."""
    step = max(1, inputs.shape[1] // 14) if inputs.ndim == 4 else 1

    def flat(chunk: np.ndarray) -> np.ndarray:
        return (chunk[:, ::step, ::step] if chunk.ndim == 4 else chunk).reshape(len(chunk), -1).astype(np.float32)

    sample = flat(inputs[:: max(1, len(inputs) // 3000)])
    mean = sample.mean(axis=0)
    directions = np.linalg.eigh((sample - mean).T @ (sample - mean)).eigenvectors[:, ::-1][:, :_SKETCH].copy()
    chunks = ((flat(piece) - mean) @ directions for piece in pieces_of(inputs[rows]))
    return np.concatenate([chunk / (np.linalg.norm(chunk, axis=1, keepdims=True) + 1e-9) for chunk in chunks])


def _affinities(vectors: np.ndarray) -> np.ndarray:
    """Each point's Gaussian is narrowed, by halving a range, until it spans the same number of neighbours."""
    distances = -2 * vectors @ vectors.T
    np.fill_diagonal(distances, 1e6)
    distances -= distances.min(axis=1, keepdims=True)
    log_sharpness = np.full((len(vectors), 1), 2, np.float32)
    for step in 4 / 2 ** np.arange(10, dtype=np.float32):
        energy = np.minimum(np.exp(log_sharpness) * distances, 50)
        total = (weights := np.exp(-energy)).sum(axis=1, keepdims=True)
        entropy = np.log(total) + (weights * energy).sum(axis=1, keepdims=True) / total
        log_sharpness += step * np.sign(entropy - math.log(min(_PERPLEXITY, len(vectors) / 4)))
    return (weights / total + (weights / total).T) / (2 * len(vectors))


def _tsne(vectors: np.ndarray) -> np.ndarray:
    """Exact (van der Maaten and Hinton, 2008). On so few points it is done sooner than scikit-learn's is imported."""
    affinities, centred = _affinities(vectors), vectors - vectors.mean(axis=0)
    points = centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, -2:]
    points *= 0.01 / (points.std() + 1e-9)
    velocity, ones = np.zeros_like(points), np.ones((len(points), 1), points.dtype)
    for step in range(_STEPS):
        squares = (points**2).sum(axis=1, keepdims=True)
        closeness = np.hstack([-2 * points, squares + 1, ones]) @ np.hstack([points, ones, squares]).T
        np.reciprocal(closeness, out=closeness)
        np.fill_diagonal(closeness, 0)
        exaggeration = 6 if step < _EXAGGERATED_STEPS else 1
        forces = closeness * (-1 / (exaggeration * closeness.sum()))
        forces += affinities
        forces *= closeness
        pulled = forces @ np.hstack([points, ones])
        velocity = 0.8 * velocity + len(points) * (pulled[:, :2] - pulled[:, 2:] * points)
        points += velocity
    return points


def map_positions(vectors: np.ndarray) -> np.ndarray:
    """t-SNE of the first, with each later one placed among its nearest of those. So give them in random order."""
    random = np.random.default_rng(0)
    if len(vectors) < 10 or vectors.shape[1] < 2 or not vectors.any():
        return random.normal(size=(len(vectors), 2)).astype(np.float32)
    layout, similarity = _tsne(vectors[:_LANDMARKS]), vectors[_LANDMARKS:] @ vectors[:_LANDMARKS].T
    nearest = np.argpartition(-similarity, 4, axis=1)[:, :4]
    pull = np.exp(20 * np.take_along_axis(similarity, nearest, axis=1))
    others = np.einsum("ik,ikd->id", pull / pull.sum(axis=1, keepdims=True), layout[nearest])
    return np.concatenate([layout, others + random.normal(0, 0.015 * layout.std(), others.shape)], dtype=np.float32)


def nearest_among(vectors: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """For each vector, a position in `chosen`: its own, or that of the most similar."""
    theirs = vectors[chosen].T
    nearest = np.concatenate([(piece @ theirs).argmax(axis=1) for piece in pieces_of(vectors)])
    nearest[chosen] = np.arange(len(chosen))
    return nearest


def neighbours(vectors: np.ndarray, image: int, most: int = 6) -> tuple[np.ndarray, np.ndarray]:
    """The most similar other images, and their cosine similarity."""
    similarity = vectors @ vectors[image]
    similarity[image] = -np.inf
    most = min(most, len(vectors) - 1)
    nearest = np.argpartition(-similarity, most)[:most]
    nearest = nearest[np.argsort(-similarity[nearest])]
    return nearest, similarity[nearest]


def near_duplicates(vectors: np.ndarray) -> np.ndarray:
    """pairs × 2. Sorting by random hyperplanes puts near-duplicates side by side, without comparing all pairs."""
    random = np.random.default_rng(0)
    pairs = [np.empty((0, 2), np.int64)]
    for _ in range(12):
        code = (vectors @ random.normal(size=(vectors.shape[1], 32)).astype(np.float32) > 0) @ (1 << np.arange(32))
        order = np.argsort(code)
        ordered = vectors[order]
        for gap in range(1, min(4, len(order))):
            close = np.flatnonzero(np.einsum("ij,ij->i", ordered[:-gap], ordered[gap:]) >= NEAR_DUPLICATE)
            pairs.append(np.sort(np.stack([order[close], order[close + gap]], axis=1), axis=1))
    return np.unique(np.concatenate(pairs), axis=0)
