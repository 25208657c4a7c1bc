"""CRDPLL, consistency regularisation for deep partial-label learning (Wu, Wang and Zhang, ICML 2022)."""

import torch
from torch import Tensor

from d2cnn_core.methods import losses
from d2cnn_core.methods.proden import PRODEN


class CRDPLL(PRODEN):
    """L_f, plus the KL divergence from a target to each of three views, whose weight rises over the first half.

    The target is the views' geometric mean, which is what the loop collects, renormalised on the candidates.
    """

    views = 3

    def coefficients(self, epochs_done: int) -> dict[str, float]:
        return {"temporal": min(1.0, 2 * epochs_done / self.recipe.epochs)}

    def terms(self, logits: Tensor, rows: Tensor) -> dict[str, Tensor]:
        guess = self._guess(rows)
        divergence = losses.cross_entropy(logits, guess) + torch.xlogy(guess, guess).sum(dim=-1)
        return {"fidelity": losses.fidelity(logits[0], self.device_candidates[rows]), "temporal": divergence.sum(dim=0)}
