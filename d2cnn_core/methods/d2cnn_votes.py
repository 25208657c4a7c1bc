"""Our extension of D²CNN. The loss and the loop are the paper's; the target is ours."""

import numpy as np
import torch
from torch import Tensor

from d2cnn_core.methods.d2cnn import D2CNN
from d2cnn_core.methods.fusion import Fusion
from d2cnn_core.methods.photos.fusion import JointFusion
from d2cnn_core.methods.problem import Problem
from d2cnn_core.presets import Recipe


class FusedD2CNN(D2CNN):
    """The target weighs each image's votes or candidates against the ensemble, again after each epoch.

    The ensemble comes from the head that never saw the image, so it holds the image's own labels only at
    second hand, through the targets of other images.
    """

    def __init__(self, problem: Problem, recipe: Recipe, device: torch.device) -> None:
        super().__init__(problem, recipe, device)
        self._fusion = (JointFusion if problem.naming else Fusion)(problem, recipe.overrule, recipe.annotator_accuracy)
        belief = torch.from_numpy(self._fusion.first_belief())
        self.memory = {"target": belief, "posterior": belief}

    def _sources(self) -> tuple[str, ...]:
        return ("held_out",) if self.problem.is_held_out else ("own",)

    def _next_target(self) -> Tensor:
        prediction = None if self.recipe.is_blind else self.prediction().numpy()
        self._weighed = self._fusion.weigh(self.memory["posterior"].numpy(), prediction)
        self.memory["posterior"], self.figures = torch.from_numpy(self._weighed.posterior), self._weighed.figures
        return torch.from_numpy(self._weighed.target)

    def verdict(self) -> tuple[Tensor, Tensor, Tensor]:
        weighed = self._weighed
        return (
            torch.from_numpy(weighed.label),
            torch.from_numpy(weighed.runner_up),
            torch.from_numpy(weighed.confidence),
        )

    def reasons(self) -> tuple[np.ndarray, np.ndarray]:
        return self._weighed.by_labels, self._weighed.by_picture
