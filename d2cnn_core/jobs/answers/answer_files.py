"""Answers from a file: a table of images and answers, or an export that someone has corrected."""

import difflib
import json
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from d2cnn_core.data.formats import Labels
from d2cnn_core.data.formats.headings import LABEL_NAMES
from d2cnn_core.data.images.matching import Matcher
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.names import spelling_key, tidy
from d2cnn_core.data.tables.cells import NO_VOTE
from d2cnn_core.data.tables.containers import load_table
from d2cnn_core.data.tables.table import Table
from d2cnn_core.errors import InputError
from d2cnn_core.files import content_hash
from d2cnn_core.jobs.answers.edited_exports import Original, find_original, is_export
from d2cnn_core.jobs.answers.placing import place_answers
from d2cnn_core.jobs.answers.recording import NONE_OR_SEVERAL, describe_kept, usual_reviewer
from d2cnn_core.wording import counted, examples
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.answers import Verdict
from d2cnn_core.workspace.versions import Version


def record_answers(
    workspace: Workspace,
    version: Version,
    file: Labels,
    who: str | None = None,
    *,
    new_classes: bool = False,
    repeated: bool = False,
) -> list[str]:
    """Record them all or none, and say what was done.

    `repeated` is for a script that gives the same file on every run: it does not undo what people have said since.
    """
    if isinstance(file, Path) and not (file := file.expanduser().resolve()).is_file():
        raise InputError(f"The file of answers {file} does not exist. Check the path.")
    table = load_table(file, ImportOptions())
    table.refuse_extra_cells()
    images, cells = _columns(table)
    source = content_hash(json.dumps([images, cells]).encode())
    notes: list[str] = []
    since: int | None
    if is_export(table):
        original = find_original(workspace, version.project_id, table, images, cells)
        version, since = workspace.versions.get(original.export.version_id), original.export.last_action
        namer = _Namer(workspace, version, table, new_classes)
        items, cells = original.rows["item"].fillna(0).to_numpy(int), _edits(cells, original, namer, notes)
    else:
        since = (repeated and workspace.answers.last_action(version.project_id, source)) or None
        namer = _Namer(workspace, version, table, new_classes)
        items, images = _items(workspace, version, images)

    given = [at for at, cell in enumerate(cells) if namer.is_answer(cell)]
    verdicts = _verdicts(table, {at: Verdict(int(items[at]), images[at], namer.label(at, cells[at])) for at in given})
    if strangers := [images[at] or f"row {table.lines[at]}" for at in given if not items[at]]:
        if not verdicts:
            raise InputError(
                f"{table.name} names none of this project's images ({examples(strangers, 3)}). They are called "
                f"{examples(version.dataset.names[:3])} and so on."
            )
        notes.append(
            f"Skipped {counted(len(strangers), 'answer')} for no image, or for several: {examples(strangers)}."
        )
    if isinstance(file, Path) and not is_export(table):
        workspace.versions.protect(version.project_id, file)
    who = usual_reviewer() if who is None else who.strip()
    recorded = workspace.answers.add(version, verdicts, "review", who, since, source=source)
    if same := len(verdicts) - len(recorded.verdicts) - len(recorded.kept):
        notes.append(f"Already recorded: {counted(same, 'answer')}.")
    notes += [describe_kept(recorded.kept)] if recorded.kept else []
    return [f"Recorded {counted(len(recorded.verdicts), 'answer')} from {table.name}.", *notes]


def _columns(table: Table) -> tuple[list[str], list[str]]:
    if table.has("answer", "event", "when"):
        raise InputError(f"{table.name} is a log, which also holds retracted answers. Give only image and answer.")
    image = table.image_column(ImportOptions())
    if (answer := table.find(("answer", *LABEL_NAMES), [image])) is None:
        raise InputError(
            f'{table.name} has no column "answer" or "label". Its columns are: {examples(table.columns, 20)}.'
        )
    return table.cells(image), table.cells(answer)


def _items(workspace: Workspace, version: Version, images: list[str]) -> tuple[np.ndarray, list[str]]:
    """Each name's item, or 0 where it means no image or several; and the names as the project has them."""
    names = version.dataset.names
    matches = Matcher(names.tolist()).match(set(images) - {""})
    rows = names.get_indexer([found[0] if len(found := matches.get(name, [])) == 1 else "" for name in images])
    return np.where(rows >= 0, workspace.versions.items(version)[rows], 0), np.where(
        rows >= 0, names[rows], images
    ).tolist()


def _number(text: str) -> float | None:
    with suppress(ValueError):
        return float(text.replace(",", "."))
    return None


class _Namer:
    """From what a cell says to a class. A misspelling must not become a class unasked."""

    def __init__(self, workspace: Workspace, version: Version, table: Table, new_classes: bool) -> None:
        self._table, self._new_classes = table, new_classes
        self._classes = place_answers(workspace, version).classes
        names = (*version.rules.rename, *version.rules.ignore, *self._classes)
        self._known = {spelling_key(name): name for name in names}
        self.known = cache(self._look_up)

    def _look_up(self, cell: str) -> str | None:
        if (key := spelling_key(cell)) in self._known or (number := _number(cell)) is None:
            return self._known.get(key)
        equal = [name for name in self._known.values() if _number(name) == number]  # A spreadsheet makes 7 of 007.
        return equal[0] if len(equal) == 1 else None

    def is_answer(self, cell: str) -> bool:
        return bool(cell) and (cell not in NO_VOTE or self.known(cell) is not None)

    def label(self, row: int, cell: str) -> str | None:
        if (name := self.known(cell)) is not None or spelling_key(cell) == NONE_OR_SEVERAL:
            return name
        if self._new_classes:
            return tidy(cell)
        close = difflib.get_close_matches(cell, self._classes, 1)
        raise self._table.error(
            row,
            f'"{cell}" is none of the classes ({examples(close or self._classes, 20)}{"?" * bool(close)}). Nothing was '
            f'recorded. Correct it, write "{NONE_OR_SEVERAL}", or allow new classes (--new-classes).',
        )


def _edits(cells: list[str], original: Original, namer: _Namer, notes: list[str]) -> list[str]:
    """The cells, emptied where they still say what the export said."""
    written = original.rows["label"].fillna("").tolist()
    if emptied := sum(bool(old) and not namer.is_answer(cell) for cell, old in zip(cells, written, strict=True)):
        notes.append(f'Skipped {counted(emptied, "emptied label")}. To exclude an image, write "{NONE_OR_SEVERAL}".')
    return ["" if old in (cell, namer.known(cell)) else cell for cell, old in zip(cells, written, strict=True)]


def _verdicts(table: Table, by_row: dict[int, Verdict]) -> list[Verdict]:
    first: dict[int, int] = {}
    for at, verdict in by_row.items():
        if verdict.item and by_row[first.setdefault(verdict.item, at)].label != verdict.label:
            raise table.error(
                at,
                f"{verdict.image} has another answer on row {table.lines[first[verdict.item]]}. Nothing was recorded. "
                "Keep one of them.",
            )
    return [by_row[at] for at in first.values()]
