"""Seeded labelling tasks on real features, of every kind that votes come in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

from d2cnn_core.data.dataset import Dataset
from d2cnn_core.models.projection import fit_projection

PICTURES = ("everything", "part", "nothing")
MISTAKES = ("scattered", "shared by class", "shared by image", "opposite")
Pool = tuple[np.ndarray, np.ndarray]
"""Real images' features, and what they show."""


@dataclass(frozen=True)
class Task:
    pictures: str
    mistakes: str
    accuracy: float
    dataset: Dataset
    features: np.ndarray
    truth: np.ndarray


def _log_uniform(random: np.random.Generator, low: int, high: int) -> int:
    return int(np.exp(random.uniform(np.log(low), np.log(high + 1))))


def _visible_classes(random: np.random.Generator, pool: Pool, images: int, classes: int) -> Pool:
    """A long-tailed sample. Where the pool has too few classes, its images are clustered into more."""
    features, shown = pool
    if classes > shown.max() + 1:
        sketch = features @ random.normal(size=(features.shape[1], 64)).astype(np.float32)
        shown = KMeans(classes, n_init=1, max_iter=20, random_state=0).fit_predict(sketch)
    shares = np.arange(1, classes + 1) ** -random.choice([0, 0.7, 1.5])
    sizes = np.maximum(2, np.round(images * shares / shares.sum())).astype(int)
    members = [np.flatnonzero(shown == k) for k in random.permutation(shown.max() + 1)[:classes]]
    kept = [random.permutation(rows)[:size] for rows, size in zip(members, sizes, strict=True)]
    order = random.permutation(sum(map(len, kept)))
    return features[np.concatenate(kept)[order]], np.repeat(np.arange(classes), list(map(len, kept)))[order]


def _votes(
    random: np.random.Generator, truth: np.ndarray, classes: int, accuracy: float, mistakes: str
) -> pd.DataFrame:
    most = _log_uniform(random, 1, 20)
    people = most * int(random.choice([1, 3, 10]))
    each = random.integers(1, most + 1, len(truth)) if random.random() < 0.3 else np.full(len(truth), most)
    row, turn = np.nonzero(np.arange(most) < each[:, None])
    annotator = random.random((len(truth), people)).argsort(axis=1)[row, turn]
    slips = (1 - accuracy) * random.uniform(0.4, 1.6, people)[annotator]
    step = random.integers(1, classes, len(row))
    habit = random.random(len(row)) < 0.8
    if mistakes == "shared by class":
        step[habit] = random.integers(1, classes, classes)[truth[row[habit]]]
    elif mistakes == "shared by image":
        step[habit] = random.integers(1, classes, len(truth))[row[habit]]
        slips = slips * random.gamma(0.7, 1 / 0.7, len(truth))[row]
    elif mistakes == "opposite":
        step[habit] = np.where(annotator[habit] % 2, 1, classes - 1)
    label = (truth[row] + step * (random.random(len(row)) < slips)) % classes
    return pd.DataFrame({"row": row, "label": label, "annotator": annotator, "count": 1.0, "candidate": True})


def draw_task(pools: Sequence[Pool], seed: int) -> Task:
    random = np.random.default_rng(seed)
    images = _log_uniform(random, 60, 5000)
    classes = min(_log_uniform(random, 2, 100), images // 4)
    # Enough images, even if only a few of the pool's classes are used.
    large = [pool for pool in pools if len(pool[1]) * min(1, classes / (pool[1].max() + 1)) >= images]
    pool = large[random.integers(len(large))] if large else max(pools, key=lambda pool: len(pool[1]))
    features, truth = _visible_classes(random, pool, images, classes)
    pictures, mistakes = random.choice(PICTURES), random.choice(MISTAKES)
    if pictures == "part":
        # Some images are of a neighbouring class, or of any, though nothing in them shows it.
        step = random.integers(1, random.choice([2, classes]), len(truth))
        truth = (truth + step * (random.random(len(truth)) < random.uniform(0.05, 0.4))) % classes
    elif pictures == "nothing":
        truth = random.permutation(truth)
    accuracy = random.uniform(0.6, 1)
    votes = _votes(random, truth, classes, accuracy, mistakes)
    # As on import, a class exists only if someone voted for it.
    voted, votes["label"] = np.unique(votes["label"], return_inverse=True)
    listed = pd.DataFrame({"image": np.arange(len(truth)).astype(str), "state": "ok", "task": ""})
    dataset = Dataset(listed, votes, list(map(str, voted)), list(map(str, range(votes["annotator"].max() + 1))))
    truth = pd.Index(voted).get_indexer(truth)
    return Task(str(pictures), str(mistakes), accuracy, dataset, fit_projection(features)(features), truth)
