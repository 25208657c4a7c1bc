"""How long work reports its progress, is halted from outside, and tells how long it has left."""

import time
from collections.abc import Callable
from typing import NamedTuple

from d2cnn_core.wording import describe_duration


class Progress(NamedTuple):
    stage: str
    done: float
    total: float


OnProgress = Callable[[Progress], None]
"""Called often during long work. It may raise, to stop that work."""


def silent(progress: Progress) -> None:
    """The report of a caller that shows nothing."""


class Halt(BaseException):
    """Raised from a progress report to end a job at once. Like KeyboardInterrupt, it is no failure."""

    def __init__(self, state: str) -> None:
        super().__init__(state)
        self.state = state


class Pace:
    """Follows progress reports, and estimates the time left in the current stage from its recent speed."""

    def __init__(self) -> None:
        self.latest = Progress("Starting", 0, 0)
        self._marks: list[tuple[float, float]] = []

    def update(self, progress: Progress) -> None:
        now = time.monotonic()
        if progress.stage != self.latest.stage or progress.done < self.latest.done:
            self._marks = []
        if not self._marks or now - self._marks[-1][0] > 1:
            self._marks = [*self._marks[-30:], (now, progress.done)]
        self.latest = progress

    def seconds_left(self) -> float | None:
        marks, latest = self._marks, self.latest
        if len(marks) < 2 or marks[-1][1] <= marks[0][1]:
            return None
        return (latest.total - latest.done) * (marks[-1][0] - marks[0][0]) / (marks[-1][1] - marks[0][1])


def describe_progress(pace: Pace) -> str:
    stage, done, total = pace.latest
    if not total:
        return f"{stage}…"
    unit = "epoch " if stage.lower().endswith("training") else ""
    left = pace.seconds_left()
    outlook = f", about {describe_duration(left)} left" if left else ""
    return f"{stage}: {unit}{min(int(total), int(done) + 1):,} of {int(total):,}{outlook}"
