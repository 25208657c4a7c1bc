"""The app's two background queues. Each runs its jobs one at a time.

Whatever uses torch is long work, since threads share its random state. Quick work never waits behind it.
"""

import logging
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from d2cnn_core.errors import explain
from d2cnn_core.progress import Halt, OnProgress, Pace, Progress
from d2cnn_core.workspace import Workspace


@dataclass
class Job:
    work: Callable[[OnProgress], Any]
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


class _Worker:
    def __init__(self, name: str) -> None:
        self._queue: queue.Queue[Job] = queue.Queue()
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)

    def put(self, job: Job) -> None:
        self._queue.put(job)
        if not self._thread.is_alive():
            self._thread.start()

    def _serve(self) -> None:
        while True:
            self._queue.get().run()


# At module level, so that reloads, closed tabs and cleared caches cannot orphan a thread.
_jobs: dict[tuple[str, str], Job] = {}
_long, _quick = _Worker("d2cnn-long"), _Worker("d2cnn-quick")
_lock = threading.Lock()


def submit(workspace: Workspace, key: str, work: Callable[[OnProgress], Any], quick: bool = False) -> Job:
    """Queue a job, unless one with this key is already waiting or running."""
    with _lock:
        job = find(workspace, key)
        if job is None or not job.is_active:
            job = _jobs[str(workspace.folder), key] = Job(work)
            (_quick if quick else _long).put(job)
        return job


def find(workspace: Workspace, key: str) -> Job | None:
    return _jobs.get((str(workspace.folder), key))


def forget(workspace: Workspace, key: str) -> None:
    """Halt a job that nobody waits for any more, and let go of its result."""
    if job := _jobs.pop((str(workspace.folder), key), None):
        job.halt = "stopped"
