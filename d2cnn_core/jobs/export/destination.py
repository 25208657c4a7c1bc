"""Where an export may go, and in which format."""

import os
from collections.abc import Iterable
from pathlib import Path

from d2cnn_core.data.images.sources import has_image_suffix
from d2cnn_core.errors import InputError
from d2cnn_core.workspace.datasets import Version

FORMATS = {"csv": ".csv", "tsv": ".tsv", "parquet": ".parquet", "label-studio": ".json", "html": ".html", "folders": ""}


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
