"""Listing, choosing and deleting projects."""

import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack, suppress

import pandas as pd

from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.projects import Project
from d2cnn_core.workspace.runs import Run

_COLUMNS = ["project", "images", "labels", "imports", "answers", "runs", "run_in_use"]


def listed_runs(workspace: Workspace, project_id: int) -> list[Run]:
    """The newest first, without the trials of a search."""
    return [run for run in workspace.runs.all(project_id) if run.listed]


def run_in_use(project: Project, runs: Sequence[Run]) -> Run | None:
    return next((run for run in runs if run.id == project.run_in_use), runs[0] if runs else None)


def project_table(workspace: Workspace) -> pd.DataFrame:
    rows = []
    for project in workspace.projects.all():
        versions, runs = workspace.versions.all(project.id), listed_runs(workspace, project.id)
        in_use = run_in_use(project, runs)
        counts = (len(versions), len(workspace.answers.current(project.id)), len(runs))
        rows.append((project.name, str(versions[0].root), versions[0].summary, *counts, in_use.name if in_use else ""))
    return pd.DataFrame(rows, columns=_COLUMNS)


def open_project(workspace: Workspace, project_id: int, run: Run | None) -> None:
    """Remember it for the next start, with this run in use. A workspace that is read-only can still be looked at."""
    with suppress(sqlite3.OperationalError):
        if run and not run.listed:
            workspace.runs.adopt(run)
        workspace.projects.open(project_id, run.id if run else None)


def delete_project(workspace: Workspace, project: Project) -> None:
    """With its runs and answers. The images and label files stay."""
    runs, versions = workspace.runs.all(project.id), workspace.versions.all(project.id)
    exports = workspace.exports.all(project.id)
    with ExitStack() as claims:
        for run in runs:
            claims.enter_context(workspace.runs.claim(run))
        workspace.projects.delete(project)
    folders = {version.folder for version in versions} - {version.folder for version in workspace.versions.all()}
    for folder in (*folders, *(run.files.folder for run in runs)):
        shutil.rmtree(folder, ignore_errors=True)
    for path in {export.path for export in exports} - {export.path for export in workspace.exports.all()}:
        path.unlink(missing_ok=True)
