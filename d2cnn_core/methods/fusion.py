"""Adding up the evidence on each image's class. It needs predictions from the pictures, but no trainer."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from d2cnn_core.methods.evidence.candidates import CandidateEvidence
from d2cnn_core.methods.evidence.checks import ENOUGH_CHECKED, check_votes
from d2cnn_core.methods.evidence.picture import PictureEvidence, fit_share
from d2cnn_core.methods.evidence.say import picture_say
from d2cnn_core.methods.evidence.votes import VoteEvidence
from d2cnn_core.methods.problem import Problem

# What is assumed where nothing shows it: how often a vote is right, and how often a set holds the right class.
_USUAL_ACCURACY, _USUAL_COVERAGE = 0.8, 0.97
# How many checked votes that assumption is worth, and how many the user's own word is.
_ASSUMED_VOTES, _STATED_VOTES = 1, 200
# The least lead, in log odds, that the labels alone give the best candidate over any other class.
_CANDIDATE_LEAD = 1.0
# How far a label is no surer than its share of the votes: this, times the shares of hard images and of wrong votes.
SHARED_DOUBT = 6.0
_SUREST = 0.999999  # Only an answer is certain.
_FORBIDDEN = np.float32(1e6)


class Weighed(NamedTuple):
    posterior: np.ndarray
    """images × classes, with every source taken as independent. The next step learns the annotators from it."""
    target: np.ndarray
    label: np.ndarray
    runner_up: np.ndarray
    confidence: np.ndarray
    figures: dict[str, float]


class Fusion:
    """Each source gives log-likelihoods for some images, and they are added. docs/method.md has the reasons."""

    def __init__(self, problem: Problem, overrule: bool | None = None, accuracy: float | None = None) -> None:
        """`overrule` and `accuracy` are the user's word, where they gave it."""
        self._problem, self._overrule, self._stated = problem, overrule, accuracy
        votes, plain = problem.votes, problem.votes["count"].isna()
        sets = np.zeros_like(problem.candidates)
        sets[votes["row"][plain], votes["label"][plain]] = True
        sets[sets.all(axis=1)] = False
        if sets.sum(axis=1).max() == 1:  # One label for each image is one vote for each.
            votes, sets = votes.fillna({"count": 1}), np.zeros_like(sets)
        self._votes = VoteEvidence(votes.dropna(subset="count"), *sets.shape)
        self._sets = CandidateEvidence(sets)
        self._checks = check_votes(self._votes.tallies, problem.certain)
        self._most_voted = (
            self._votes.tallies >= self._votes.tallies.max(axis=1, keepdims=True) - 1e-6
        ) & problem.candidates

    def first_belief(self) -> np.ndarray:
        accuracy = self._accuracy(1 - self._checks.contradicted / max(1, self._checks.votes))
        odds = max(math.e, accuracy / (1 - accuracy) * (self._votes.tallies.shape[1] - 1))
        by_labels = self._votes.tallies * np.float32(math.log(odds))
        by_labels[self._sets.rows] -= 7 * ~self._sets.sets
        return softmax(self._with_answers(by_labels), axis=1)

    def _accuracy(self, estimated: float) -> float:
        """Single votes cannot show it, since a wrong vote and a blind picture look alike."""
        given, worth = (_USUAL_ACCURACY, _ASSUMED_VOTES) if self._stated is None else (self._stated, _STATED_VOTES)
        return min(1 - 1e-6, (worth * given + self._checks.votes * estimated) / (worth + self._checks.votes))

    def _estimated_accuracy(self, belief: np.ndarray) -> float:
        """Over all votes, or over those that have company if that is kinder: lone ones are judged by the picture."""
        overall, several = self._votes.accuracy(belief), self._votes.totals > 1.5
        return max(overall, self._votes.accuracy(belief, several)) if several.sum() >= ENOUGH_CHECKED else overall

    def _with_answers(self, by_labels: np.ndarray) -> np.ndarray:
        answered = np.flatnonzero(self._problem.certain >= 0)
        by_labels[answered] = np.where(self._problem.candidates[answered], 0, -1e4)
        return by_labels

    def _favouring_candidates(self, by_labels: np.ndarray) -> np.ndarray:
        """Only the picture may overrule. Someone who was dealt all the impalas would else seem to imagine them."""
        candidates = self._problem.candidates
        best = by_labels.max(axis=1, keepdims=True, where=candidates, initial=-np.inf)
        return np.where(candidates, by_labels, np.minimum(by_labels, best - _CANDIDATE_LEAD))

    def weigh(self, belief: np.ndarray, prediction: np.ndarray) -> Weighed:
        """One step from an earlier posterior. `prediction` should come from heads that never saw the image."""
        sizes = belief.sum(axis=0)
        prior = (sizes + 1) / (sizes + 1).sum()
        log_prior, accuracy = np.log(prior), self._accuracy(self._estimated_accuracy(belief))
        self._votes.fit(belief, accuracy)
        independent, shared = self._votes.log_likelihoods()
        by_labels = independent + log_prior
        by_labels[self._sets.rows] += self._sets.log_likelihood(belief, self._stated or _USUAL_COVERAGE)
        by_labels = self._with_answers(self._favouring_candidates(by_labels))

        likelihood = softmax(by_labels - log_prior, axis=1)
        # A network that learnt the labels by heart would seem infallible, so it is never sharpened.
        evidence = PictureEvidence(prediction, prior, likelihood, sharpest=4 if self._problem.is_held_out else 1)
        picture = evidence.probabilities(likelihood)
        by_picture = np.log(picture + 1e-30) - log_prior
        posterior = softmax(by_labels + by_picture, axis=1)

        bias = self._bias(accuracy)
        say = np.ones((len(belief), 1), np.float32)
        if self._problem.is_held_out:
            say = picture_say(
                by_labels + bias, by_picture, posterior, picture.argmax(axis=1), self._most_voted, 1 - accuracy
            )
        target = softmax(score := by_labels + say * by_picture, axis=1)
        label = (score + bias).argmax(axis=1)
        score[np.arange(len(label)), label] = -np.inf
        runner_up = score.argmax(axis=1)

        confidence, hard = self._confidence(label, posterior, picture, independent, shared, accuracy)
        if not self._checks.least_error and self._stated is None:
            _doubt_unchecked(label, runner_up, confidence, picture, by_picture, self._lone_votes())
        confidence[self._problem.certain >= 0] = 1
        figures = {"sharpness": evidence.sharpness, "picture_say": float(say.mean())}
        if self._votes.totals.any():
            figures |= {"annotator_accuracy": accuracy, "hard_images": hard}
        return Weighed(posterior, target, label, runner_up, confidence.astype(np.float32), figures)

    def _lone_votes(self) -> np.ndarray:
        return (self._votes.totals > 0) & (self._votes.totals < 1.5)

    def _bias(self, accuracy: float) -> np.ndarray:
        """What is added for the label alone: where the data cannot tell, it stays with the people."""
        outside = ~self._problem.candidates
        bias = -_FORBIDDEN * (outside & (self._overrule is False))
        if self._overrule or self._stated is not None:
            return bias
        bias[self._sets.rows] -= _FORBIDDEN * outside[self._sets.rows]
        # Judge as if the votes erred only as often as they are shown to.
        shown = min(1, self._checks.least_error / (1 - accuracy))
        return bias - ~self._most_voted * (np.float32(-math.log(shown)) if shown else _FORBIDDEN)

    def _confidence(
        self,
        label: np.ndarray,
        posterior: np.ndarray,
        picture: np.ndarray,
        independent: np.ndarray,
        shared: np.ndarray,
        accuracy: float,
    ) -> tuple[np.ndarray, float]:
        """Each label's chance of being right, and the share of images on which people share their mistakes."""
        chosen, totals, log_picture = (np.arange(len(label)), label), self._votes.totals, np.log(picture + 1e-30)
        confidence, hard = posterior[chosen].astype(float), 0.0
        if len(several := np.flatnonzero(totals > 1.5)):
            kinds = np.stack([log_picture[several] + each[several] for each in (independent, shared)])
            hard = fit_share(*softmax(logsumexp(kinds, axis=2), axis=0))[0]
            mixed = np.logaddexp(kinds[0] + math.log(1 - hard), kinds[1] + math.log(hard))
            sure = softmax(mixed, axis=1)[np.arange(len(several)), label[several]]
            voted = self._votes.tallies[chosen][several] / totals[several]
            confidence[several] = sure - min(1, SHARED_DOUBT * hard * (1 - accuracy)) * np.maximum(0, sure - voted)
        if self._stated is not None:
            # Errors that the user knows of and that nothing exposes lie among the labels that were kept.
            confidence[self._most_voted[chosen] & self._lone_votes()] *= min(
                1, accuracy / self._votes.accuracy(posterior)
            )
        rows, sets = self._sets.rows, self._sets.sets
        # Where the picture points outside a set, nothing shows which of the two is wrong.
        covered = (1 + np.einsum("ij,ij->i", picture[rows], sets)) / 2
        inside = np.einsum("ij,ij->i", posterior[rows], sets)
        kept = sets[np.arange(len(rows)), label[rows]]
        confidence[rows[kept]] *= (covered / np.maximum(inside, 1e-30))[kept]
        return confidence.clip(0, _SUREST), hard


def _doubt_unchecked(
    label: np.ndarray,
    runner_up: np.ndarray,
    confidence: np.ndarray,
    picture: np.ndarray,
    by_picture: np.ndarray,
    lone: np.ndarray,
) -> None:
    """A lone vote that the picture speaks against is uncertain, and the picture's class is its runner-up."""
    every, suggested = np.arange(len(label)), picture.argmax(axis=1)
    against = lone & (by_picture[every, suggested] > by_picture[every, label] + math.log(2))
    own, other = picture[every, label][against], picture[every, suggested][against]
    confidence[against] = np.minimum(confidence[against], (1 + own / (own + other)) / 2)
    runner_up[against] = suggested[against]
