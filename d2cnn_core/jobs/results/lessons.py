"""The record of what answers have taught a run: the labels that moved, and the errors left after each fit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from d2cnn_core.jobs.answers.placing import UNANSWERED
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.wording import counted
from d2cnn_core.workspace.run_files import Lesson

_RECENT = 10


class Moved(NamedTuple):
    answers: int
    earlier: dict[int, int]
    """By row, the label that each had before those answers."""

    def describe(self) -> str:
        which = "The last answer" if self.answers == 1 else f"The last {self.answers:,} answers"
        return f"{which} changed {counted(len(self.earlier), 'other label') if self.earlier else 'no other label'}."


def _answers(certain: np.ndarray) -> int:
    return int((certain != UNANSWERED).sum())


def _recent_since(history: np.ndarray) -> int:
    """The number of answers at the last fit that is far enough back, or else at the first."""
    counts = history[:, 0]
    return int(counts[counts <= counts[-1] - _RECENT].max(initial=counts[0]))


def _first_row(results: RunLabels) -> list[float]:
    known = np.isin(np.arange(len(results.dataset)), results.rows[results.pinned.certain != UNANSWERED])
    answers = replace(results.answers, label=np.where(known, results.answers.label, UNANSWERED))
    return [_answers(results.pinned.certain), *results.but(answers, None).wrong[:3]]


def next_lesson(results: RunLabels, certain: np.ndarray, state: np.ndarray) -> Lesson:
    """After a fit with these answers gave this state."""
    count, before = _answers(certain), results.lesson
    history, changes = (before.history, before.changes) if before else (np.array([_first_row(results)]), ())
    said, doubt = (values[results.rows] for values in results.unaided)
    lesson = Lesson(
        *(certain, state, said.astype(np.int16), doubt.astype(np.float32)),
        *(np.array(results.epoch), history, np.empty(0)),
    )
    history = np.array([*history[history[:, 0] < count], [count, *results.but(results.answers, lesson).wrong[:3]]])
    moved = np.flatnonzero((state["label"] != results.state["label"]) & (certain == UNANSWERED))
    log = np.array(
        [*changes, *np.column_stack([np.full(len(moved), count), moved, results.state["label"][moved]])], int
    )
    log = log.reshape(-1, 3)
    return lesson._replace(history=history, changes=log[log[:, 0] > _recent_since(history)])


def recently_moved(results: RunLabels) -> Moved | None:
    """The labels that the last ten or so answers changed, besides their own. None if no answer has taught the run."""
    if (lesson := results.lesson) is None or len(lesson.history) < 2:
        return None
    first = {int(results.rows[position]): label for _, position, label in lesson.changes[::-1].tolist()}
    earlier = {row: label for row, label in first.items() if label != results.label[row] and not results.answered[row]}
    return Moved(_answers(lesson.certain) - _recent_since(lesson.history), earlier)
