"""Filtering and sorting Explore's gallery."""

from collections.abc import Callable
from typing import Any

import numpy as np
import streamlit as st

from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.jobs.results.lessons import recently_moved
from d2cnn_core.jobs.results.similarity import SimilarImages
from d2cnn_core.workspace import Workspace
from pages.panels.selection import clear_selection, current_selection
from pages.widgets.bins import BINS
from pages.widgets.text import caption, notice

_KEPT: dict[str, Any] = {"bind": "query-params", "persist_state": "page"}
_ONLY: dict[str, Callable[[Workspace, RunLabels], np.ndarray]] = {
    "Changed its mind": lambda _, results: results.changed_its_mind,
    "Differs from majority": lambda _, results: results.differs_from_majority,
    "Moved by the last answers": lambda _, results: np.isin(
        np.arange(len(results.dataset)), list(moved.earlier) if (moved := recently_moved(results)) else []
    ),
    "Near-duplicate with another label": lambda workspace, results: SimilarImages(
        workspace.cache, results
    ).conflicting_duplicates(),
}
_ORDERS: dict[str, Callable[[RunLabels], np.ndarray]] = {
    "Least confident first": lambda results: results.confidence,
    "Most confident first": lambda results: -results.confidence,
    "Smallest margin first": lambda results: results.margin,
    "Largest margin first": lambda results: -results.margin,
    "By class": lambda results: results.label,
    "By status": lambda results: results.status,
    "By file name": lambda results: results.dataset.names.argsort().argsort(),
}


def filtered_rows(workspace: Workspace, results: RunLabels) -> tuple[np.ndarray, str]:
    """The rows to show in order, and a text that changes whenever a filter does."""
    dataset = results.dataset
    by_class, by_status, by_order, more = st.columns([3, 3, 4, 3], vertical_alignment="bottom")
    label = by_class.selectbox("Label", results.classes, None, placeholder="Any", key="label", **_KEPT)
    status = by_status.selectbox("Status", results.status_counts(), None, placeholder="Any", key="status", **_KEPT)
    order = by_order.selectbox("Order", _ORDERS, key="order", **_KEPT)
    with more.popover("More", icon=":material/filter_list:", width="stretch"):
        name = st.text_input("File name contains", key="name", **_KEPT)
        pair = st.multiselect(
            "Has these candidates",
            dataset.classes,
            max_selections=2,
            placeholder="One class, or a pair",
            key="pair",
            **_KEPT,
        )
        ranges = {
            "confidence": st.slider("Confidence", 0.0, 1.0, (0.0, 1.0), key="confidence", **_KEPT),
            "margin": st.slider("Margin", -1.0, 1.0, (-1.0, 1.0), key="margin", **_KEPT),
        }
        only = [
            title
            for title in list(_ONLY)[: 3 + SimilarImages(workspace.cache, results).is_available]
            if st.checkbox(title, key=title.split()[0].lower(), **_KEPT)
        ]

    keep = np.ones(len(dataset), bool)
    if label is not None:
        keep &= results.label == results.classes.index(label)
    if status:
        keep &= results.has_status(status)
    if name:
        keep &= dataset.names.str.contains(name, case=False, regex=False)
    for candidate in pair:
        keep &= dataset.candidates[:, dataset.classes.index(candidate)]
    for quantity, (low, high) in ranges.items():
        if (low, high) != (BINS[quantity][0], 1):
            values = getattr(results, quantity).round(6)
            keep &= (values >= low) & (values <= high)
    for title in only:
        keep &= _ONLY[title](workspace, results)
    if only:
        caption(f"Only: {'; '.join(only).lower()}. Change this under More.")
    if selection := current_selection(results):
        keep &= (selected := selection.images(results))
        with st.container(horizontal=True, vertical_alignment="center"):
            notice(f"Selected {selection.description}: {selected.sum():,}")
            st.button("Clear", icon=":material/close:", on_click=clear_selection)
    rows = np.flatnonzero(keep)
    signature = repr((label, status, order, name, pair, ranges, only, selection and id(selection)))
    return rows[np.argsort(_ORDERS[order](results)[rows], kind="stable")], signature
