"""How far to trust held-out predictions, judged by how well they foresee the labels that they never saw."""

from scipy.optimize import minimize_scalar
from torch import Tensor

from d2cnn_core.methods.evidence.picture import sample_rows


def fit_sharpness(evidence: Tensor, log_likelihood: Tensor) -> float:
    """The s for which softmax(s·evidence) makes the observed labels most likely.

    It is near 0 when the images carry no signal, and above 1 when the predictions are too timid.
    """
    rows = sample_rows(evidence.numpy())
    evidence, log_likelihood = evidence[rows].double(), log_likelihood[rows].double()

    def surprise(sharpness: float) -> float:
        belief = (sharpness * evidence).log_softmax(dim=1)
        return -float((belief + log_likelihood).logsumexp(dim=1).sum())

    return float(minimize_scalar(surprise, bounds=(0, 4), method="bounded", options={"xatol": 0.01}).x)
