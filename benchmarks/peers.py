"""What people would use instead. Each gives a label and a confidence for every image."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

from d2cnn_core.data.dataset import Dataset

Verdict = tuple[np.ndarray, np.ndarray]
"""Each image's label and confidence."""


def majority(dataset: Dataset, seed: int) -> Verdict:
    counts = pd.crosstab(dataset.votes["row"], dataset.votes["label"]).to_numpy()
    label = (counts + np.random.default_rng(seed).random(counts.shape)).argmax(axis=1)
    return label, counts.max(axis=1) / counts.sum(axis=1)


def dawid_skene(dataset: Dataset) -> Verdict:
    from crowdkit.aggregation import DawidSkene

    votes = dataset.votes.rename(columns={"row": "task", "annotator": "worker"})
    belief = DawidSkene(n_iter=100).fit_predict_proba(votes[["task", "worker", "label"]])
    belief = belief.sort_index().sort_index(axis=1).to_numpy()
    return belief.argmax(axis=1), belief.max(axis=1)


def _held_out(features: np.ndarray, label: np.ndarray, classes: int, cost: float, seed: int) -> np.ndarray:
    """By hand, since a fold may lack a rare class."""
    prediction = np.full((len(label), classes), 1e-6)
    for training, testing in KFold(5, shuffle=True, random_state=seed).split(features):
        if len(seen := np.unique(label[training])) > 1:
            model = LogisticRegression(C=cost).fit(features[training], label[training])
            prediction[np.ix_(testing, seen)] += model.predict_proba(features[testing])
    return prediction / prediction.sum(axis=1, keepdims=True)


def crowdlab(dataset: Dataset, features: np.ndarray, seed: int) -> Verdict:
    """On held-out logistic regression, with whichever penalty predicts the majority labels best."""
    from cleanlab.multiannotator import get_label_quality_multiannotator

    label, classes = majority(dataset, seed)[0], len(dataset.classes)
    if dataset.votes["row"].is_unique:  # It refuses one vote for each image.
        return majority(dataset, seed)
    predictions = [_held_out(features.astype(np.float32), label, classes, cost, seed) for cost in (0.01, 0.1, 1)]
    quality = get_label_quality_multiannotator(
        dataset.votes.pivot(index="row", columns="annotator", values="label"),
        min(predictions, key=lambda prediction: log_loss(label, prediction, labels=range(classes))),
        return_detailed_quality=False,
        return_annotator_stats=False,
        verbose=False,
    )["label_quality"]
    return quality["consensus_label"].to_numpy(int), quality["consensus_quality_score"].to_numpy()
