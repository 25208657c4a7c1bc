"""The running average of each image's predictions, and the margin and weight that follow from it."""

import torch
from torch import Tensor, nn

from d2cnn_core.settings import Settings


class TemporalEnsemble(nn.Module):
    """Z ← γZ + (1 − γ)Ŷ after each epoch, and Ȳ = Z / (1 − γᵗ).

    Keep it outside a model that DistributedDataParallel wraps, which would overwrite it with rank 0's.
    """

    average: Tensor
    epochs: Tensor

    def __init__(self, images: int, classes: int, gamma: float = 0.6) -> None:
        super().__init__()
        Settings(gamma=gamma)  # Refuses a γ outside [0, 1).
        self.gamma = gamma
        # float32, since in bfloat16 a slow average stops moving.
        self.register_buffer("average", torch.zeros(images, classes, dtype=torch.float32))
        self.register_buffer("epochs", torch.tensor(0))

    def update(self, predictions: Tensor) -> None:
        """Take in one epoch's softmax outputs, images × classes."""
        self.average.lerp_(predictions.detach().to(self.average), 1 - self.gamma)
        self.epochs += 1

    @property
    def target(self) -> Tensor:
        """Ȳ, which is all zeros before the first update."""
        return self.average / (1 - self.gamma ** max(1, int(self.epochs)))


def margin(target: Tensor, candidates: Tensor) -> Tensor:
    """m = max_{j∈S} ȳⱼ − max_{k∉S} ȳₖ, the second being 0 where every class is a candidate."""
    return target.masked_fill(~candidates, 0).amax(dim=-1) - target.masked_fill(candidates, 0).amax(dim=-1)


def weight(margins: Tensor) -> Tensor:
    """w = m² if m > 0, else 0."""
    return margins.clamp(min=0).square()
