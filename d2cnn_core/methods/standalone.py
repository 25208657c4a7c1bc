"""D²CNN as one loss module, for use inside someone's own training loop."""

import torch
from torch import Tensor, nn
from torch import distributed as dist

from d2cnn_core.errors import InputError
from d2cnn_core.files import content_hash
from d2cnn_core.methods import ensemble, losses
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
        self._epochs_done: int | None = None
        self.register_load_state_dict_post_hook(_forget_epochs_done)

    def forward(self, logits: Tensor, indices: Tensor) -> Tensor:
        logits = logits.float()
        self.predictions[indices] = logits.detach().softmax(dim=-1)
        if self._epochs_done is None:  # Read once an epoch, since reading the count waits for the GPU.
            self._epochs_done = int(self.ensemble.epochs)
        terms = losses.d2cnn_terms(logits, self.candidates[indices], self.target[indices], self.weight[indices])
        coefficients = losses.d2cnn_coefficients(self._epochs_done, self.alpha, self.t_max, self.ramp_epochs)
        return losses.weighted_sum(terms, coefficients).mean()

    def end_epoch(self) -> None:
        """An image that the epoch missed keeps its target. Where there are several processes, each must call this."""
        self._merge_processes()
        self.ensemble.update(self.predictions)
        self.predictions.zero_()
        self.target = self.ensemble.target
        self.margin = ensemble.margin(self.target, self.candidates)
        self.weight = ensemble.weight(self.margin)
        self._epochs_done = None

    def _merge_processes(self) -> None:
        """Each has seen a share of the images. Those that hold other candidates have a dataset of their own."""
        if not (dist.is_available() and dist.is_initialized()):
            return
        hashes = [""] * dist.get_world_size()
        dist.all_gather_object(hashes, content_hash(self.candidates.cpu().numpy().tobytes()))
        if len(set(hashes)) == 1:
            dist.all_reduce(self.predictions)
            # A sampler pads its shares, so two processes may have seen the same image.
            self.predictions /= self.predictions.sum(dim=1, keepdim=True).round().clamp(min=1)

    @property
    def labels(self) -> Tensor:
        """Each image's candidate with the largest target."""
        return self.target.masked_fill(~self.candidates, -1).argmax(dim=1)


def _forget_epochs_done(loss: D2CNNLoss, _: object) -> None:
    loss._epochs_done = None
