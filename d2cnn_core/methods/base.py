"""What every deep method shares: an ensemble of its predictions, and the labels that follow from it."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from d2cnn_core.methods.calibration import fit_sharpness
from d2cnn_core.methods.ensemble import TemporalEnsemble
from d2cnn_core.methods.problem import Problem
from d2cnn_core.presets import Recipe
from d2cnn_core.records import in_255ths

TINY = 1e-12


class Method(ABC):
    """Owns the per-image state. `terms` runs on the training device, and everything else on the CPU."""

    views: ClassVar[int] = 1
    """How many augmented views of each image the loss needs."""

    def __init__(self, problem: Problem, recipe: Recipe, device: torch.device) -> None:
        self.problem, self.recipe, self.device = problem, recipe, device
        self.candidates = torch.from_numpy(problem.candidates)
        self.device_candidates = self.candidates.to(device)
        images, classes = problem.candidates.shape
        self.ensembles = {name: TemporalEnsemble(images, classes, recipe.gamma) for name in self._sources()}
        self.memory: dict[str, Tensor] = {"target": torch.zeros(images, classes)}
        """Everything besides the ensembles that a checkpoint must hold."""
        self.figures: dict[str, float] = {}

    def _sources(self) -> tuple[str, ...]:
        return ("own", "held_out") if self.problem.is_held_out else ("own",)

    @abstractmethod
    def terms(self, logits: Tensor, rows: Tensor) -> dict[str, Tensor]:
        """Named loss terms, each heads × batch, from logits of views × heads × batch × classes."""

    def coefficients(self, epochs_done: int) -> dict[str, float]:
        """What each term is multiplied by, where that is not 1."""
        return {}

    def follow(self, recipe: Recipe) -> None:
        """Take the values of α, γ and T_max for the coming epoch."""
        self.recipe = recipe
        for averaged in self.ensembles.values():
            averaged.gamma = recipe.gamma

    def start_epoch(self) -> None:  # noqa: B027
        """Put on the device whatever `terms` will read."""

    def end_epoch(self, predictions: dict[str, Tensor]) -> None:
        """Take in the epoch's softmax outputs from each source that `ensembles` names."""
        for source, averaged in self.ensembles.items():
            averaged.update(predictions[source])
        self.memory["target"] = self._next_target()

    def _next_target(self) -> Tensor:
        return self.ensembles["own"].target

    @property
    def target(self) -> Tensor:
        return self.memory["target"]

    def prediction(self) -> Tensor:
        """The ensemble of what the picture alone says, held out where possible."""
        return self.ensembles[self._sources()[-1]].target

    def _belief(self) -> Tensor:
        """The probabilities that confidence is read from."""
        if not self.problem.is_held_out:
            return self.target
        evidence = self.prediction().clamp_(min=TINY).log_()
        # Lone candidates are sometimes wrong, so a non-candidate is unlikely but not impossible.
        log_likelihood = torch.where(self.candidates, 0.0, -7.0)
        return evidence.mul_(fit_sharpness(evidence, log_likelihood)).softmax(dim=1)

    def verdict(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each image's label, runner-up and confidence."""
        belief = self._belief()
        # A lone candidate keeps its plain value, so that a wrong one can surface.
        lone = self.candidates.sum(dim=1) == 1
        among = torch.where(lone, 1.0, (belief * self.candidates).sum(dim=1)).clamp(min=TINY)
        ranked = torch.where(self.candidates, self.target, self.target - 2)
        label, runner_up = ranked.topk(2, dim=1).indices.unbind(dim=1)
        return label, runner_up, (belief.gather(1, label[:, None])[:, 0] / among).clamp(max=1)

    def reasons(self) -> tuple[np.ndarray, np.ndarray]:
        """An epoch record's `by_labels` and `by_picture`."""
        candidates = self.problem.candidates
        return candidates * in_255ths(1 / candidates.sum(axis=1, keepdims=True)), in_255ths(self.prediction().numpy())

    def state_dict(self) -> dict[str, Any]:
        return {"ensembles": nn.ModuleDict(self.ensembles).state_dict(), "memory": self.memory}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        nn.ModuleDict(self.ensembles).load_state_dict(state["ensembles"])
        self.memory = dict(state["memory"])


def share_among(values: Tensor, candidates: Tensor) -> Tensor:
    """Rows renormalised on their candidates, and uniform where the values are all zero."""
    kept = (values + TINY) * candidates
    return kept / kept.sum(dim=-1, keepdim=True)
