"""The running average of each image's predictions, and the margin and weight that follow from it."""

import torch
from torch import Tensor, nn

from d2cnn_core.settings import Settings


class TemporalEnsemble(nn.Module):
    """Z ← γZ + (1 − γ)Ŷ after each epoch, and Ȳ = Z / (1 − γᵗ), where t counts the epochs that saw the image.

    Keep it outside a model that DistributedDataParallel wraps, which would overwrite it with rank 0's.
    """

    average: Tensor
    epochs: Tensor
    updates: Tensor

    def __init__(self, images: int, classes: int, gamma: float = 0.6) -> None:
        super().__init__()
        Settings(gamma=gamma)  # Refuses a γ outside [0, 1).
        self.gamma = gamma
        # float32, since in bfloat16 a slow average stops moving.
        self.register_buffer("average", torch.zeros(images, classes, dtype=torch.float32))
        self.register_buffer("epochs", torch.tensor(0))
        self.register_buffer("updates", torch.zeros(images, dtype=torch.long))
        self.register_load_state_dict_pre_hook(_count_updates)

    def update(self, predictions: Tensor) -> None:
        """Take in one epoch's softmax outputs, images × classes. A row of zeros is an image that it missed."""
        predictions = predictions.detach().to(self.average)
        seen = predictions.any(dim=1)
        self.average.lerp_(predictions, (1 - self.gamma) * seen[:, None].to(self.average))
        self.updates += seen
        self.epochs += 1

    @property
    def target(self) -> Tensor:
        """Ȳ, which is all zeros for an image that no epoch has seen."""
        corrections = self.average.new_tensor([1 - self.gamma ** max(1, t) for t in range(int(self.epochs) + 1)])
        return self.average / corrections[self.updates, None]


def _count_updates(ensemble: TemporalEnsemble, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    """A state saved without the counts had every image in every epoch."""
    if f"{prefix}epochs" in state:
        state.setdefault(f"{prefix}updates", state[f"{prefix}epochs"].expand(len(ensemble.updates)))


def margin(target: Tensor, candidates: Tensor) -> Tensor:
    """m = max_{j∈S} ȳⱼ − max_{k∉S} ȳₖ, the second being 0 where every class is a candidate."""
    return target.masked_fill(~candidates, 0).amax(dim=-1) - target.masked_fill(candidates, 0).amax(dim=-1)


def weight(margins: Tensor) -> Tensor:
    """w = m² if m > 0, else 0."""
    return margins.clamp(min=0).square()
