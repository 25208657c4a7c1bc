"""The released commit, unpacked from git, so that a speed can be given as a ratio to it."""

import io
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RELEASED = "c2e2c0f"


@contextmanager
def both_versions() -> Iterator[dict[str, Path]]:
    """The folders to run `python -m d2cnn_core` in."""
    archive = subprocess.run(["git", "archive", RELEASED], cwd=ROOT, capture_output=True, check=True).stdout
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
        yield {"released": Path(folder), "now": ROOT}
