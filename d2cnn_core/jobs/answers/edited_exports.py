"""Telling a person's corrections in an exported table from the labels that it was written with."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from d2cnn_core.data.tables.table import Table, column_key
from d2cnn_core.errors import InputError
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.exports import RecordedExport

# What a person has no reason to edit, the most telling first.
_WITNESSES = ("margin", "weight", "confidence", "runner_up", "status")
_MATCHING_SHARE = 0.9


class Original(NamedTuple):
    export: RecordedExport
    rows: pd.DataFrame
    """Its row for each row of the edited table. The item is NaN where it has none."""


def is_export(table: Table) -> bool:
    return not table.has("answer") and any(table.has(column_key(name)) for name in (*_WITNESSES, "majority_label"))


def find_original(
    workspace: Workspace, project_id: int, table: Table, images: list[str], labels: list[str]
) -> Original:
    """The recorded export that this table differs from least. Of equals, the earliest, which overrides the least."""
    cells = {name: pd.Series(table.cells(table.position(name))) for name in _WITNESSES if table.has(column_key(name))}
    best, most = None, 0.0
    for export in workspace.exports.all(project_id):
        if (written := export.table()) is None or not cells:
            continue
        written = written.set_index(written["image"].str.strip())
        rows = written[~written.index.duplicated()].reindex(images).reset_index(drop=True)
        found = rows["item"].notna().to_numpy()
        agreeing = [_agrees(column, rows[name]) & found for name, column in cells.items()]
        score = sum(map(np.sum, agreeing)) + (rows["label"].to_numpy() == np.array(labels, object)).sum()
        if 2 * found.sum() > len(found) and agreeing[0].sum() >= _MATCHING_SHARE * found.sum() and score > most:
            best, most = Original(export, rows), score
    if best is None:
        raise InputError(
            f"{table.name} looks like a table of a model's labels, but matches no export that this project recorded, "
            "so your corrections cannot be told from the model's labels. Nothing was recorded. Put the corrections "
            'in a column called "answer", and leave it empty on the other rows.'
        )
    return best


def _agrees(cells: pd.Series, written: pd.Series) -> np.ndarray:
    """A spreadsheet saves a number with its own decimal mark, and only to as many places as it shows."""
    if not pd.api.types.is_numeric_dtype(written):
        return (cells == written).to_numpy()
    digits = cells.str.replace(",", ".").str.removesuffix("%").str.strip()
    scale = np.where(cells.str.endswith("%"), 0.01, 1)
    numbers = pd.to_numeric(digits, errors="coerce") * scale
    places = digits.str.extract(r"\.(\d*)", expand=False).str.len().max()
    reach = 0.51 * scale * 10.0 ** -min(6, 0 if pd.isna(places) else places)
    return (((numbers - written).abs() <= reach) | (numbers.isna() & written.isna())).to_numpy()
