"""A run's work, put in the background."""

from d2cnn_core.errors import InputError
from d2cnn_core.jobs.background import Job, find, submit
from d2cnn_core.jobs.runs.planning import create_run
from d2cnn_core.progress import OnProgress
from d2cnn_core.settings import Settings
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.runs import Run


def job_of(workspace: Workspace, run: Run) -> Job | None:
    return find(workspace, f"run {run.files.folder.name}")


def start_run(workspace: Workspace, run: Run, restart: bool = False) -> None:
    def work(report: OnProgress) -> None:
        from d2cnn_core.jobs.runs.train import train

        train(workspace, run, report, restart=restart)

    submit(workspace, f"run {run.files.folder.name}", work)


def rebuild_inputs(workspace: Workspace, run: Run) -> None:
    def work(report: OnProgress) -> None:
        from d2cnn_core.jobs.runs.preparation import prepare

        prepare(workspace, run, report)

    submit(workspace, f"inputs {run.id}", work)


def warm_up(workspace: Workspace) -> None:
    """Load torch while the user is still reading, so that Start answers at once."""

    def work(report: OnProgress) -> None:
        import torch._dynamo  # noqa: F401  (the first optimiser would import it, which takes seconds)

        from d2cnn_core.jobs.runs import train  # noqa: F401

    if find(workspace, "warm-up") is None:
        submit(workspace, "warm-up", work)


def is_live(workspace: Workspace, run: Run) -> bool:
    job = job_of(workspace, run)
    return run.state == "running" or bool(job and job.is_active)


def start_new_run(workspace: Workspace, project_id: int, settings: Settings, name: str | None = None) -> Run:
    """On the project's latest labels."""
    run = create_run(workspace, workspace.versions.latest(project_id), settings, name)
    start_run(workspace, run)
    return run


def delete_run(workspace: Workspace, run: Run) -> None:
    if is_live(workspace, run):
        raise InputError(f'The run "{run.name}" is training. Stop it first.')
    workspace.runs.delete(run)
