"""One image at a time, answered from the keyboard: the review queue and the audit."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import streamlit as st

from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.jobs.results.pictures import original_address, thumbnail_addresses
from d2cnn_core.workspace.decisions import Kind
from pages.widgets.cards import Card, component, plain_card, result_card

_AHEAD = 8
_SHARP = 2
_SHARP_SIDE = 1000
_DIGITS = 9


@dataclass
class _Progress:
    acknowledged: int = 0
    skipped: list[str] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    brought_back: list[str] = field(default_factory=list)
    message: str = "Press a digit to choose. Each answer is saved at once."


def _apply(results: RunLabels, kind: Kind, progress: _Progress, answer: dict[str, Any]) -> None:
    decisions, dataset_id, image = (results.workspace.decisions, results.run.dataset_id, answer.get("image", ""))
    if answer["action"] == "undo":
        undoing_skip = bool(progress.actions) and progress.actions.pop() == "skip"
        progress.brought_back = [progress.skipped.pop()] if undoing_skip else decisions.undo(dataset_id, kind)
        progress.message = "Undone." if progress.brought_back else "There is nothing to undo."
        return
    if answer["action"] == "skip":
        progress.skipped.append(image)
        progress.message = f"Skipped {image}."
    else:
        decisions.add(dataset_id, {image: answer["label"]}, kind)
        progress.message = f"Saved {image}: {answer['label'] or 'none or several'}."
    progress.actions.append(answer["action"])


def review_queue(results: RunLabels, rows: np.ndarray, kind: Kind) -> None:
    """`rows` are the images still to answer, in order. An audit hides what the run thinks, and cannot be skipped."""
    key = f"{kind} {results.run.id}"
    progress: _Progress = st.session_state.setdefault(f"{key} progress", _Progress())

    def save() -> None:
        for answer in st.session_state[key].get("answers") or ():
            if answer["number"] > progress.acknowledged:
                _apply(results, kind, progress, answer)
                progress.acknowledged = answer["number"]

    names = results.dataset.names
    rows = rows[~np.isin(rows, names.get_indexer(progress.skipped))]
    first = np.isin(rows, names.get_indexer(progress.brought_back))
    data = {
        "cards": _cards(results, np.concatenate([rows[first], rows[~first]])[:_AHEAD], blind=kind == "audit"),
        "classes": results.classes,
        "can_skip": kind == "review",
        "acknowledged": progress.acknowledged,
        "message": progress.message,
    }
    component("review")(key=key, data=data, on_answers_change=save)


def _cards(results: RunLabels, rows: np.ndarray, blind: bool) -> list[Card]:
    workspace, version = results.workspace, results.version
    pictures = [original_address(workspace, version, row, _SHARP_SIDE) for row in rows[:_SHARP]]
    pictures += thumbnail_addresses(workspace, version, rows[_SHARP:])
    return [
        plain_card(results.dataset, row, picture, _DIGITS)
        if blind
        else result_card(results, row, picture, _DIGITS, best_first=True)
        for row, picture in zip(rows, pictures, strict=True)
    ]
