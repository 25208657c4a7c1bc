"""One reader per file. Nothing outside this package knows a file format."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from d2cnn_core.data.formats import (
    candidate_lists,
    captions,
    class_columns,
    class_folders,
    cvat,
    label_studio,
    long_votes,
    mat,
    mturk,
    own_export,
    wide_votes,
    zooniverse,
)
from d2cnn_core.data.formats.recognition import recognise
from d2cnn_core.data.images.sources import open_source
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.tables.containers import load_table
from d2cnn_core.data.tables.table import Table
from d2cnn_core.data.votes import Reading
from d2cnn_core.errors import InputError

Labels: TypeAlias = Path | pd.DataFrame

TABLE_READERS: dict[str, Callable[[Table, ImportOptions], Reading]] = {
    "candidates": candidate_lists.read,
    "counts": class_columns.read,
    "long": long_votes.read,
    "wide": wide_votes.read,
    "captions": captions.read,
    "export": own_export.read,
    "label-studio": label_studio.read,
    "mturk": mturk.read,
    "zooniverse": zooniverse.read,
}


def holds_images(labels: Labels) -> bool:
    """Whether the labels are a folder or a ZIP, which may then serve as the images too."""
    return isinstance(labels, Path) and (labels.is_dir() or labels.suffix.lower() == ".zip")


def read_labels(labels: Labels, options: ImportOptions) -> Reading:
    name = labels.name if isinstance(labels, Path) else "The table"
    reading = _read(labels, options)
    if not reading.ballots:
        raise InputError(f"{name} has no labels in it. It needs a row for each image or vote.")
    return reading


def column_names(labels: Path, options: ImportOptions) -> list[str]:
    """Empty for anything that is not a readable table."""
    try:
        return load_table(labels, options).columns
    except (InputError, OSError):
        return []


def _read(labels: Labels, options: ImportOptions) -> Reading:
    if isinstance(labels, Path):
        if not labels.exists():
            raise InputError(f"The label file {labels} does not exist. Check the path.")
        if holds_images(labels):
            try:
                return _read_bundle(labels, options)
            except OSError as error:
                raise InputError(f"{labels.name} cannot be read: {error}. Save or copy it again.") from None
        if labels.suffix.lower() == ".xml":
            return cvat.read(labels.read_bytes(), labels.name)
        if labels.suffix.lower() == ".mat":
            return mat.read(labels)
    return _read_table(load_table(labels, options), options)


def _read_table(table: Table, options: ImportOptions) -> Reading:
    reading = TABLE_READERS[options.layout or recognise(table, options)](table, options)
    reading.columns = table.columns
    reading.notes = table.notes + reading.notes
    return reading


def _read_bundle(path: Path, options: ImportOptions) -> Reading:
    source = open_source(path)
    if found := [file for file in source.files if Path(file).name == "annotations.xml"]:
        if len(found) > 1:
            raise InputError(f"{path.name} holds several annotations.xml. Give each as a label file of its own.")
        return cvat.read(source.read(found[0]), path.name)
    if found := [file for file in source.files if Path(file).name in ("metadata.csv", "metadata.jsonl")]:
        readings = [_read_table(load_table(Path(file), options, source.read(file)), options) for file in found]
        readings[0].ballots = [
            ballot._replace(image=file.removesuffix(Path(file).name) + ballot.image)
            for file, reading in zip(found, readings, strict=True)
            for ballot in reading.ballots
        ]
        return readings[0]
    return class_folders.read(source)
