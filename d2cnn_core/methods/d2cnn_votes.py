"""Our extension of D²CNN. The loss and the loop are the paper's; the target is ours."""

import torch
from torch import Tensor

from d2cnn_core.methods.d2cnn import D2CNN
from d2cnn_core.methods.fusion import Fusion
from d2cnn_core.methods.photos.fusion import JointFusion
from d2cnn_core.methods.problem import Problem
from d2cnn_core.presets import Recipe
from d2cnn_core.records import Outcome
from d2cnn_core.team import ALONE, Team


class FusedD2CNN(D2CNN):
    """The target weighs each image's votes or candidates against the ensemble, again after each epoch.

    The ensemble comes from the head that never saw the image, so it holds the image's own labels only at
    second hand, through the targets of other images.
    """

    def __init__(self, problem: Problem, recipe: Recipe, device: torch.device, team: Team = ALONE) -> None:
        super().__init__(problem, recipe, device, team)
        if team.leads:  # The annotators are judged by all their votes, so one process does the weighing.
            self._fusion = (JointFusion if problem.naming else Fusion)(
                problem, recipe.overrule, recipe.annotator_accuracy
            )
            first = self._fusion.first_belief()
        self.memory = dict.fromkeys(("target", "posterior"), torch.from_numpy(team.dealt(lambda share: first[share])))

    def _sources(self) -> tuple[str, ...]:
        return ("held_out",) if self.problem.is_held_out else ("own",)

    def start_epoch(self) -> None:
        self._target = self.memory["target"].contiguous().to(self.device)

    def targets(self, rows: Tensor) -> Tensor:
        return self._target.index_select(0, rows)

    def end_epoch(self) -> None:
        belief, prediction = (
            self.team.joined(each.numpy()) for each in (self.memory["posterior"], self.prediction(slice(None)))
        )
        if self.team.leads:
            whole = self._fusion.weigh(belief, None if self.recipe.is_blind else prediction)
        self._weighed = weighed = self.team.dealt(lambda share: whole.of(share))
        self.memory = {"target": torch.from_numpy(weighed.target), "posterior": torch.from_numpy(weighed.posterior)}
        self.figures = weighed.figures

    def outcome(self, part: slice) -> Outcome:
        weighed = self._weighed.of(part)._asdict() | {"prediction": self.prediction(part).numpy()}
        return Outcome(*(weighed[name] for name in Outcome._fields))
