"""A project's runs, to rename and delete."""

from functools import partial

import streamlit as st

from d2cnn_core.jobs.runs.launching import delete_run
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.runs import Run
from pages.widgets.address import use
from pages.widgets.managing import Managed, manage_buttons, manage_dialog
from pages.widgets.text import titled


def run_list(workspace: Workspace, shown: Run) -> None:
    def delete(run: Run) -> None:
        delete_run(workspace, run)
        if run.id == shown.id:
            use(workspace, run.project_id)

    subjects = []
    for run in workspace.runs.all(shown.project_id):
        loss = "Its epochs and network go for good. The project's answers stay."
        subjects.append(
            Managed("run", run.id, run.name, partial(workspace.runs.rename, run), partial(delete, run), loss)
        )
        recipe = run.recipe
        with st.container(border=True, horizontal=True, vertical_alignment="center", key=f"run {run.id}"):
            titled(
                run.name + " (in use)" * (run.id == shown.id),
                f"{run.state.capitalize()} at epoch {run.epochs_done} of {recipe.epochs} · {recipe.method} on "
                f"{recipe.backbone} · α {recipe.alpha:g}, γ {recipe.gamma:g}, T_max {recipe.t_max:g} "
                f"· {run.created[:10]}",
            )
            manage_buttons(subjects[-1])
    manage_dialog(subjects)
