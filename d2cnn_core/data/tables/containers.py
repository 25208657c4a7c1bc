"""Opening CSV, TSV, xlsx, Parquet, JSON and DataFrames as a table of text."""

import io
import json
import math
import warnings
import zipfile
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd

from d2cnn_core.data import limits
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.tables.cells import parse_json
from d2cnn_core.data.tables.grid import delimited_table, find_header, grid_table
from d2cnn_core.data.tables.table import Table
from d2cnn_core.errors import InputError
from d2cnn_core.wording import examples

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1251", "cp932", "gb18030"]


def decode_text(data: bytes, name: str, encoding: str | None = None) -> tuple[str, str]:
    """The text, and the name of the encoding that it was read in."""
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    # The library ranks by how much a reading looks like prose, which a list of labels is not.
    best = min(matches, key=lambda match: match.encoding != "utf_8" or "\0" in str(match), default=None)
    if best is None or "\0" in str(best):
        raise InputError(
            f"{name} is not text in {encoding or 'a known encoding'}. Save it as CSV UTF-8, or set --encoding."
        )
    return str(best), best.encoding


def load_table(labels: Path | pd.DataFrame, options: ImportOptions, data: bytes | None = None) -> Table:
    if isinstance(labels, pd.DataFrame):
        return _frame_table(labels, "The table")
    name, suffix = labels.name, labels.suffix.lower()
    data = labels.read_bytes() if data is None else data
    if suffix in (".xlsx", ".xlsm"):
        return _workbook_table(data, name, options)
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{name}: {suffix} files cannot be read. Save it as xlsx or CSV.")
    if suffix in (".parquet", ".pq"):
        return _parquet_table(data, name)
    limits.ROWS.check(data.count(b"\n") if suffix != ".json" else 0, name)
    text, encoding = decode_text(data, name, options.encoding)
    table = (
        _json_table(text, name) if suffix in (".json", ".jsonl", ".ndjson") else delimited_table(text, name, options)
    )
    if not encoding.startswith(("utf", "ascii")):
        table.notes.append(f"Read as {encoding}. If accents look wrong, set --encoding.")
    return table


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value.encode(errors="replace").decode().strip()  # JSON can hold half a character.
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(int(value)) if float(value).is_integer() else str(value)
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, np.ndarray | list | tuple | dict):
        return json.dumps(value, default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item))
    return str(value)


def _frame_table(frame: pd.DataFrame, name: str) -> Table:
    limits.ROWS.check(len(frame), name)
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names=[level or "name" for level in frame.index.names], allow_duplicates=True)
    rows = [[_as_text(value) for value in row] for row in frame.itertuples(index=False, name=None)]
    return grid_table(name, [[_as_text(column) for column in frame.columns], *rows], header=0)


def _parquet_table(data: bytes, name: str) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(io.BytesIO(data))
        limits.ROWS.check(file.metadata.num_rows, name)
        table = file.read()
        table.validate(full=True)
        frame = table.to_pandas()
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{name} is not a whole Parquet file ({error}). Save it again.") from None
    return _frame_table(frame, name)


def _json_table(text: str, name: str) -> Table:
    lines = [(number, line) for number, line in enumerate(io.StringIO(text, newline=None), 1) if line.strip()]
    if len(lines) > 1 and all(line.lstrip().startswith("{") and line.rstrip().endswith("}") for _, line in lines[:2]):
        records = [parse_json(line, f"{name}, line {number}") for number, line in lines]
    else:
        document = parse_json(text, name) if lines else []
        if isinstance(document, dict) and document and all(isinstance(value, list) for value in document.values()):
            document = [{"image": image, "candidates": labels} for image, labels in document.items()]
        records = document if isinstance(document, list) else [document]
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{name} should hold a list of objects, one for each image or vote.")
    limits.ROWS.check(len(records), name)
    columns = list(dict.fromkeys(key for record in records for key in record))
    rows = [[_as_text(record.get(column)) for column in columns] for record in records]
    return grid_table(name, [[_as_text(column) for column in columns], *rows], header=0, first_line=0)


def _workbook_table(data: bytes, name: str, options: ImportOptions) -> Table:
    sheets = {title: rows for title, rows in _sheets(data, name).items() if any(map(any, rows))}
    if options.sheet is not None and options.sheet not in sheets:
        raise InputError(f'{name} has no sheet "{options.sheet}". Its sheets are: {examples(sheets, 20)}.')
    headers = {title: find_header(rows, options) for title, rows in sheets.items()}
    likely = [title for title, header in headers.items() if header.evidence[0] or header.evidence[1]] or list(sheets)
    if options.sheet is None and len(likely) > 1:
        raise InputError(f"{name} has several sheets of labels ({examples(likely)}). Choose one with --sheet.")
    if not likely:
        return grid_table(name, [], header=0)
    title = options.sheet or likely[0]
    return grid_table(name, sheets[title], headers[title].row)


def _sheets(data: bytes, name: str) -> dict[str, list[list[str]]]:
    import openpyxl

    try:
        for entry in zipfile.ZipFile(io.BytesIO(data)).infolist():
            limits.ZIP_ENTRY_BYTES.check(entry.file_size, name)
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which hold no labels.
            workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            for sheet in workbook.worksheets:
                sheet.reset_dimensions()  # Some programs write a wrong size.
            return {
                sheet.title: [[_as_text(value) for value in row] for row in sheet.iter_rows(values_only=True)]
                for sheet in workbook.worksheets
            }
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML layers raise.
        raise InputError(f"{name} is not a whole xlsx workbook ({error}). Save it again.") from None
