"""How far to trust held-out predictions, judged by how well they foresee the labels that they never saw."""

from scipy.optimize import minimize_scalar
from torch import Tensor

_SAMPLE_CELLS = 100_000


def sample_rows(matrix: Tensor) -> slice:
    """Evenly spaced rows, enough to fit one number."""
    return slice(None, None, max(1, min(matrix.numel() // _SAMPLE_CELLS, len(matrix) // 2000)))


def fit_sharpness(evidence: Tensor, log_prior: Tensor, log_likelihood: Tensor) -> float:
    """The s for which softmax(log_prior + s·evidence) makes the observed labels most likely.

    It is near 0 when the images carry no signal, and above 1 when the predictions are too timid.
    """
    rows = sample_rows(evidence)
    evidence, log_likelihood = evidence[rows].double(), log_likelihood[rows].double()

    def surprise(sharpness: float) -> float:
        belief = (log_prior + sharpness * evidence).log_softmax(dim=1)
        return -float((belief + log_likelihood).logsumexp(dim=1).sum())

    return float(minimize_scalar(surprise, bounds=(0, 4), method="bounded", options={"xatol": 0.01}).x)
