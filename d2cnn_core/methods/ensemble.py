"""The running average of each image's predictions, and the margin and weight that follow from it."""

import torch
from torch import Tensor, nn

from d2cnn_core.settings import Settings


class TemporalEnsemble(nn.Module):
    """Z ← γZ + (1 − γ)Ŷ after each epoch, and Ȳ = Z / (1 − γᵗ), where t counts the epochs that saw the image.

    The divisor is kept as the same average of ones, so `gamma` may change between epochs.
    Keep it outside a model that DistributedDataParallel wraps, which would overwrite it with rank 0's.
    """

    average: Tensor
    epochs: Tensor
    mass: Tensor

    def __init__(self, images: int, classes: int, gamma: float = 0.6) -> None:
        super().__init__()
        Settings(gamma=gamma)  # Refuses a γ outside [0, 1).
        self.gamma = gamma
        # float32, since in bfloat16 a slow average stops moving.
        self.register_buffer("average", torch.zeros(images, classes, dtype=torch.float32))
        self.register_buffer("epochs", torch.tensor(0))
        self.register_buffer("mass", torch.zeros(images, 1, dtype=torch.float32))
        self.register_load_state_dict_pre_hook(_add_mass)

    def update(self, predictions: Tensor) -> None:
        """Take in one epoch's softmax outputs, images × classes. A row of zeros is an image that it missed."""
        predictions = predictions.detach().to(self.average)
        step = (1 - self.gamma) * (predictions.sum(dim=1, keepdim=True) != 0).to(self.average)
        self.average.lerp_(predictions, step)
        self.mass += step * (1 - self.mass)
        self.epochs += 1

    def update_rows(self, rows: Tensor, predictions: Tensor) -> None:
        """The same for a batch, so that no epoch's worth need be kept. An image may come up once an epoch."""
        for values, new in ((self.average, predictions), (self.mass, self.mass.new_ones(()))):
            values.index_copy_(0, rows, values.index_select(0, rows).lerp_(new, 1 - self.gamma))

    def target_of(self, rows: Tensor | slice) -> Tensor:
        return self.average[rows] / self.mass[rows].clamp(min=1e-30)

    @property
    def target(self) -> Tensor:
        """Ȳ, which is all zeros for an image that no epoch has seen."""
        return self.target_of(slice(None))


def _add_mass(ensemble: TemporalEnsemble, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    """A state saved without it had one γ, and every image in every epoch."""
    if f"{prefix}epochs" in state:
        mass = 1 - ensemble.gamma ** int(state[f"{prefix}epochs"])
        state.setdefault(f"{prefix}mass", torch.full_like(ensemble.mass, mass))


def margin(target: Tensor, candidates: Tensor) -> Tensor:
    """m = max_{j∈S} ȳⱼ − max_{k∉S} ȳₖ, the second being 0 where every class is a candidate."""
    inside = target * candidates
    return inside.amax(dim=-1) - (target - inside).amax(dim=-1)


def weight(margins: Tensor) -> Tensor:
    """w = m² if m > 0, else 0."""
    return margins.clamp(min=0).square()
