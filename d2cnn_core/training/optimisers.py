"""The optimisers of a recipe, and their learning rate over time."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from d2cnn_core.presets import Recipe

# Relative to the recipe's learning rate.
_MUON_RATE = 20.0
_PRETRAINED_RATE = 0.005
_WARM_UP = 0.05


class FilterMuon(Optimizer):
    """Muon (Jordan et al., 2024) on convolution filters kept at a fixed norm. torch's own takes matrices only."""

    def __init__(self, filters: Iterable[Tensor], lr: float, momentum: float = 0.6) -> None:
        super().__init__(filters, {"lr": lr, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for filters in group["params"]:
                if not self.state[filters]:
                    self.state[filters]["velocity"] = torch.zeros_like(filters)
                velocity = self.state[filters]["velocity"].mul_(group["momentum"]).add_(filters.grad)
                direction = _orthogonalised(filters.grad.add(velocity, alpha=group["momentum"]).flatten(1))
                filters.mul_(len(filters) ** 0.5 / filters.norm()).sub_(
                    direction.view(filters.shape), alpha=group["lr"]
                )


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Three Newton–Schulz steps, which bring the singular values towards 1."""
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(3):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


def make_optimisers(model: nn.Module, recipe: Recipe, device: torch.device) -> list[Optimizer]:
    rate = recipe.learning_rate
    filters, pretrained, offsets, rest = [], [], [], []
    for name, parameter in model.named_parameters():
        if name.startswith("encoder."):
            pretrained.append(parameter)
        elif recipe.optimiser == "muon" and parameter.ndim == 4 and parameter.shape[1] > 3:
            filters.append(parameter)
        elif parameter.ndim == 1 and not recipe.on_pixels:
            offsets.append(parameter)
        else:
            rest.append(parameter)
    groups: list[dict] = [
        {"params": rest},
        {"params": offsets, "weight_decay": 0.0},
        {"params": pretrained, "lr": rate * _PRETRAINED_RATE},
    ]
    adam = torch.optim.Adam if recipe.optimiser == "adam" else torch.optim.AdamW
    optimisers: list[Optimizer] = [
        adam(
            [group for group in groups if group["params"]],
            rate,
            weight_decay=recipe.weight_decay,
            fused=device.type != "mps",
        )
    ]
    if filters:
        optimisers.append(FilterMuon(filters, rate * _MUON_RATE))
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["peak_lr"] = group["lr"]
    return optimisers


def rate_factor(recipe: Recipe, epochs_done: float) -> float:
    """The share of the peak learning rate. It depends on time alone, so a resumed run has nothing to restore."""
    if recipe.schedule == "paper":
        return 1.25 ** -min(2, int(epochs_done // 100))
    passed = epochs_done / recipe.epochs
    return min(passed / _WARM_UP, (1 - passed) / (1 - _WARM_UP))
