"""D²CNN as one loss module, for use inside someone's own training loop."""

import torch
from torch import Tensor, nn

from d2cnn_core.errors import InputError
from d2cnn_core.methods import ensemble, losses
from d2cnn_core.presets import temporal_weight
from d2cnn_core.settings import Settings


class D2CNNLoss(nn.Module):
    """L_f + α·L_d + T(t)·L_t. Call it with each batch's logits and image indices, and `end_epoch()` after each epoch.

    `candidates` is an images × classes matrix of 0 and 1. The paper's t_max of 100 suits its 300 epochs with a
    ramp over 200; the defaults here suit a run of about 30.
    """

    candidates: Tensor
    predictions: Tensor
    target: Tensor
    margin: Tensor
    weight: Tensor

    def __init__(
        self,
        candidates: Tensor,
        *,
        alpha: float = 0.001,
        gamma: float = 0.6,
        t_max: float = 1.0,
        ramp_epochs: float = 18,
    ) -> None:
        super().__init__()
        Settings(alpha=alpha, t_max=t_max)  # Refuses negative values.
        candidates = torch.as_tensor(candidates).bool()
        if candidates.ndim != 2 or candidates.shape[1] < 2 or not candidates.any(dim=1).all():
            raise InputError("candidates must be images × classes, with two classes or more and a 1 in every row.")
        self.alpha, self.t_max, self.ramp_epochs = alpha, t_max, ramp_epochs
        self.ensemble = ensemble.TemporalEnsemble(len(candidates), candidates.shape[1], gamma)
        self.register_buffer("candidates", candidates)
        for name in ("predictions", "target", "margin", "weight"):
            self.register_buffer(
                name, torch.zeros(candidates.shape if name in ("predictions", "target") else len(candidates))
            )
        self.to(candidates.device)
        self._temporal_weight: float | None = None
        self.register_load_state_dict_post_hook(_forget_temporal_weight)

    def forward(self, logits: Tensor, indices: Tensor) -> Tensor:
        logits = logits.float()
        self.predictions[indices] = logits.detach().softmax(dim=-1)
        if self._temporal_weight is None:  # Read once an epoch, since reading the count waits for the GPU.
            self._temporal_weight = temporal_weight(int(self.ensemble.epochs), self.t_max, self.ramp_epochs)
        return (
            losses.fidelity(logits, self.candidates[indices])
            + self.alpha * losses.discrimination(logits)
            + self._temporal_weight * losses.temporal_ensembling(logits, self.target[indices], self.weight[indices])
        ).mean()

    def end_epoch(self) -> None:
        self.ensemble.update(self.predictions)
        self.target = self.ensemble.target
        self.margin = ensemble.margin(self.target, self.candidates)
        self.weight = ensemble.weight(self.margin)
        self._temporal_weight = None

    @property
    def labels(self) -> Tensor:
        """Each image's candidate with the largest target."""
        return self.target.masked_fill(~self.candidates, -1).argmax(dim=1)


def _forget_temporal_weight(loss: D2CNNLoss, _: object) -> None:
    loss._temporal_weight = None
