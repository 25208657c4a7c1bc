"""Paths as people type them, and where the files that ship with the product lie."""

import os
from pathlib import Path


def expanded(path: os.PathLike[str] | str) -> Path:
    """Unlike Path.expanduser, it leaves ~photos as it is, to be reported as any path that does not exist."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def full_path(path: os.PathLike[str] | str) -> Path:
    return Path(os.path.realpath(expanded(path)))


def app_folder() -> Path:
    """Where app.py, pages/ and assets/ lie: inside the package in a wheel, beside it in a clone."""
    package = Path(__file__).resolve().parent
    return package / "_app" if (package / "_app").is_dir() else package.parent
