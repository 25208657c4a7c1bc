"""A run's labels at one epoch, with people's answers laid over them. The export and every page read this."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from d2cnn_core.analysis.annotators import annotator_table
from d2cnn_core.analysis.changes import shrinking_warnings
from d2cnn_core.analysis.health import run_warnings
from d2cnn_core.analysis.scoring import accuracy
from d2cnn_core.analysis.wrong import Wrong, allow_for_lone_votes, estimate_wrong
from d2cnn_core.data.regions.naming import BOX
from d2cnn_core.jobs.answers.placing import UNANSWERED, Placed, taught_classes
from d2cnn_core.jobs.results.neighbours import decided_again
from d2cnn_core.jobs.results.probabilities import soft_labels, vote_guesses, with_probabilities
from d2cnn_core.wording import counted, examples
from d2cnn_core.workspace.answers import Verdict
from d2cnn_core.workspace.run_files import Lesson, Pinned
from d2cnn_core.workspace.runs import Run
from d2cnn_core.workspace.versions import Version

# An image has the first that applies.
STATUSES = ("excluded", "unnamed", "reviewed", "missing", "unreadable", "overruled", "uncertain", "given", "resolved")
STATUS_MEANINGS = {
    "resolved": "Several candidates, and one clearly won",
    "given": "The only candidate, and nothing speaks against it",
    "reviewed": "Decided by a person",
    "uncertain": "A best guess, worth a look",
    "overruled": "The label is not among the candidates",
    "unnamed": "None of its photo's names; no label",
    "excluded": "None or several of the classes; no label",
    "missing": "No file, or several, for this name",
    "unreadable": "The file could not be read",
}


class RunLabels:
    """A read-only value. Every array has one entry per image of the dataset.

    A class is its position in `classes`, and -1 is none.
    """

    def __init__(
        self,
        run: Run,
        version: Version,
        pinned: Pinned,
        state: np.ndarray,
        figures: pd.DataFrame,
        answers: Placed,
        lesson: Lesson | None = None,
    ) -> None:
        """`figures` ends at the epoch whose record `state` is. A lesson takes its place, and that of its answers."""
        self.run, self.version, self.lesson = run, version, lesson
        self.pinned, self.state = (pinned._replace(certain=lesson.certain), lesson.state) if lesson else (pinned, state)
        self.figures, self.answers, self.epoch = figures, answers, int(figures.index[-1])
        self.dataset, self.classes = version.dataset, answers.classes
        self.rows = self.pinned.rows
        self.position = self._spread(np.arange(len(self.rows)), -1)
        """Where each image is in the run's own arrays."""
        self.predicted = self._spread(self.state["label"], -1)
        self.margin, self.weight = (self._spread(self.state[name], np.nan) for name in ("margin", "weight"))
        self.answered = answers.label != UNANSWERED
        self.withdrawn = self._spread(self.pinned.certain != UNANSWERED, False) & ~self.answered
        """The run trained with an answer that no longer stands, so what it says of the image is only an echo."""
        self.label = np.where(self.answered, np.maximum(answers.label, -1), self.predicted)
        self.confidence = self._spread(self.state["confidence"], np.nan)
        self.confidence[self.answered] = np.where(self.label[self.answered] < 0, np.nan, 1)
        for row in np.flatnonzero(self.withdrawn).tolist():
            self.label[row], self.confidence[row] = self._by_votes_alone(row)
        self._beside_answers = self._decide_neighbours()
        for array in (self.predicted, self.margin, self.weight, self.answered, self.label, self.confidence):
            array.flags.writeable = False

    def _decide_neighbours(self) -> dict[int, np.ndarray]:
        """Brings labels and confidences in line with the answers in their photos, and gives those rows' chances."""
        if "absent_names" not in self.figures:
            return {}
        now, absent = taught_classes(self.version, self.answers)[self.rows], self.figures["absent_names"].iloc[-1]
        if (decided := decided_again(self.dataset, self.rows, self.state, self.pinned.certain, now, absent)) is None:
            return {}
        rows, label, confidence, chances = (part[~(self.answered | self.withdrawn)[decided.rows]] for part in decided)
        self.label[rows], self.confidence[rows] = label, confidence
        return dict(zip(rows.tolist(), chances, strict=True))

    @cached_property
    def is_unnamed(self) -> np.ndarray:
        return (self.label == len(self.dataset.classes) - 1) & self.dataset.allows_none

    def but(self, answers: Placed, lesson: Lesson | None) -> "RunLabels":
        return RunLabels(self.run, self.version, self.pinned, self.state, self.figures, answers, lesson)

    def _spread(self, values: np.ndarray, elsewhere: float) -> np.ndarray:
        spread = np.full(len(self.dataset), elsewhere)
        spread[self.rows] = values
        return spread

    def _by_votes_alone(self, row: int) -> tuple[int, float]:
        """Never surer than even, since a person thought it worth an answer and then thought again."""
        candidates = np.flatnonzero(self.dataset.candidates[row]).tolist()
        votes = self.dataset.votes_of(row) or dict.fromkeys(candidates, 1.0)
        favoured = (self.state["runner_up"][self.position[row]], self.predicted[row])
        label = max(candidates, key=lambda k: (votes.get(k, 0), *(k == each for each in favoured)))
        return label, min(0.5, votes.get(label, 0) / sum(votes.values()))

    def verdicts(self, rows: Iterable[int], label: str | None) -> list[Verdict]:
        return [Verdict(int(self.answers.items[row]), self.dataset.names[row], label) for row in rows]

    @cached_property
    def status(self) -> np.ndarray:
        """Positions in STATUSES."""
        dataset, state = self.dataset, self.dataset.images["state"]
        applies = {
            "excluded": np.where(self.answered, self.label < 0, state == "excluded"),
            "unnamed": self.is_unnamed,
            "reviewed": self.answered,
            "missing": (state != "ok").to_numpy(),
            "unreadable": self.position < 0,
            "overruled": ~dataset.candidates[np.arange(len(dataset)), self.predicted] & ~self.withdrawn,
            "uncertain": (self.confidence < self.run.recipe.resolved_at) | self.withdrawn,
            "given": dataset.set_sizes == 1,
        }
        return np.select([applies[name] for name in STATUSES[:-1]], list(range(len(applies))), len(applies))

    def has_status(self, *names: str) -> np.ndarray:
        return np.isin(self.status, [STATUSES.index(name) for name in names])

    def status_counts(self) -> dict[str, int]:
        counts = np.bincount(self.status, minlength=len(STATUSES))
        possible = [name for name in STATUS_MEANINGS if name != "unnamed" or self.dataset.allows_none]
        return {name: int(counts[STATUSES.index(name)]) for name in possible}

    @cached_property
    def runner_up(self) -> np.ndarray:
        second = np.where(self.label == self.predicted, self._spread(self.state["runner_up"], -1), self.predicted)
        return np.where(self.label < 0, -1, second)

    @cached_property
    def differs_from_majority(self) -> np.ndarray:
        majority = self.dataset.majority
        return (self.label >= 0) & (majority >= 0) & (self.label != majority)

    @cached_property
    def changed_its_mind(self) -> np.ndarray:
        """The label differs from one that the run held earlier, once the first tenth of the epochs had passed."""
        changed = np.zeros(len(self.rows), bool)
        for epoch in np.unique(
            np.linspace(min(self.epoch, 1 + self.run.recipe.epochs // 10), self.epoch, 30, dtype=int)
        ):
            changed |= self.run.files.epoch(epoch, "label") != self.state["label"]
        return self._spread(changed, False)

    @cached_property
    def unaided(self) -> tuple[np.ndarray, np.ndarray]:
        """Each image's label and doubt before the run knew its answer. The label is -1 if it knew from the start."""
        taught, lesson = self.pinned.certain != UNANSWERED, self.lesson
        label = np.where(taught, lesson.unaided_label if lesson else -1, self.state["label"])
        doubt = np.where(taught, lesson.unaided_doubt if lesson else 0, 1 - self.state["confidence"])
        return self._spread(label, -1), self._spread(doubt, np.nan)

    @cached_property
    def wrong(self) -> Wrong:
        """What the run said of images before they were answered shows how far its confidence can be trusted."""
        said, doubted = self.unaided
        checked = self.answered & (self.label >= 0) & (said >= 0)
        doubt = 1 - self.confidence[~self.answered & (self.label >= 0)]
        wrong = estimate_wrong(doubt, doubted[checked], (self.label != said)[checked])
        if self.run.recipe.annotator_accuracy is not None:
            return wrong
        given = np.bincount(self.dataset.votes["row"], self.dataset.votes["count"].fillna(1), len(self.dataset))
        lone = (given > 0) & (given < 1.5) & ~self.answered
        return allow_for_lone_votes(
            wrong, int(lone.sum()), given[~lone].sum(), self.figures["agreement"].iloc[-1], len(doubt)
        )

    @property
    def is_in_sample(self) -> bool:
        return not self.run.recipe.folds

    def accuracy(self) -> float | None:
        truth = self.version.truth
        return None if truth is None else accuracy(self.label[self.rows], truth[self.rows])

    def describe_early(self) -> str:
        """Empty once the run has an epoch."""
        if self.epoch:
            return ""
        given, seen = "votes" if self.dataset.has_votes else "candidates", self.figures["pictures"].iloc[0]
        others = f"and {seen:,} of {len(self.rows):,} pictures" if seen else "alone"
        return f"These early labels rest on the {given} {others}."

    def warnings(self) -> list[str]:
        return [*self._warnings]

    @cached_property
    def _warnings(self) -> list[str]:
        candidates = self.dataset.candidates[self.rows]
        warnings = run_warnings(self.figures, self.state["label"], candidates, self.dataset.classes, self.run.recipe)
        warnings += shrinking_warnings(self.dataset, np.where(self.answered, -1, self.label))
        if self.figures.iloc[-1].get("given_echo"):
            warnings.append(
                "Your predictions were left out: they follow the majority more closely than the truth could, as those "
                "of a model trained on these labels do. Give held-out predictions, from cross-validation."
            )
        if self.withdrawn.any():
            warnings.append(
                f"This run trained with {counted(int(self.withdrawn.sum()), 'answer')} since taken back "
                f"({examples(self.dataset.names[self.withdrawn], 3)}). Those images are uncertain again, and labelled "
                "by their votes alone until you answer or train again."
            )
        return warnings + self.answers.notes

    def annotators(self) -> pd.DataFrame:
        return annotator_table(self.dataset, self.label)

    def targets(self, row: int) -> dict[int, float]:
        """The stored targets of one image, by class."""
        if self.position[row] < 0:
            return {}
        if row in self._beside_answers:
            return dict(enumerate(self._beside_answers[row].tolist()))
        state = self.state[self.position[row]]
        return dict(zip(state["classes"].tolist(), state["target"].tolist(), strict=True))

    def history(self, row: int) -> np.ndarray:
        """One image's record at each epoch of the run."""
        return np.array(
            [self.run.files.epoch(epoch, self.position[row]) for epoch in range(1, self.run.epochs_done + 1)]
        )

    def table(self, rows: np.ndarray | None = None, probabilities: bool = False) -> pd.DataFrame:
        """The export, whole or for some rows in ascending order."""
        chosen = slice(None) if rows is None else rows
        names = np.array([*self.classes, ""], dtype=object)
        if self.dataset.allows_none:
            names[len(self.dataset.classes) - 1] = ""
        listing = self.dataset.listing(rows)
        table = pd.DataFrame(
            {
                "image": listing["image"],
                "label": names[self.label[chosen]],
                "status": np.array(STATUSES, dtype=object)[self.status[chosen]],
                "confidence": self.confidence[chosen].round(6),
                "runner_up": names[self.runner_up[chosen]],
                "margin": self.margin[chosen].round(6),
                "weight": self.weight[chosen].round(6),
                "candidates": listing["candidates"],
                "votes": listing["votes"],
                "majority_label": names[self.dataset.majority[chosen]],
            }
        )
        table = table.assign(**listing.filter(["region", *BOX]))
        task = self.dataset.images["task"]
        if (task != "").any():
            table["task_id"] = task.to_numpy()[chosen]
        if self.has_status("missing", "unreadable").any() and not self.run.is_migrated:
            table["vote_guess"] = names[vote_guesses(self)[chosen]]
        if not probabilities:
            return table
        return with_probabilities(table, soft_labels(self, np.arange(len(self.dataset))[chosen]), self.classes)
