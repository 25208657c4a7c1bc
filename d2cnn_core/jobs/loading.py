"""Loading torch, which pages and quick commands put off for as long as they can."""

import threading
from importlib import import_module

_importing = threading.Lock()


def load_training() -> None:
    """Two threads that import torch at once can each find the other's half of it missing."""
    with _importing:
        import_module("d2cnn_core.jobs.runs.train")
