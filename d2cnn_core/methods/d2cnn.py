"""D²CNN as published: Yao, Gong, Deng, Chen, Wu and Yang, AAAI 2020, doi:10.1609/aaai.v34i07.6959."""

from torch import Tensor

from d2cnn_core.methods import ensemble, losses
from d2cnn_core.methods.base import Method
from d2cnn_core.methods.gradients import d2cnn_gradient


class D2CNN(Method):
    """Loss = L_f + α·L_d + T(t)·L_t, where the target of L_t is the ensemble of earlier epochs."""

    def _aims(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A batch's candidates, targets and weights."""
        candidates, target = self.device_candidates.index_select(0, rows), self.targets(rows)
        return candidates, target, ensemble.weight(ensemble.margin(target, candidates))

    def coefficients(self, epochs_done: int) -> dict[str, float]:
        recipe = self.recipe
        published = losses.d2cnn_coefficients(epochs_done, recipe.alpha, recipe.t_max, recipe.ramp_epochs)
        return {"fidelity": float(recipe.fidelity), **published}

    def terms(self, logits: Tensor, rows: Tensor) -> dict[str, Tensor]:
        return losses.d2cnn_terms(logits[0], *self._aims(rows))

    def gradient(
        self, logits: Tensor, rows: Tensor, coefficients: dict[str, float]
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """As `gradients.d2cnn_gradient`."""
        candidates, target, weight = self._aims(rows)
        outside, pull = (~candidates).float(), target.mul_(weight[:, None])
        return d2cnn_gradient(logits, outside.T.contiguous(), pull.T.contiguous(), coefficients)
