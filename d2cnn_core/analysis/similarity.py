"""Which images look alike: a 2-D map, nearest neighbours and near-duplicates."""

import numpy as np

_LANDMARKS = 800
_CHUNK = 10_000
_SKETCH = 128
NEAR_DUPLICATE = 0.985


def sketch(inputs: np.ndarray) -> np.ndarray:
    """A short unit vector for each image, from its features or from its pixels."""
    step = max(1, inputs.shape[1] // 14) if inputs.ndim == 4 else 1

    def flat(chunk: np.ndarray) -> np.ndarray:
        return (chunk[:, ::step, ::step] if chunk.ndim == 4 else chunk).reshape(len(chunk), -1).astype(np.float32)

    sample = flat(inputs[:: max(1, len(inputs) // 3000)])
    mean = sample.mean(axis=0)
    directions = np.linalg.eigh((sample - mean).T @ (sample - mean)).eigenvectors[:, ::-1][:, :_SKETCH].copy()
    chunks = ((flat(inputs[start : start + _CHUNK]) - mean) @ directions for start in range(0, len(inputs), _CHUNK))
    return np.concatenate([chunk / (np.linalg.norm(chunk, axis=1, keepdims=True) + 1e-9) for chunk in chunks])


def map_positions(vectors: np.ndarray) -> np.ndarray:
    """t-SNE of a sample, with every other image placed among its nearest in that sample."""
    from sklearn.manifold import TSNE

    random = np.random.default_rng(0)
    if len(vectors) < 10 or vectors.shape[1] < 2 or not vectors.any():
        return random.normal(size=(len(vectors), 2)).astype(np.float32)
    chosen = random.permutation(len(vectors))[:_LANDMARKS]
    layout = TSNE(perplexity=min(30, len(chosen) / 4), max_iter=400, random_state=0).fit_transform(vectors[chosen])
    positions = np.empty((len(vectors), 2), np.float32)
    for start in range(0, len(vectors), _CHUNK):
        similarity = vectors[start : start + _CHUNK] @ vectors[chosen].T
        nearest = np.argpartition(-similarity, 4, axis=1)[:, :4]
        pull = np.exp(20 * np.take_along_axis(similarity, nearest, axis=1))
        positions[start : start + _CHUNK] = np.einsum(
            "ik,ikd->id", pull / pull.sum(axis=1, keepdims=True), layout[nearest]
        )
    positions += random.normal(scale=0.015 * layout.std(), size=positions.shape)
    positions[chosen] = layout
    return positions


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
