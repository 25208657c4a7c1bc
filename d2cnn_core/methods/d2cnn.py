"""D²CNN as published: Yao, Gong, Deng, Chen, Wu and Yang, AAAI 2020, doi:10.1609/aaai.v34i07.6959."""

from torch import Tensor

from d2cnn_core.methods import ensemble, losses
from d2cnn_core.methods.base import Method


class D2CNN(Method):
    """Loss = L_f + α·L_d + T(t)·L_t, where the target of L_t is the ensemble of earlier epochs."""

    def start_epoch(self) -> None:
        self._target = self.target.to(self.device)
        self._weight = ensemble.weight(ensemble.margin(self.target, self.candidates)).to(self.device)

    def coefficients(self, epochs_done: int) -> dict[str, float]:
        return losses.d2cnn_coefficients(epochs_done, self.recipe.alpha, self.recipe.t_max, self.recipe.ramp_epochs)

    def terms(self, logits: Tensor, rows: Tensor) -> dict[str, Tensor]:
        return losses.d2cnn_terms(logits[0], self.device_candidates[rows], self._target[rows], self._weight[rows])
