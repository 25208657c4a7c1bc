"""Finding the table in a grid of cells: its separator, its header, and the rows that are not data."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.names import unguard_formula
from d2cnn_core.data.tables.table import IMAGE_NAMES, PICTURE_NAMES, Table, column_key, looks_like_image
from d2cnn_core.errors import InputError

_TOP_ROWS = 60
_END = "\0"
_TOOL_COLUMNS = ("hitid", "subjectdata", "annotationid")
_SUMMARY = re.compile(
    r"(grand )?(totals?|sum|count|summary|end|exported|generated|source|notes?)\b|#|```|\(?\d+ (rows|records)", re.I
)

csv.field_size_limit(2**31 - 1)


class Header(NamedTuple):
    row: int | None
    """None when the data starts at once."""
    evidence: tuple[bool, bool, bool]
    """A known column name; a cell that is a file name; any row of two cells."""


def find_header(rows: Sequence[Sequence[str]], options: ImportOptions) -> Header:
    """The last row above the first file name, since titles come before it."""
    known = {*IMAGE_NAMES, *_TOOL_COLUMNS, column_key(options.image_column or "image")}
    wide = [at for at, row in enumerate(rows[:_TOP_ROWS]) if sum(map(bool, row)) > 1]
    named = [at for at in wide if known & set(map(column_key, rows[at])) and not any(map(looks_like_image, rows[at]))]
    data = next((at for at in wide if any(map(looks_like_image, rows[at]))), None)
    if data is None:
        widest = max(named or wide, key=lambda at: sum(map(bool, rows[at])), default=0)
        return Header(widest, (bool(named), False, bool(wide)))
    above = [at for at in named if at < data] or [
        at
        for at in range(data)
        if any(rows[at]) and not any(map(looks_like_image, rows[at])) and _spans(rows[at], rows[data])
    ]
    header = above[-1] if above else None
    return Header(header, (header in named, True, True))


def _spans(header: Sequence[str], row: Sequence[str]) -> bool:
    return sum(map(bool, header)) > 1 or (len(row) == len(header) == 2 and not header[0])


def _split(text: str, separator: str) -> Iterator[list[str]]:
    lines = chain(io.StringIO(text, newline=None), [_END])
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        yield [unguard_formula(cell.strip().lstrip("\ufeff")) for cell in row]


def delimited_table(text: str, name: str, options: ImportOptions) -> Table:
    text = text.rstrip("\x1a")
    top = text[:200_000]
    headers = {mark: find_header(list(islice(_split(top, mark), _TOP_ROWS)), options) for mark in "\t,;| "}
    separator = max(
        headers,
        key=lambda mark: (
            headers[mark].evidence[2] and mark != " " and headers[mark].evidence[0],
            headers[mark].evidence,
        ),
    )
    *rows, last = _split(text, separator)
    if last != [_END]:
        raise InputError(f"{name}, row {len(rows) + 1}: a quote is opened and never closed.")
    return grid_table(name, rows, headers[separator].row)


def grid_table(name: str, rows: list[list[str]], header: int | None, first_line: int = 1) -> Table:
    if header is None:
        start = next(at for at, row in enumerate(rows) if any(map(looks_like_image, row)))
        columns = [f"column {number + 1}" for number in range(max(len(_trimmed(row, 0)) for row in rows[start:]))]
    else:
        start, columns = header + 1, _trimmed(rows[header], 0) if header < len(rows) else []
    width = len(columns)
    kept = [at for at in range(start, len(rows)) if any(rows[at]) and (rows[at][:width] != columns or width < 2)]
    table = Table(
        name,
        columns,
        [_trimmed(rows[at], width) for at in kept],
        [at + first_line for at in kept],
        has_header=header is not None,
    )
    _drop_summaries(table)
    if not table.rows:
        raise InputError(
            f"{name} is empty: it has no rows of labels. It needs a header, and a row for each image or vote."
        )
    if _has_unnamed_row_numbers(table):
        table.columns = ["", *columns]
    for row in table.rows:
        row.extend([""] * (len(table.columns) - len(row)))
    if header is None:
        table.notes.append("It has no header, so its columns are called column 1, column 2 and so on.")
    return table


def _trimmed(row: list[str], least: int) -> list[str]:
    while len(row) > least and not row[-1]:
        row.pop()
    return row


def _has_unnamed_row_numbers(table: Table) -> bool:
    """R's write.table gives the row numbers no heading, so each heading stands one column too far left."""
    return (
        table.has_header
        and table.columns[:1] != [""]
        and all(row[0].isdigit() and len(row) > 1 and looks_like_image(row[1]) for row in table.rows)
        and column_key(table.columns[0]) in PICTURE_NAMES
        and max(map(len, table.rows)) > len(table.columns)
    )


def _drop_summaries(table: Table) -> None:
    """Totals and comments among rows that otherwise name image files."""
    if not any(looks_like_image(cell) for row in table.rows[:5] for cell in row):
        return
    dropped = {
        at
        for at, row in enumerate(table.rows)
        if _SUMMARY.match(next(filter(None, row))) and not any(map(looks_like_image, row))
    }
    if dropped:
        table.notes.append(
            f"Skipped as totals or comments: row {', '.join(str(table.lines[at]) for at in sorted(dropped)[:10])}."
        )
        table.rows = [row for at, row in enumerate(table.rows) if at not in dropped]
        table.lines = [line for at, line in enumerate(table.lines) if at not in dropped]
