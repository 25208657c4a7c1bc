"""Following background work. A small fragment polls, and the page is drawn again only when there is news."""

import os
import time
from collections.abc import Callable

import streamlit as st

from d2cnn_core.errors import GoneError
from d2cnn_core.jobs.background import Job
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.jobs.runs.launching import job_of
from d2cnn_core.progress import describe_progress
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.runs import Run

_POLL_SECONDS = 1.0
# While the browser draws, training's threads wait for the one that lost its core. So with few cores, it draws less.
_TRAINING_POLL_SECONDS, _REDRAW_SECONDS = (2.0, 5.0) if (os.cpu_count() or 1) <= 4 else (1.0, 2.0)


def progress_bar(job: Job) -> None:
    _, done, total = job.pace.latest
    st.progress(
        min(1.0, done / total) if total else 0.0,
        describe_progress(job.pace) if job.started else "Waiting for the job ahead…",
    )


def follow(job: Job, news: Callable[[], object] = lambda: None) -> None:
    """Show a job's progress. Redraw the page when it ends, or when `news` returns something else."""
    seen, drawn = news(), time.monotonic()

    @st.fragment(run_every=_POLL_SECONDS)
    def poll() -> None:
        if not job.is_active or (time.monotonic() - drawn > _REDRAW_SECONDS and news() != seen):
            st.rerun()
        progress_bar(job)

    poll()


def follow_run(workspace: Workspace, run: Run) -> None:
    """The same for a run, which may be driven by another process."""
    drawn = time.monotonic()

    @st.fragment(run_every=_TRAINING_POLL_SECONDS if run.epochs_done else _POLL_SECONDS)
    def poll() -> None:
        job = job_of(workspace, run)
        ours = job is not None and job.is_active
        now = as_it_is_now(workspace, run)
        is_due = not run.epochs_done or time.monotonic() - drawn > _REDRAW_SECONDS
        if (not ours and now.state != "running") or (is_due and now.epochs_done != run.epochs_done):
            st.rerun()
        if job and ours:
            progress_bar(job)
        else:
            st.progress(
                now.epochs_done / run.recipe.epochs,
                f"Training in another window or command: epoch {now.epochs_done} of {run.recipe.epochs}",
            )

    poll()


def as_it_is_now(workspace: Workspace, run: Run) -> Run:
    """For a fragment. If the run was deleted, the whole page is drawn again, and says so."""
    try:
        return workspace.runs.get(run.id)
    except GoneError:
        st.rerun()


def keep_current(workspace: Workspace, results: RunLabels) -> None:
    """Draw the page again when an answer or an epoch arrives from elsewhere."""

    @st.fragment(run_every=_TRAINING_POLL_SECONDS)
    def poll() -> None:
        run = as_it_is_now(workspace, results.run)
        now = (run.epochs_done, run.state, workspace.answers.last_action(run.project_id))
        if now != (results.run.epochs_done, results.run.state, results.answers.last_action):
            st.rerun()

    poll()
