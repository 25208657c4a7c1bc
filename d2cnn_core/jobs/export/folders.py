"""A copy of the images, with one folder per class."""

import re
import shutil
import tempfile
from itertools import count
from pathlib import Path, PurePosixPath

import pandas as pd

from d2cnn_core.jobs.projects.location import open_images
from d2cnn_core.progress import OnProgress, Progress
from d2cnn_core.workspace.datasets import Version

_UNSAFE_IN_NAMES = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$')
_DEVICE_NAME = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def _safe_name(name: str) -> str:
    """One path part that every file system accepts."""
    safe = _UNSAFE_IN_NAMES.sub("_", name.encode()[:200].decode(errors="ignore"))
    return f"_{safe}" if _DEVICE_NAME.fullmatch(safe) else safe


def _unique_name(name: str, taken: set[str], suffix: str = "") -> str:
    """Distinct even on a file system that ignores letter case."""
    unique, number = name + suffix, 1
    while unique.casefold() in taken:
        unique = f"{name} ({(number := number + 1)}){suffix}"
    taken.add(unique.casefold())
    return unique


def sort_into_folders(version: Version, table: pd.DataFrame, destination: Path, report: OnProgress) -> None:
    source = open_images(version)
    labelled = table[(table["label"] != "") & table["image"].isin(source.files)]
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".", suffix=".partial") as scratch:
        staging = Path(scratch) / "sorted"
        staging.mkdir()
        copied = count()
        folders: set[str] = set()
        for label, images in labelled.groupby("label")["image"]:
            folder = staging / _unique_name(_safe_name(str(label)), folders)
            folder.mkdir()
            files: set[str] = set()
            for image in images:
                report(Progress("Copying images", next(copied), len(labelled)))
                flat = PurePosixPath(image.replace("/", "_"))
                (folder / _unique_name(_safe_name(flat.stem), files, flat.suffix)).write_bytes(source.read(image))
        if destination.exists():
            destination.rmdir()
        shutil.move(staging, destination)
