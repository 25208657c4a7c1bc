"""The product beside majority vote, Dawid–Skene and CROWDLAB: python -m benchmarks.votes FOLDER.

FOLDER holds votes.csv, truth.csv and images/ or images.zip, and perhaps test-truth.csv with test-images.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_label_quality_multiannotator
from crowdkit.aggregation import DawidSkene
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks.reporting import KEPT_WORKSPACE, import_folder, show
from benchmarks.simulation import majority_shares, train_on_projected
from d2cnn_core.analysis.scoring import calibration_error
from d2cnn_core.data.dataset import Dataset
from d2cnn_core.jobs.results.labels import RunLabels, load_labels
from d2cnn_core.jobs.runs.planning import create_run
from d2cnn_core.jobs.runs.predict import predict
from d2cnn_core.jobs.runs.preparation import prepare
from d2cnn_core.jobs.runs.sweep import Grid, create_sweep, ranking, run_sweep
from d2cnn_core.jobs.runs.train import train
from d2cnn_core.settings import Settings
from d2cnn_core.workspace import Workspace

SEEDS = range(3)
Verdict = tuple[np.ndarray, np.ndarray]
"""Each image's label and confidence."""


def scores(verdict: Verdict, truth: np.ndarray) -> dict[str, float]:
    label, confidence = verdict
    right = label == truth
    unfixed = np.argsort(confidence, kind="stable")[len(right) // 10 :]
    return {
        "accuracy": right.mean(),
        "10% fixed": 1 - (~right[unfixed]).sum() / len(right),
        "calibration error": calibration_error(confidence, right),
    }


def majority(dataset: Dataset, seed: int) -> Verdict:
    counts = pd.crosstab(dataset.votes["row"], dataset.votes["label"]).to_numpy()
    label = (counts + np.random.default_rng(seed).random(counts.shape)).argmax(axis=1)
    return label, counts.max(axis=1) / counts.sum(axis=1)


def dawid_skene(dataset: Dataset) -> Verdict:
    votes = dataset.votes.rename(columns={"row": "task", "annotator": "worker"})
    belief = DawidSkene(n_iter=100).fit_predict_proba(votes[["task", "worker", "label"]])
    belief = belief.sort_index().sort_index(axis=1).to_numpy()
    return belief.argmax(axis=1), belief.max(axis=1)


def crowdlab(dataset: Dataset, features: np.ndarray, seed: int) -> Verdict:
    """On held-out logistic regression, with whichever penalty predicts the majority labels best."""
    label, folds = majority(dataset, seed)[0], StratifiedKFold(5, shuffle=True, random_state=seed)
    predictions = [
        cross_val_predict(LogisticRegression(C=cost), features, label, cv=folds, method="predict_proba")
        for cost in (0.01, 0.03, 0.1, 0.3)
    ]
    quality = get_label_quality_multiannotator(
        dataset.votes.pivot(index="row", columns="annotator", values="label"),
        min(predictions, key=lambda prediction: log_loss(label, prediction)),
        return_detailed_quality=False,
        return_annotator_stats=False,
        verbose=False,
    )["label_quality"]
    return quality["consensus_label"].to_numpy(int), quality["consensus_quality_score"].to_numpy()


def predict_accuracy(workspace: Workspace, results: RunLabels, folder: Path) -> float:
    if not (folder / "test-truth.csv").exists():
        return np.nan
    predicted = predict(workspace, results.run, next(folder.glob("test-images*")))
    truth = pd.read_csv(folder / "test-truth.csv", dtype=str).set_index("image")["label"]
    return float((predicted["label"] == predicted["image"].map(truth)).mean())


def long_tail(dataset: Dataset, features: np.ndarray, truth: np.ndarray, seed: int) -> list[dict]:
    """A subsample in which one class has 80% of the images, and each further class two thirds of the last."""
    random = np.random.default_rng(seed)
    common, *rare = (np.flatnonzero(truth == label) for label in random.permutation(truth.max() + 1))
    shares = (2 / 3) ** np.arange(len(rare))
    sizes = np.ceil(len(common) / 4 * shares / shares.sum()).astype(int)
    kept = [random.permutation(rows)[:size] for rows, size in zip(rare, sizes, strict=True)]
    rows = np.sort(np.concatenate([common, *kept]))
    last = train_on_projected(dataset, features[rows], rows, Settings(seed=seed))
    rights = {"majority": majority_shares(dataset)[rows, truth[rows]], "D²CNN with votes": last.label == truth[rows]}
    return [
        {"method": method, "class": rank, "images": len(members), "recall": right[np.isin(rows, members)].mean()}
        for method, right in rights.items()
        for rank, members in enumerate([common, *kept], 1)
    ]


def main(folder: Path) -> None:
    workspace = Workspace(KEPT_WORKSPACE)
    version = import_folder(workspace, folder)
    dataset, truth = version.dataset, version.truth
    assert truth is not None
    rows, tail = [{"method": "Dawid–Skene", **scores(dawid_skene(dataset), truth)}], []
    for seed in SEEDS:
        for method in ("d2cnn", "d2cnn-votes"):
            run = train(workspace, create_run(workspace, version, Settings(method=method, seed=seed)))
            results = load_labels(workspace, run)
            ours = scores((results.predicted, results.confidence), truth)
            rows.append({"method": method, **ours, "predict": predict_accuracy(workspace, results, folder)})
        features = prepare(workspace, run)[0].astype(np.float32)
        rows.append({"method": "majority", **scores(majority(dataset, seed), truth)})
        rows.append({"method": "CROWDLAB", **scores(crowdlab(dataset, features, seed), truth)})
        tail += long_tail(dataset, features, truth, seed)
    show(f"{folder.name}, mean of {len(SEEDS)} seeds", pd.DataFrame(rows).groupby("method").mean())
    show("Recall on a long tail", pd.DataFrame(tail).pivot_table(["images", "recall"], "class", "method"))

    sweep = create_sweep(workspace, version, Settings(), Grid())
    run_sweep(workspace, sweep)
    tried = ranking(workspace, sweep)["accuracy"]
    show("Tuning without truth", {"picked": tried.iloc[0], "best": tried.max(), "worst": tried.min()})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
