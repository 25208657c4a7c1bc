"""Free text beside each image. The candidates are the classes that it mentions, as whole words."""

import os
import re
from pathlib import Path

from d2cnn_core.data.importing.options import NONE, ImportOptions
from d2cnn_core.data.names import spelling_key, split_names
from d2cnn_core.data.roles.roles import Roles
from d2cnn_core.data.tables.containers import decode_text
from d2cnn_core.data.tables.table import Table
from d2cnn_core.data.votes import Ballot, Reading
from d2cnn_core.errors import Choice, InputError
from d2cnn_core.wording import counted

# Chinese, Japanese and Thai put no space between words, so their letters never extend one.
_LETTER = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"


def read(table: Table, roles: Roles, options: ImportOptions) -> Reading:
    meanings: dict[str, list[str]] = {}
    listed = options.classes
    for entry in decode_text(listed.read_bytes(), listed.name)[0].splitlines() if isinstance(listed, Path) else listed:
        aliases = [alias.strip() for alias in split_names(entry) if spelling_key(alias)]
        for alias in aliases:
            meanings.setdefault(spelling_key(alias), []).append(aliases[0])
    if not meanings:
        heading = roles.labels[0].heading
        as_labels = Choice("Each cell is one class", {"label_columns": [heading], "separator": NONE})
        raise InputError(
            f'{table.name} holds captions under "{heading}". List the class names to look for.',
            "classes",
            choices=[as_labels] * (not options.layout),
        )
    # Longest first, so that "sea lion" is not also a lion.
    choices = "|".join(map(re.escape, sorted(meanings, key=len, reverse=True)))
    mention = re.compile(rf"(?<!{_LETTER})(?:{choices})(?!{_LETTER})")

    columns = [column.at for column in roles.labels]
    ballots = []
    for name, row in zip(table.cells(roles.image.at), table.rows, strict=True):
        text = spelling_key(", ".join([*(row[at] for at in columns), *row[len(table.columns) :]]))
        ballots.append(
            Ballot(name, list(dict.fromkeys(label for found in mention.findall(text) for label in meanings[found])))
        )
    silent = sum(not ballot.labels for ballot in ballots)
    notes = [f"No class is mentioned in {counted(silent, 'caption')}."] if silent else []
    return Reading("captions", ballots, notes)


def class_list(file_or_names: str) -> list[str] | Path:
    """A text file, or one entry per comma of the text itself."""
    if os.path.isfile(file_or_names):  # noqa: PTH113  (Path.is_file raises on a long list of names)
        return Path(file_or_names)
    if file_or_names.lower().endswith((".txt", ".csv")):
        raise InputError(f"The class list {file_or_names} does not exist. Check the path.")
    return file_or_names.split(",")
