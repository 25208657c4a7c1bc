"""A run's work, put in the background."""

from d2cnn_core.jobs.background import Job, find, submit
from d2cnn_core.jobs.projects.location import open_images
from d2cnn_core.progress import OnProgress
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.datasets import Version
from d2cnn_core.workspace.runs import Run


def job_of(workspace: Workspace, run: Run) -> Job | None:
    return find(workspace, f"run {run.id}")


def start_run(workspace: Workspace, run: Run, restart: bool = False) -> None:
    def work(report: OnProgress) -> None:
        from d2cnn_core.jobs.runs.train import train

        train(workspace, run, report, restart=restart)

    submit(workspace, f"run {run.id}", work)


def rebuild_inputs(workspace: Workspace, run: Run) -> None:
    def work(report: OnProgress) -> None:
        from d2cnn_core.jobs.runs.train import prepare

        prepare(workspace, run, report)

    submit(workspace, f"inputs {run.id}", work)


def decode_ahead(workspace: Workspace, version: Version) -> None:
    """For a dataset that was stored without a report, so that Start finds its images in the cache."""

    def work(report: OnProgress) -> None:
        for _ in workspace.cache.thumbnails.scan(
            open_images(version), version.dataset.paths(version.dataset.usable_rows)
        ):
            pass

    submit(workspace, f"decode {version.id}", work)


def warm_up(workspace: Workspace) -> None:
    """Load torch while the user is still reading, so that Start answers at once."""

    def work(report: OnProgress) -> None:
        import torch._dynamo  # noqa: F401  (the first optimiser would import it, which takes seconds)

        from d2cnn_core.jobs.runs import train  # noqa: F401

    if find(workspace, "warm-up") is None:
        submit(workspace, "warm-up", work)
