"""Writing results out. A file appears whole or not at all, and never in the place of an input."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from itertools import count
from pathlib import Path, PurePosixPath

import pandas as pd

from d2cnn_core.data.sources import has_image_suffix
from d2cnn_core.data.text import guard_formula
from d2cnn_core.errors import InputError
from d2cnn_core.files import atomic_write
from d2cnn_core.jobs.importing import open_images
from d2cnn_core.jobs.results import Results
from d2cnn_core.jobs.summary import summary_html
from d2cnn_core.records import Progress, Report, silent
from d2cnn_core.workspace.datasets import Version

FORMATS = {"csv": ".csv", "tsv": ".tsv", "parquet": ".parquet", "label-studio": ".json", "html": ".html", "folders": ""}
_UNSAFE_IN_NAMES = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$')
_DEVICE_NAME = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def choose_format(destination: Path, chosen: str | None = None) -> str:
    if chosen is not None and chosen not in FORMATS:
        raise InputError(f'There is no format "{chosen}". Choose from: {", ".join(FORMATS)}.')
    if chosen is None and destination.suffix.lower() in (".xlsx", ".xls", ".zip", ".jsonl"):
        raise InputError(
            f"{destination.suffix} files cannot be written. End the name in .csv, .parquet, .json or .html."
        )
    return chosen or next(
        (name for name, suffix in FORMATS.items() if suffix and suffix == destination.suffix.lower()), "csv"
    )


def check_destination(destination: Path, inputs: Iterable[Path | str], as_folder: bool = False) -> None:
    """Cheap, so that it can run before hours of training."""
    resolved = destination.expanduser().resolve()
    for source in map(Path, inputs):
        inside = source in resolved.parents and (
            as_folder or has_image_suffix(resolved.name) or resolved.name.startswith("metadata.")
        )
        if inside or (resolved.exists() and source.exists() and resolved.samefile(source)):
            raise InputError(f"{destination} would write over or into an input ({source}). Choose another place.")
    if resolved.name == "workspace.sqlite":
        raise InputError(f"{destination} would write over a workspace. Choose another name.")
    if as_folder and resolved.exists() and (resolved.is_file() or any(resolved.iterdir())):
        raise InputError(f"{destination} already exists. Choose a new or empty folder.")
    if not as_folder and resolved.is_dir():
        raise InputError(f"{destination} is a folder. Give a file name, such as {destination / 'labels.csv'}.")
    existing = next(parent for parent in resolved.parents if parent.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{existing} is not a folder that can be written to. Choose another place.")


def check_export(version: Version, destination: Path, chosen: str | None = None) -> str:
    """Refuse an export that cannot work, and name its format."""
    kind = choose_format(destination, chosen)
    check_destination(destination, (version.root, *version.sources), as_folder=kind == "folders")
    if kind == "label-studio" and not version.dataset.studio_control:
        raise InputError("Label Studio predictions need task ids, which only labels from a Label Studio export have.")
    if kind == "folders" and version.dataset.features is not None:
        raise InputError("This dataset has no images to sort into folders.")
    return kind


def table_bytes(table: pd.DataFrame, kind: str = "csv") -> bytes:
    if kind == "parquet":
        return table.to_parquet(index=False)
    texts = {name: table[name].map(guard_formula) for name in table if not pd.api.types.is_numeric_dtype(table[name])}
    return table.assign(**texts).to_csv(index=False, sep="\t" if kind == "tsv" else ",", lineterminator="\n").encode()


def write_table(table: pd.DataFrame, destination: Path) -> None:
    kind = choose_format(destination)
    if kind not in ("csv", "tsv", "parquet"):
        raise InputError(
            f"This table cannot be written as {destination.suffix}. End the name in .csv, .tsv or .parquet."
        )
    with atomic_write(destination.expanduser()) as file:
        file.write(table_bytes(table, kind))


def confident_rows(results: Results, min_confidence: float) -> pd.DataFrame:
    if not 0 <= min_confidence <= 1:
        raise InputError(f"The minimum confidence must be from 0 to 1, not {min_confidence}.")
    table = results.table()
    return table[results.confidence >= min_confidence] if min_confidence else table


def export_bytes(results: Results, kind: str, min_confidence: float = 0) -> bytes:
    if kind == "html":
        return summary_html(results).encode()
    table = confident_rows(results, min_confidence)
    return _studio_predictions(results, table) if kind == "label-studio" else table_bytes(table, kind)


def export(
    results: Results, destination: Path, chosen: str | None = None, min_confidence: float = 0, report: Report = silent
) -> None:
    kind = check_export(results.version, destination, chosen)
    if kind == "folders":
        _sort_into_folders(
            results.version, confident_rows(results, min_confidence), destination.expanduser().resolve(), report
        )
        return
    content = export_bytes(results, kind, min_confidence)
    with atomic_write(destination.expanduser()) as file:
        file.write(content)


def _studio_predictions(results: Results, table: pd.DataFrame) -> bytes:
    """For POST /api/projects/<id>/import/predictions, which attaches them to the existing tasks."""
    if "task_id" not in table:
        raise InputError("Label Studio predictions need task ids, and this export had none.")
    labelled = table[(table["label"] != "") & table["task_id"].str.fullmatch(r"[0-9]+")]
    predictions = [
        {
            "task": int(task),
            "result": [{**results.dataset.studio_control, "type": "choices", "value": {"choices": [label]}}],
            "score": confidence,
            "model_version": f"d2cnn {results.run.name}",
        }
        for task, label, confidence in zip(labelled["task_id"], labelled["label"], labelled["confidence"], strict=True)
    ]
    return json.dumps(predictions, ensure_ascii=False, indent=1).encode()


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


def _sort_into_folders(version: Version, table: pd.DataFrame, destination: Path, report: Report) -> None:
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
