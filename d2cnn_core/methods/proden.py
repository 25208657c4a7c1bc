"""PRODEN, progressive identification of true labels (Lv et al., ICML 2020)."""

from torch import Tensor

from d2cnn_core.methods import losses
from d2cnn_core.methods.base import Method, share_among


class PRODEN(Method):
    """Cross-entropy against the image's last prediction, renormalised on its candidates (uniform at first).

    The paper stores that target after each batch. An image comes up once an epoch, so once an epoch is the same.
    """

    def start_epoch(self) -> None:
        self._guess = share_among(self.memory.get("latest", self.target), self.candidates).to(self.device)

    def terms(self, logits: Tensor, rows: Tensor) -> dict[str, Tensor]:
        return {"fidelity": losses.cross_entropy(logits[0], self._guess[rows])}

    def end_epoch(self, predictions: dict[str, Tensor]) -> None:
        super().end_epoch(predictions)
        self.memory["latest"] = predictions["own"]
