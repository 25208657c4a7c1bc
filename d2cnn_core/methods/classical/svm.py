"""The linear SVM that M3PL and MCar end with."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC


class LinearScores:
    """Scores every class, including those that no example is labelled with."""

    def __init__(
        self, features: np.ndarray, labels: np.ndarray, classes: int, cost: float, multi_class: str = "ovr"
    ) -> None:
        present = np.unique(labels)
        self._weights, self._bias = np.zeros((classes, features.shape[1])), np.full(classes, -1e3)
        self._bias[present] = 0
        if len(present) > 1:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                svm = LinearSVC(
                    C=cost, multi_class=multi_class, tol=0.1 if multi_class != "ovr" else 1e-3, random_state=0
                ).fit(features, labels)
            scored = present[-len(svm.coef_) :]  # Two classes get one vector, which is the second's.
            self._weights[scored], self._bias[scored] = svm.coef_, svm.intercept_

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self._weights.T + self._bias
