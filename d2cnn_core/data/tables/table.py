"""A table whose cells are all text, and the column in it that names the images."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from d2cnn_core.data.images.sources import has_image_suffix
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.errors import InputError
from d2cnn_core.wording import examples

_FILE_NAMES = ("image", "filename", "file", "imagepath", "filepath", "path", "imagename", "imagefile", "imageurl")
PICTURE_NAMES = (*_FILE_NAMES, "img", "photo", "picture", "url")
IMAGE_NAMES = (*PICTURE_NAMES, "imageid", "imgid", "photoid", "task", "taskid", "item", "itemid", "id", "name")
_BOOKKEEPING = re.compile(
    r"|index|id|row|no|unnamed\d+|notes?|comments?|remarks?|date|time|timestamp|datetime|(created|updated)(at)?"
    r"|split|width|height|total|sum"
)


def column_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def looks_like_image(cell: str) -> bool:
    return has_image_suffix(cell.partition("?")[0] if cell.startswith("http") else cell)


@dataclass
class Table:
    name: str
    columns: list[str]
    rows: list[list[str]]
    """At least as long as `columns`; longer where a row has cells past the header."""
    lines: Sequence[int]
    """Each row's number in the file, for messages."""
    notes: list[str] = field(default_factory=list)
    has_header: bool = True

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.name}, row {self.lines[row]}: {problem}")

    def find(self, names: Sequence[str], besides: Sequence[int | None] = ()) -> int | None:
        """The column that has the earliest of these names."""
        keys = [None if at in besides else column_key(name) for at, name in enumerate(self.columns)]
        found = next((name for name in names if name in keys), None)
        if found and keys.count(found) > 1:
            same = [at for at, key in enumerate(keys) if key == found]
            if any(self.cells(at) != self.cells(same[0]) for at in same):
                raise InputError(f'{self.name} has several columns named "{found}". Give each a name of its own.')
        return keys.index(found) if found else None

    def has(self, *names: str) -> bool:
        return set(names) <= set(map(column_key, self.columns))

    def position(self, name: str) -> int:
        """The column that the user, or the format, names."""
        found = self.columns.index(name) if name in self.columns else self.find([column_key(name)])
        if found is None:
            raise InputError(f'{self.name} has no column "{name}". Its columns are: {examples(self.columns, 20)}.')
        return found

    def choose(self, chosen: str | None, names: Sequence[str], besides: Sequence[int | None] = ()) -> int | None:
        return self.position(chosen) if chosen else self.find(names, besides)

    def image_column(self, options: ImportOptions) -> int:
        if options.image_column:
            return self.position(options.image_column)
        sample = self.rows[:50]
        files = [
            at for at in range(len(self.columns)) if 2 * sum(looks_like_image(row[at]) for row in sample) > len(sample)
        ]
        others = [at for at in range(len(self.columns)) if at not in files]
        found = files[0] if len(files) == 1 else self.find(IMAGE_NAMES, besides=others if files else ())
        if found is None:
            raise InputError(
                f"{self.name}: cannot tell which column names the images ({examples(self.columns, 20)}). "
                "Call it image, or name it with --image-column."
            )
        return found

    def images(self, column: int) -> list[str]:
        names = self.cells(column)
        if "" in names:
            raise self.error(
                names.index(""), f'the "{self.columns[column]}" cell is empty. Name the image on every row.'
            )
        return names

    def data_columns(self, image: int) -> list[int]:
        """The columns that may hold labels: all but the image, row numbers, dates, notes and the like."""
        return [at for at, name in enumerate(self.columns) if at != image and not self._is_bookkeeping(at, name)]

    def _is_bookkeeping(self, at: int, name: str) -> bool:
        if not name:
            return True
        if not column_key(name) or not _BOOKKEEPING.fullmatch(column_key(name)):
            return False
        # "no" and "date" can be classes, but then their column holds nothing but ticks.
        return not (column_key(name) in ("no", "date", "note") and set(self.cells(at)) - {"0"} == {"1"})

    def refuse_extra_cells(self) -> None:
        for at, row in enumerate(self.rows):
            if len(row) > len(self.columns):
                raise self.error(
                    at, "it has more cells than the header. Put quotes round a cell that holds the separator."
                )

    def roles(
        self, image: int, labels: Sequence[int], annotator: int | None = None, count: int | None = None
    ) -> dict[str, list[str]]:
        """Name the columns in use, and note those that are not."""
        used = {"image": [image], "labels": labels, "annotator": [annotator], "count": [count]}
        unused = [name for at, name in enumerate(self.columns) if name and at not in (image, *labels, annotator, count)]
        if unused:
            self.notes.append(f"Columns not used: {examples(unused, 8)}.")
        return {role: [self.columns[at] for at in columns if at is not None] for role, columns in used.items()}
