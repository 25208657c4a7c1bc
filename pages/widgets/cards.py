"""Images as cards, with a bar for each candidate, and the gallery that shows them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from d2cnn_core.data.dataset import Dataset
from d2cnn_core.jobs.results.labels import STATUSES, RunLabels
from d2cnn_core.jobs.results.pictures import thumbnail_addresses
from d2cnn_core.wording import counted
from d2cnn_core.workspace import Workspace
from pages.widgets.colours import class_colour
from pages.widgets.text import asset

Card = dict[str, Any]


def component(name: str, *parts: str) -> Callable[..., Any]:
    """`parts` name the further scripts and styles that it shares with others."""
    css, js = ("".join(asset(f"{part}.{kind}") for part in ("cards", *parts, name)) for kind in ("css", "js"))
    return st.components.v2.component(name, css=css, js=js)


def class_bar(
    classes: Sequence[str],
    k: int,
    value: float | None,
    votes: float | None,
    chosen: bool = False,
    outside: bool = False,
) -> dict[str, Any]:
    return {
        "name": classes[k],
        "colour": class_colour(k),
        "value": value,
        "votes": f"{votes:.3g}×" if votes else "",
        "chosen": chosen,
        "outside": outside,
    }


def plain_card(dataset: Dataset, row: int, picture: str, most: int = 4) -> Card:
    """An image with its candidates, and nothing that a run thinks of it."""
    votes = dataset.votes_of(row)
    candidates = sorted(np.flatnonzero(dataset.candidates[row]).tolist(), key=lambda k: -votes.get(k, 0))
    bars = [class_bar(dataset.classes, k, None, votes.get(k)) for k in sorted(candidates[:most])]
    note = f"{most} of {len(candidates)} candidates" if len(candidates) > most else ""
    return {"name": dataset.names[row], "picture": picture, "status": "", "note": note, "bars": bars}


def result_card(results: RunLabels, row: int, picture: str, most: int = 4, best_first: bool = False) -> Card:
    """Bars keep the order of the classes, so that they stay in place from epoch to epoch."""
    dataset, label = results.dataset, int(results.label[row])
    targets, votes = results.targets(row), dataset.votes_of(row)
    candidates = set(np.flatnonzero(dataset.candidates[row]).tolist())
    worth_showing = candidates | {k for k, value in targets.items() if value >= 0.2} | ({label} - {-1})
    if STATUSES[results.status[row]] == "uncertain" and results.runner_up[row] >= 0:
        worth_showing.add(int(results.runner_up[row]))
    shown = sorted(worth_showing, key=lambda k: (k != label, -targets.get(k, 0), k))[:most]
    bars = [
        class_bar(
            results.classes,
            k,
            round(targets.get(k, 0), 3) if targets else None,
            votes.get(k),
            k == label,
            k not in candidates,
        )
        for k in (shown if best_first else sorted(shown))
    ]
    return {
        "name": dataset.names[row],
        "picture": picture,
        "status": STATUSES[results.status[row]],
        "note": "",
        "bars": bars,
    }


def result_cards(
    workspace: Workspace, results: RunLabels, rows: np.ndarray, notes: Sequence[str] = (), most: int = 4
) -> list[Card]:
    pictures = thumbnail_addresses(workspace, results.version, rows)
    cards = [result_card(results, row, picture, most) for row, picture in zip(rows, pictures, strict=True)]
    for card, note in zip(cards, notes, strict=False):
        card["note"] = note
    return cards


def note_opened(key: str) -> None:
    """Record the name of the image that was clicked in a component, for `detail.show_opened`."""
    if name := st.session_state[key].get("opened"):
        st.session_state["opened_image"] = name


def gallery(cards: Sequence[Card], key: str, one_row: bool = False, clickable: bool = True) -> None:
    data = {"cards": cards, "row": one_row, "clickable": clickable}
    component("gallery")(key=key, data=data, on_opened_change=partial(note_opened, key))


def page_of(rows: np.ndarray, key: str, size: int = 24, noun: str = "image") -> slice:
    """A count and a pager. `key` should change with the filters, so that a new filter starts at the first page."""
    pages = max(1, -(-len(rows) // size))
    if st.session_state.get(key, 1) > pages:
        st.session_state[key] = pages
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        st.caption(
            counted(len(rows), noun) + (". Click one to look closer or correct it." if len(rows) else " match."),
            width="content",
            help="Bold is the label, and a bar is the target. 2× means two votes. A dashed class is not a candidate.",
        )
        page = st.pagination(pages, key=key, max_visible_pages=5) if pages > 1 else 1
    return slice((page - 1) * size, page * size)
