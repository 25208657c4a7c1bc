"""Choose the settings, start a run, and watch it."""

import streamlit as st

from d2cnn_core.errors import InputError
from d2cnn_core.jobs.results.labels import load_labels
from d2cnn_core.jobs.results.pictures import thumbnail_addresses
from d2cnn_core.jobs.runs.cost import describe_cost
from d2cnn_core.jobs.runs.launching import is_live, job_of, start_new_run, start_run
from d2cnn_core.jobs.runs.planning import ImageTraits, settle, traits_of
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.runs import Run
from d2cnn_core.workspace.versions import Version
from pages.panels.dashboard import dashboard
from pages.widgets.address import next_step, use
from pages.widgets.cards import gallery, plain_card
from pages.widgets.detail import show_opened
from pages.widgets.header import header
from pages.widgets.live import follow_run
from pages.widgets.settings_form import settings_form
from pages.widgets.text import caption, notice

ENDINGS = {
    "finished": "Finished.",
    "paused": "Paused. Resume goes on from the last checkpoint.",
    "stopped": "Stopped. The labels of its last epoch can be reviewed and exported.",
    "interrupted": "Interrupted. Resume goes on from the last checkpoint.",
    "waiting": "Not started.",
}


def cached_traits(workspace: Workspace, version: Version) -> ImageTraits | None:
    key = f"traits {version.id}"
    if key not in st.session_state:
        st.session_state[key] = traits_of(workspace, version)
    return st.session_state[key]


@st.fragment
def new_run(workspace: Workspace, version: Version, busy: bool) -> None:
    top = st.container()
    try:
        traits = cached_traits(workspace, version)
        settings, name = settings_form(version, traits)
        recipe, note = settle(settings, traits, version.dataset)
        if top.button("Start", type="primary", icon=":material/play_arrow:", width="stretch", disabled=busy):
            use(workspace, version.project_id, start_new_run(workspace, version.project_id, settings, name or None))
            st.rerun()
    except InputError as error:
        with top:
            notice(error.message, "error")
        return
    caption(f"{note} {describe_cost(workspace, version, recipe)}")


def controls(workspace: Workspace, run: Run, live: bool) -> None:
    job = job_of(workspace, run)
    status, buttons = st.columns([3, 2], vertical_alignment="center")
    with status:
        if live:
            follow_run(workspace, run)
        elif problem := (job.error if job else "") or run.message:
            notice(problem, "error")
        else:
            caption(f"{ENDINGS[run.state]} {run.note}")
    with buttons, st.container(horizontal=True, horizontal_alignment="right"):
        if job and job.is_active:
            st.button("Pause", icon=":material/pause:", on_click=job.end, args=["paused"])
            st.button("Stop", icon=":material/stop:", on_click=job.end, args=["stopped"])
        elif run.state == "finished":
            next_step("explore", "Explore the result")
        elif not live:
            st.button("Resume", icon=":material/resume:", on_click=start_run, args=[workspace, run])
            if run.state == "failed":
                st.button("Start again", on_click=start_run, args=[workspace, run, True])


def progress_so_far(workspace: Workspace, run: Run) -> None:
    try:
        results = load_labels(workspace, run)
    except InputError as error:
        notice(error.message, "error")
        if run.state != "failed" and not is_live(workspace, run):
            st.button("Start again", on_click=start_run, args=[workspace, run, True])
        return
    dashboard(workspace, results)
    show_opened(workspace, results)


def preview(workspace: Workspace, version: Version, started: bool) -> None:
    dataset = version.dataset
    rows = dataset.usable_rows[(-dataset.set_sizes[dataset.usable_rows].clip(max=2)).argsort(kind="stable")[:12]]
    if not started:
        notice("Press Start, and watch each image settle on one of its candidates. The settings are fine as they are.")
    pictures = thumbnail_addresses(workspace, version, rows)
    gallery(
        [plain_card(dataset, row, picture) for row, picture in zip(rows, pictures, strict=True)],
        "preview",
        clickable=False,
    )


workspace, version, run = header("Train", "Watch the candidates resolve.", about_run=False)
live = run is not None and is_live(workspace, run)
form, view = st.columns([1, 3], gap="medium")
with form:
    new_run(workspace, version, live)
with view:
    if run:
        controls(workspace, run, live)
        if (own := workspace.versions.get(run.version_id)).folder != version.folder:
            notice(f"{run.name} trained on an earlier import, of {own.summary}. Press Start to train on the latest.")
    if run and run.epochs_done:
        progress_so_far(workspace, run)
    else:
        preview(workspace, version, started=run is not None)
