"""D²CNN as published: Yao, Gong, Deng, Chen, Wu and Yang, AAAI 2020, doi:10.1609/aaai.v34i07.6959."""

from torch import Tensor

from d2cnn_core.methods import ensemble, losses
from d2cnn_core.methods.base import Method
from d2cnn_core.presets import temporal_weight


class D2CNN(Method):
    """Loss = L_f + α·L_d + T(t)·L_t, where the target of L_t is the ensemble of earlier epochs."""

    def start_epoch(self) -> None:
        self._target = self.target.to(self.device)
        self._weight = ensemble.weight(ensemble.margin(self.target, self.candidates)).to(self.device)

    def coefficients(self, epochs_done: int) -> dict[str, float]:
        recipe = self.recipe
        return {
            "discrimination": recipe.alpha,
            "temporal": temporal_weight(epochs_done, recipe.t_max, recipe.ramp_epochs),
        }

    def terms(self, logits: Tensor, rows: Tensor) -> dict[str, Tensor]:
        return {
            "fidelity": losses.fidelity(logits[0], self.device_candidates[rows]),
            "discrimination": losses.discrimination(logits[0]),
            "temporal": losses.temporal_ensembling(logits[0], self._target[rows], self._weight[rows]),
        }
