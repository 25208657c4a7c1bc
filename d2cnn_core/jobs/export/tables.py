"""Tables as CSV, TSV and Parquet."""

from pathlib import Path

import pandas as pd

from d2cnn_core.data.names import guard_formula
from d2cnn_core.errors import InputError
from d2cnn_core.files import atomic_write
from d2cnn_core.jobs.export.destination import choose_format
from d2cnn_core.jobs.results.labels import RunLabels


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


def confident_rows(results: RunLabels, min_confidence: float) -> pd.DataFrame:
    if not 0 <= min_confidence <= 1:
        raise InputError(f"The minimum confidence must be from 0 to 1, not {min_confidence}.")
    table = results.table()
    return table[results.confidence >= min_confidence] if min_confidence else table
