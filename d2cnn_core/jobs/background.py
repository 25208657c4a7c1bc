"""The app's one background thread. Jobs run from a queue, one at a time, since threads share torch's random state."""

import logging
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from d2cnn_core.errors import explain
from d2cnn_core.jobs.control import Halt, Pace
from d2cnn_core.jobs.importing import open_images
from d2cnn_core.records import Progress, Report
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.datasets import Version
from d2cnn_core.workspace.runs import Run


@dataclass
class Job:
    work: Callable[[Report], Any]
    pace: Pace = field(default_factory=Pace)
    started: bool = False
    done: threading.Event = field(default_factory=threading.Event)
    result: Any = None
    error: str = ""
    halt: str = ""

    @property
    def is_active(self) -> bool:
        return not self.done.is_set() and (self.started or not self.halt)

    def end(self, state: str) -> None:
        """Halt at the next report, which is a moment away, leaving a run paused or stopped."""
        self.halt = state
        if self.started:
            self.done.wait(2)

    def _report(self, progress: Progress) -> None:
        if self.halt:
            raise Halt(self.halt)
        self.pace.update(progress)

    def run(self) -> None:
        self.started = True
        try:
            if not self.halt:
                self.result = self.work(self._report)
        except Halt:
            pass
        except Exception as error:
            if explain(error) is None:
                logging.getLogger(__name__).exception("A background job failed")
            self.error = explain(error) or f"{type(error).__name__}: {error}"
        finally:
            self.done.set()


# At module level, so that reloads, closed tabs and cleared caches cannot orphan the thread.
_jobs: dict[tuple[str, str], Job] = {}
_queue: queue.Queue[Job] = queue.Queue()
_lock = threading.Lock()


def _serve() -> None:
    while True:
        _queue.get().run()


_thread = threading.Thread(target=_serve, name="d2cnn-jobs", daemon=True)


def submit(workspace: Workspace, key: str, work: Callable[[Report], Any]) -> Job:
    """Queue a job, unless one with this key is already waiting or running."""
    with _lock:
        job = find(workspace, key)
        if job is None or not job.is_active:
            job = _jobs[str(workspace.folder), key] = Job(work)
            _queue.put(job)
        if not _thread.is_alive():
            _thread.start()
        return job


def find(workspace: Workspace, key: str) -> Job | None:
    return _jobs.get((str(workspace.folder), key))


def forget(workspace: Workspace, key: str) -> None:
    """Halt a job that nobody waits for any more, and let go of its result."""
    if job := _jobs.pop((str(workspace.folder), key), None):
        job.halt = "stopped"


def job_of(workspace: Workspace, run: Run) -> Job | None:
    return find(workspace, f"run {run.id}")


def start_run(workspace: Workspace, run: Run, restart: bool = False) -> None:
    def work(report: Report) -> None:
        from d2cnn_core.jobs.train import train

        train(workspace, run, report, restart=restart)

    submit(workspace, f"run {run.id}", work)


def rebuild_inputs(workspace: Workspace, run: Run) -> None:
    def work(report: Report) -> None:
        from d2cnn_core.jobs.train import prepare

        prepare(workspace, run, report)

    submit(workspace, f"inputs {run.id}", work)


def decode_ahead(workspace: Workspace, version: Version) -> None:
    """For a dataset that was stored without a report, so that Start finds its images in the cache."""

    def work(report: Report) -> None:
        for _ in workspace.cache.scan(open_images(version), version.dataset.paths(version.dataset.usable_rows)):
            pass

    submit(workspace, f"decode {version.id}", work)


def warm_up(workspace: Workspace) -> None:
    """Load torch while the user is still reading, so that Start answers at once."""

    def work(report: Report) -> None:
        import torch._dynamo  # noqa: F401  (the first optimiser would import it, which takes seconds)

        from d2cnn_core.jobs import train  # noqa: F401

    if find(workspace, "warm-up") is None:
        submit(workspace, "warm-up", work)
