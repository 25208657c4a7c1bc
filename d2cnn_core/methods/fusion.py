"""Our extension of D²CNN to votes. The loss and the loop are the paper's; the target is ours."""

import torch
from torch import Tensor

from d2cnn_core.methods.base import TINY
from d2cnn_core.methods.d2cnn import D2CNN
from d2cnn_core.methods.evidence.picture import fit_sharpness, sample_rows
from d2cnn_core.methods.evidence.votes import AnnotatorModel
from d2cnn_core.methods.problem import Problem
from d2cnn_core.presets import Recipe

# What misleads an annotator is in the picture, so the two kinds of evidence overlap, and the more so the more the
# picture tells. These are the shares discounted when it tells everything.
VOTE_OVERLAP = 0.75
PICTURE_OVERLAP = 0.4
# A class with about this many images gets half the say that the picture would otherwise have on it.
FEW_IMAGES = 3.0
# The least lead, in log odds, that the votes alone give the best candidate over any other class.
CANDIDATE_LEAD = 1.0


class VoteFusion(D2CNN):
    """target ∝ (calibrated ensemble)^β × (likelihood of the image's votes)^τ.

    The ensemble comes from the head that never saw the image, so it cannot echo the image's own votes. β, τ, the
    prior and the annotators' confusion matrices are estimated again after each epoch.
    """

    def __init__(self, problem: Problem, recipe: Recipe, device: torch.device) -> None:
        super().__init__(problem, recipe, device)
        self._annotators = AnnotatorModel(problem.votes, *problem.candidates.shape)
        self._certain = torch.from_numpy(problem.certain >= 0)
        belief = torch.from_numpy(self._annotators.first_belief())
        belief[self._certain] = self.candidates[self._certain].float()
        self.memory = {"target": belief, "posterior": belief}

    def _sources(self) -> tuple[str, ...]:
        return ("held_out",) if self.problem.is_held_out else ("own",)

    def _next_target(self) -> Tensor:
        posterior = self.memory["posterior"]
        log_likelihood = torch.from_numpy(self._annotators.log_likelihood(posterior.numpy()))
        log_likelihood[self._certain] = torch.where(self.candidates[self._certain], 0.0, -1e4)
        sizes = posterior.sum(dim=0)
        log_prior = ((sizes + 1) / (sizes + 1).sum()).log()

        evidence = self._picture_evidence(sizes)
        sharpness = fit_sharpness(evidence, log_prior, log_likelihood)
        if not self.problem.is_held_out:
            sharpness = min(sharpness, 1.0)  # A network that learnt the votes by heart would seem infallible.
        picture = evidence.mul_(sharpness).add_(log_prior)
        log_likelihood = self._favouring_candidates(log_likelihood.add_(log_prior)).sub_(log_prior)
        self.memory["posterior"] = (picture + log_likelihood).softmax(dim=1)

        skill = _share_explained(picture)
        beta, tau = 1 - PICTURE_OVERLAP * skill, 1 - VOTE_OVERLAP * skill
        self.figures = {"sharpness": sharpness, "beta": beta, "tau": tau}
        return picture.mul_(beta).add_(log_likelihood, alpha=tau).softmax(dim=1)

    def _favouring_candidates(self, by_votes: Tensor) -> Tensor:
        """Only the picture may overrule. Someone who was dealt all the impalas would else seem to imagine them."""
        best = by_votes.masked_fill(~self.candidates, -torch.inf).amax(dim=1, keepdim=True)
        return torch.where(self.candidates, by_votes, by_votes.minimum(best - CANDIDATE_LEAD))

    def _picture_evidence(self, sizes: Tensor) -> Tensor:
        """log(ensemble / its mean), drawn towards 0 for classes too small to have been learnt."""
        prediction = self.prediction().clamp_(min=TINY)
        doubt = FEW_IMAGES / (FEW_IMAGES + sizes)
        return prediction.mul_((1 - doubt) / prediction.mean(dim=0)).add_(doubt).log_()

    def belief(self) -> Tensor:
        return self.target


def _share_explained(picture: Tensor) -> float:
    """How much of the uncertainty about the class the pictures remove, from 0 to 1."""
    belief = picture[sample_rows(picture)].softmax(dim=1)
    before, after = torch.special.entr(belief.mean(dim=0)).sum(), torch.special.entr(belief).sum(dim=1).mean()
    return float((1 - after / before.clamp(min=TINY)).clamp(0, 1))
