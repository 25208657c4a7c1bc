"""One image at a time, answered from the keyboard: the review queue and the audit."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import streamlit as st

from d2cnn_core.jobs.answers.recording import NONE_OR_SEVERAL, Reviewer
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.jobs.results.pictures import original_address, thumbnail_addresses
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.answers import Kind
from pages.widgets.answering import refusal, reviewer_of
from pages.widgets.cards import Card, component, plain_card, result_card

_AHEAD = 8
_SHARP = 2
_SHARP_SIDE = 1000
_DIGITS = 9


@dataclass
class _Progress:
    acknowledged: int = 0
    skipped: list[tuple[str, int]] = field(default_factory=list)
    """Each image, and how many answers stood before it."""
    brought_back: list[str] = field(default_factory=list)
    message: str = "Press a digit to choose. Each answer is saved at once."

    def last_was_skip(self, reviewer: Reviewer) -> bool:
        return bool(self.skipped) and self.skipped[-1][1] >= len(reviewer.done)

    def to_undo(self, reviewer: Reviewer) -> str:
        if self.last_was_skip(reviewer):
            return f"skipping {self.skipped[-1][0]}"
        return reviewer.done[-1].description if reviewer.done else ""


def _apply(reviewer: Reviewer, results: RunLabels, kind: Kind, progress: _Progress, press: dict[str, Any]) -> str:
    """Do what a key press asks, and say what happened."""
    image = press.get("image", "")
    if press["action"] == "skip":
        progress.skipped.append((image, len(reviewer.done)))
        return f"Skipped {image}."
    if press["action"] == "undo":
        if not (undone := progress.to_undo(reviewer)):
            return "You have done nothing in this tab to undo."
        if progress.last_was_skip(reviewer):
            progress.brought_back = [progress.skipped.pop()[0]]
        else:
            progress.brought_back = [verdict.image for verdict in reviewer.undo().verdicts]
        return f"Undone: {undone}."
    if press["action"] == "redo":
        if not reviewer.undone:
            return "There is nothing to redo."
        redone = reviewer.undone[-1].description
        return refusal(reviewer.redo()) or f"Saved again: {redone}."
    # The queue shows only images without an answer, so any that is there now, unless set aside, is news.
    verdicts = results.verdicts([row := results.dataset.names.get_loc(image)], press["label"])
    recorded = reviewer.answer(results.version, verdicts, kind, int(results.answers.set_aside[row]))
    return refusal(recorded) or f"Saved {image}: {press['label'] or NONE_OR_SEVERAL}."


def review_queue(workspace: Workspace, results: RunLabels, rows: np.ndarray, kind: Kind) -> None:
    """`rows` are the images still to answer, in order. An audit hides what the run thinks, and cannot be skipped."""
    key = f"{kind} {results.run.id}"
    progress: _Progress = st.session_state.setdefault(f"{key} progress", _Progress())

    reviewer = reviewer_of(workspace, results.run.project_id)

    def save() -> None:
        for answer in st.session_state[key].get("answers") or ():
            if answer["number"] > progress.acknowledged:
                progress.message = _apply(reviewer, results, kind, progress, answer)
                progress.acknowledged = answer["number"]

    names = results.dataset.names
    rows = rows[~np.isin(rows, names.get_indexer([image for image, _ in progress.skipped]))]
    first = np.isin(rows, names.get_indexer(progress.brought_back))
    data = {
        "cards": _cards(
            workspace, results, np.concatenate([rows[first], rows[~first]])[:_AHEAD], blind=kind == "audit"
        ),
        "classes": results.classes,
        "can_skip": kind == "review",
        "undo": progress.to_undo(reviewer),
        "redo": reviewer.undone[-1].description if reviewer.undone else "",
        "acknowledged": progress.acknowledged,
        "message": progress.message,
    }
    component("review")(key=key, data=data, on_answers_change=save)


def _cards(workspace: Workspace, results: RunLabels, rows: np.ndarray, blind: bool) -> list[Card]:
    version = results.version
    pictures = [original_address(workspace, version, row, _SHARP_SIDE) for row in rows[:_SHARP]]
    pictures += thumbnail_addresses(workspace, version, rows[_SHARP:])
    return [
        plain_card(results.dataset, row, picture, _DIGITS)
        if blind
        else result_card(results, row, picture, _DIGITS, best_first=True)
        for row, picture in zip(rows, pictures, strict=True)
    ]
