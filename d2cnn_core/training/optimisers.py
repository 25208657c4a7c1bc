"""The optimisers of a recipe, and their learning rate over time."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.adam import adam

from d2cnn_core.models.heads import Heads
from d2cnn_core.presets import Recipe

# Relative to the recipe's learning rate.
_MUON_RATE = 20.0
_PRETRAINED_RATE = 0.005
_WARM_UP = 0.05
# The share of the epochs, for each of small-cnn's first layers.
_TRAINED_FOR = (0.25, 0.5, 0.75)
_ADAM_DEFAULTS: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
}


class FilterMuon(Optimizer):
    """Muon (Jordan et al., 2024) on convolution filters kept at a fixed norm. torch's own takes matrices only."""

    def __init__(self, filters: list[dict[str, Any]], lr: float, momentum: float = 0.6) -> None:
        super().__init__(filters, {"lr": lr, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for filters in (each for each in group["params"] if each.grad is not None):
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


class HeadAdam:
    """torch's Adam and its checkpoints, without `Optimizer`, whose first use takes seconds to import a compiler."""

    def __init__(self, heads: Heads, recipe: Recipe) -> None:
        self._parameters, self._decay = (heads.linear["weight"], heads.linear["bias"]), recipe.weight_decay
        self.param_groups: list[dict[str, Any]] = [{"peak_lr": recipe.learning_rate}]
        self._state = {
            at: {"step": each.new_zeros(()), "exp_avg": torch.zeros_like(each), "exp_avg_sq": torch.zeros_like(each)}
            for at, each in enumerate(self._parameters)
        }

    @torch.no_grad()
    def step(self) -> None:
        (group,), (weight, bias) = self.param_groups, self._parameters
        adam(
            [weight, bias],
            [weight.grad.add_(weight, alpha=self._decay), bias.grad],
            exp_avgs=[state["exp_avg"] for state in self._state.values()],
            exp_avg_sqs=[state["exp_avg_sq"] for state in self._state.values()],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in self._state.values()],
            fused=not weight.is_mps,
            lr=group["lr"],
            **_ADAM_DEFAULTS,
        )

    def state_dict(self) -> dict[str, Any]:
        return {"state": self._state}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for at, state in self._state.items():
            for name, value in state.items():
                value.copy_(saved["state"][at][name])


def make_optimisers(model: nn.Module, recipe: Recipe, device: torch.device) -> list[Optimizer | HeadAdam]:
    if isinstance(model, Heads):
        return [HeadAdam(model, recipe)]
    rate, groups = recipe.learning_rate, defaultdict(list)
    for name, parameter in model.named_parameters():
        is_filter = recipe.optimiser == "muon" and parameter.ndim == 4 and parameter.shape[1] > 3
        part = "pretrained" if name.startswith("encoder.") else "filters" if is_filter else "rest"
        groups[part, _epochs_of(name, recipe)].append(parameter)

    def groups_of(part: str, peak: float) -> list[dict[str, Any]]:
        return [
            {"params": parameters, "lr": peak, "peak_lr": peak, "epochs": epochs}
            for (its_part, epochs), parameters in groups.items()
            if its_part == part
        ]

    kind = torch.optim.Adam if recipe.optimiser == "adam" else torch.optim.AdamW
    by_adam = [*groups_of("rest", rate), *groups_of("pretrained", rate * _PRETRAINED_RATE)]
    optimisers: list[Optimizer | HeadAdam] = [
        kind(by_adam, rate, weight_decay=recipe.weight_decay, fused=device.type != "mps")
    ]
    if filters := groups_of("filters", rate * _MUON_RATE):
        optimisers.append(FilterMuon(filters, rate * _MUON_RATE))
    return optimisers


def _epochs_of(parameter: str, recipe: Recipe) -> int:
    """The first layers settle soonest, and then need no gradient (Brock et al., "FreezeOut", 2017)."""
    for layer, share in enumerate(_TRAINED_FOR if recipe.freezes else ()):
        if parameter.startswith(f"network.{layer}."):
            return math.ceil(share * recipe.epochs)
    return recipe.epochs


def freeze_finished(optimisers: Iterable[Optimizer | HeadAdam], epochs_done: int) -> None:
    for group in (group for optimiser in optimisers for group in optimiser.param_groups):
        if epochs_done >= group.get("epochs", math.inf):
            for parameter in group["params"]:
                parameter.requires_grad_(False)


def rate_factor(recipe: Recipe, epochs_done: float, epochs: int | None = None) -> float:
    """The share of the peak learning rate. It depends on time alone, so a resumed run has nothing to restore."""
    if recipe.schedule == "paper":
        return 1.25 ** -min(2, int(epochs_done // 100))
    passed = epochs_done / (epochs or recipe.epochs)
    return max(0, min(passed / _WARM_UP, (1 - passed) / (1 - _WARM_UP)))
