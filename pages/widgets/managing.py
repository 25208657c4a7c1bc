"""Renaming and deleting a run or a project. The dialog names it, and stays with it when the list changes."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import streamlit as st

from d2cnn_core.errors import InputError
from pages.widgets.text import caption, notice

state = st.session_state


class Managed(NamedTuple):
    kind: str
    id: int
    name: str
    rename: Callable[[str], None]
    delete: Callable[[], None]
    loss: str
    """What goes with it."""


def manage_buttons(subject: Managed) -> None:
    for verb, icon in (("Rename", "edit"), ("Delete", "delete")):
        st.button(
            verb,
            icon=f":material/{icon}:",
            type="tertiary",
            key=f"{verb} {subject.kind} {subject.id}",
            on_click=state.update,
            args=[{"managing": (verb, subject.kind, subject.id)}],
        )


def _close() -> None:
    state.pop("managing", None)


def manage_dialog(subjects: Iterable[Managed]) -> None:
    """It closes by itself if its subject has been deleted elsewhere."""
    verb, *asked = state.get("managing", [""])
    if subject := next((each for each in subjects if [each.kind, each.id] == asked), None):
        st.dialog(f"{verb} a {subject.kind}", on_dismiss=_close)(_rename if verb == "Rename" else _delete)(subject)


def _finish(change: Callable[[], None]) -> None:
    try:
        change()
    except InputError as error:
        notice(error.message, "error")
        return
    _close()
    st.rerun()


def _rename(subject: Managed) -> None:
    with st.form(f"rename {subject.kind} {subject.id}", border=False):
        caption(f'Now called "{subject.name}".')
        name = st.text_input("New name", subject.name, key=f"name of {subject.kind} {subject.id}")
        if st.form_submit_button("Save the name", type="primary"):
            _finish(partial(subject.rename, name))


def _delete(subject: Managed) -> None:
    notice(f'Delete "{subject.name}"? {subject.loss}', "warning")
    with st.container(horizontal=True):
        delete = st.button(f"Delete this {subject.kind}", type="primary", key=f"confirm {subject.kind} {subject.id}")
        keep = st.button("Keep it")
    if delete or keep:
        _finish(subject.delete if delete else lambda: None)
