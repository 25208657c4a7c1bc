"""Judging an epoch without true labels (Wang et al., PLENCH, ICLR 2025), and with them where they are known."""

import numpy as np

from d2cnn_core.methods.problem import Problem
from d2cnn_core.records import EXCLUDED, EpochRecord


def estimates(record: EpochRecord, problem: Problem, resolved_at: float) -> dict[str, float]:
    """Measured on the images that some head left out, or on all where there are none."""
    judged = (problem.fold >= 0) if (problem.fold >= 0).any() else np.ones(len(problem.fold), bool)
    judged &= problem.certain != EXCLUDED
    images, predicted = np.arange(len(judged)), record.pictured
    covered = problem.candidates[images, predicted]

    votes = problem.votes
    count, row = votes["count"].fillna(0).to_numpy(), votes["row"].to_numpy()
    total = np.bincount(row, count, len(images))
    agreeing = np.bincount(row, count * (votes["label"].to_numpy() == predicted[row]), len(images))
    agreement = np.where(total > 0, agreeing / np.maximum(total, 1e-12), covered)
    return {
        "covering_rate": _mean(covered, judged),
        "approximated_accuracy": _mean(record.firmness, judged),
        "agreement": _mean(agreement, judged),
        "resolved": float((record.confidence >= resolved_at).mean()),
        "mean_confidence": float(record.confidence.mean()),
        "mean_margin": float(record.state["margin"].mean()),
        "mean_weight": float(record.state["weight"].mean()),
    }


def _mean(values: np.ndarray, among: np.ndarray) -> float:
    return float(values[among].mean()) if among.any() else 0.0
