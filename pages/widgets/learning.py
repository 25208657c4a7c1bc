"""What a page says of a run's learning from answers."""

import streamlit as st

from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.jobs.results.loading import load_labels
from d2cnn_core.jobs.runs.learning import catch_up, learning_news
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.runs import Run
from pages.widgets.live import as_it_is_now, follow
from pages.widgets.text import notice


def reread(workspace: Workspace, run: Run) -> tuple[str, RunLabels]:
    """The labels as they are now, after the text by which to tell that they have changed since."""
    run = as_it_is_now(workspace, run)
    return learning_news(workspace, run), load_labels(workspace, run, early=True)


def show_learning(workspace: Workspace, run: Run, progress: bool = True) -> None:
    """Its progress, after which the page is drawn again, or why it failed."""
    with st.container():
        if (job := catch_up(workspace, run)) and job.is_active and progress:
            follow(job)
        for problem in (job.result or [job.error] * bool(job.error)) if job else ():
            notice(problem, "warning")
