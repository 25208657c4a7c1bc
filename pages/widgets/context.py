"""The dataset and the run that a tab is looking at. A fresh tab gets the newest, so a reload loses nothing."""

import streamlit as st

from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.jobs.runs.launching import job_of, warm_up
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.datasets import Version
from d2cnn_core.workspace.runs import Run
from pages.widgets.live import follow_run
from pages.widgets.text import caption


def current_version(workspace: Workspace) -> Version | None:
    versions = workspace.datasets.latest()
    return next(
        (v for v in versions if v.dataset_id == st.session_state.get("dataset_id")), versions[0] if versions else None
    )


def use_version(version: Version) -> None:
    """ImageTraits at a dataset, with no run until one is started or chosen."""
    st.session_state.update(dataset_id=version.dataset_id, run_id=None)


def use_run(run: Run) -> None:
    st.session_state.update(dataset_id=run.dataset_id, run_id=run.id)


def listed_runs(workspace: Workspace, version: Version) -> list[Run]:
    return [run for run in workspace.runs.all(version.dataset_id) if run.listed]


def is_live(workspace: Workspace, run: Run) -> bool:
    job = job_of(workspace, run)
    return run.state == "running" or bool(job and job.is_active)


def _empty(text: str, page: str, step: str) -> None:
    with st.container(border=True, horizontal_alignment="center", gap="small"):
        st.space("medium")
        st.markdown(text, text_alignment="center")
        if st.button(step, type="primary"):
            st.switch_page(f"pages/{page}.py")
        st.space("medium")
    st.stop()


def header(title: str, lead: str) -> tuple[Workspace, Version, Run | None]:
    """The top of a page that needs data: its title, and the choice of run."""
    workspace = Workspace()
    version = current_version(workspace)
    runs = {run.id: run for run in listed_runs(workspace, version)} if version else {}
    left, right = st.columns([3, 1], vertical_alignment="center")
    with left, st.container(gap=None):
        st.header(title, anchor=False)
        caption(f"{lead} {version.name}: {version.summary}." if version else lead)
    if version is None:
        _empty("There is no data yet. Try the demo, or bring your own images and labels.", "home", "Get started")
    assert version
    warm_up(workspace)
    if not runs:
        return workspace, version, None
    run = runs.get(st.session_state.get("run_id") or 0) or next(iter(runs.values()))
    st.session_state.update(run_id=run.id, run_choice=run.name)
    ids = {run.name: run.id for run in runs.values()}
    right.selectbox(
        "Run",
        ids,
        key="run_choice",
        label_visibility="collapsed",
        icon=":material/timeline:",
        help="The run to show",
        on_change=lambda: st.session_state.update(run_id=ids.get(st.session_state["run_choice"])),
    )
    return workspace, version, run


def results_page(title: str, lead: str) -> RunLabels:
    """The top of a page that needs at least one finished epoch."""
    workspace, _, run = header(title, lead)
    if run and not run.epochs_done and is_live(workspace, run):
        follow_run(workspace, run)
        st.stop()
    if run is None or not run.epochs_done:
        _empty("This page fills once a run has finished its first epoch.", "train", "Go to Train")
    assert run
    return RunLabels(workspace, run)


def next_step(page: str, text: str) -> None:
    with st.container(horizontal_alignment="right"):
        st.page_link(f"pages/{page}.py", label=text, icon=":material/arrow_forward:", icon_position="right")
