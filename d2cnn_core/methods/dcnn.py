"""DCNN, the paper's deep baseline."""

from torch import Tensor

from d2cnn_core.methods import losses
from d2cnn_core.methods.base import Method


class DCNN(Method):
    """Cross-entropy against all candidates equally. With one candidate each, it is plain supervised training."""

    def terms(self, logits: Tensor, rows: Tensor) -> dict[str, Tensor]:
        candidates = self.device_candidates[rows]
        return {"fidelity": losses.cross_entropy(logits[0], candidates / candidates.sum(dim=1, keepdim=True))}
