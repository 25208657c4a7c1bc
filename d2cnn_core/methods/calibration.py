"""How far to trust held-out predictions, judged by how well they foresee the labels that they never saw."""

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor


def sharpened(prediction: Tensor, sharpness: float) -> Tensor:
    """As logarithms."""
    return prediction.clamp(min=1e-12).log_().mul_(sharpness).log_softmax(dim=1)


def fit_sharpness(prediction: Tensor, candidates: Tensor) -> float:
    """The power of the predictions that makes the candidates most likely.

    It is near 0 when the images carry no signal, and above 1 when the predictions are too timid.
    """
    # Lone candidates are sometimes wrong, so a non-candidate is unlikely but not impossible.
    prediction, log_likelihood = prediction.double(), torch.where(candidates, 0.0, -7.0).double()

    def surprise(sharpness: float) -> float:
        return -float((sharpened(prediction, sharpness) + log_likelihood).logsumexp(dim=1).sum())

    return float(minimize_scalar(surprise, bounds=(0, 4), method="bounded", options={"xatol": 0.01}).x)
