"""PRODEN, progressive identification of true labels (Lv et al., ICML 2020)."""

import torch
from torch import Tensor

from d2cnn_core.methods import losses
from d2cnn_core.methods.base import Method, share_among
from d2cnn_core.methods.problem import Problem
from d2cnn_core.presets import Recipe
from d2cnn_core.team import ALONE, Team


class PRODEN(Method):
    """Cross-entropy against the image's last prediction, renormalised on its candidates (uniform at first)."""

    def __init__(self, problem: Problem, recipe: Recipe, device: torch.device, team: Team = ALONE) -> None:
        super().__init__(problem, recipe, device, team)
        self.memory["latest"] = torch.zeros(self.candidates.shape, device=device)

    def _guess(self, rows: Tensor) -> Tensor:
        return share_among(self.memory["latest"][rows], self.device_candidates[rows])

    def terms(self, logits: Tensor, rows: Tensor) -> dict[str, Tensor]:
        return {"fidelity": losses.cross_entropy(logits[0], self._guess(rows))}

    def observe(self, rows: Tensor, predictions: dict[str, Tensor]) -> None:
        super().observe(rows, predictions)
        self.memory["latest"].index_copy_(0, rows, predictions["own"])
