"""Telling a table's layout from its columns. Where two readings are plausible, the user is asked."""

from d2cnn_core.data.formats import headings as names
from d2cnn_core.data.formats.headings import is_annotator_column, is_candidate_column
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.tables.cells import NO_VOTE, parse_count
from d2cnn_core.data.tables.table import Table
from d2cnn_core.errors import InputError
from d2cnn_core.wording import examples


def recognise(table: Table, options: ImportOptions) -> str:
    if table.has("hitid", "workerid"):
        return "mturk"
    if table.has("annotations", "subjectdata"):
        return "zooniverse"
    if table.has("data", "annotations") or table.has("id", "annotationid", "annotator"):
        return "label-studio"
    if table.has("image", "candidates", "votes") and not options.label_columns:
        return "export"
    image = table.image_column(options)
    if options.classes:
        return "captions"
    if options.annotator_column or options.count_column:
        return "long"
    columns = [table.position(name) for name in options.label_columns] or _label_columns(table, image)
    if len(columns) == 1:
        if table.find(names.CAPTION_NAMES) == columns[0] and not options.label_columns:
            return "captions"
        return "long" if _is_long(table, image, columns[0]) else "candidates"
    return _several_columns(table, image, columns)


def _label_columns(table: Table, image: int) -> list[int]:
    columns = table.data_columns(image)
    if not columns:
        raise InputError(f"{table.name} has no column of labels beside the images. Name one with --label-column.")
    annotators = [at for at in columns if is_annotator_column(table.columns[at])]
    if (listed := table.find(names.LIST_NAMES, [image])) is not None:
        return [listed]
    if len(annotators) > 1 and table.find(names.ANNOTATOR_NAMES) is None:
        return annotators
    label = table.find(names.LABEL_NAMES + names.CAPTION_NAMES, [image])
    if label is not None and (table.find(names.ANNOTATOR_NAMES) is not None or not _are_ticks(table, columns)):
        return [label]
    roles = (table.find(names.ANNOTATOR_NAMES), table.find(names.COUNT_NAMES))
    rest = [at for at in columns if at not in roles]
    return rest if len(rest) == 1 and not _are_ticks(table, columns) else columns


def _are_ticks(table: Table, columns: list[int]) -> bool:
    return len(columns) > 2 and all(set(table.cells(at)) <= {"0", "1"} for at in columns)


def _is_long(table: Table, image: int, label: int) -> bool:
    if table.find(names.ANNOTATOR_NAMES + names.COUNT_NAMES, [image, label]) is not None:
        return True
    is_list = table.find((*names.LIST_NAMES, "candidate")) == label
    return not is_list and len(set(table.cells(image))) < len(table.rows)


def _several_columns(table: Table, image: int, columns: list[int]) -> str:
    headings = [table.columns[at] for at in columns]
    if sum(map(is_candidate_column, headings)) > 1:
        return "candidates"
    if all(map(is_annotator_column, headings)):
        return "wide"
    cells = [[row[at] for at in columns] for row in table.rows[:2000]]
    numeric = [at for at in columns if all(parse_count(cell) is not None for cell in set(table.cells(at)))]
    if table.has_header and len(numeric) == len(columns):
        if _may_be_class_numbers(cells):
            raise InputError(
                f"{table.name}: the columns {examples(headings)} could be classes with counts, or annotators "
                "with numbered classes. Say which with --layout counts or --layout wide."
            )
        return "counts"
    if len(set(table.cells(image))) < len(table.rows) and not _share_labels(cells):
        raise InputError(
            f"{table.name}: images repeat, so rows look like votes, but which of {examples(headings)} holds the "
            "label is unclear. Name the columns with --label-column and --annotator-column."
        )
    if not table.has_header:
        return "candidates"
    if 2 * len(numeric) > len(columns) > 2 and any(table.cells(at).count("0") for at in numeric):
        return "counts"  # Its reader points at the cell that is no number.
    if _share_labels(cells):
        return "wide"
    raise InputError(
        f"{table.name}: cannot tell which of {examples(headings)} hold labels. Name them with --label-column."
    )


def _may_be_class_numbers(cells: list[list[str]]) -> bool:
    """Annotators leave gaps, and often all give one number. Counts do neither."""
    rows = [[parse_count(cell) or 0.0 for cell in row if cell and cell not in NO_VOTE] for row in cells]
    values = {value for row in rows for value in row}
    if any(not value.is_integer() for value in values):
        return False
    has_gaps = any(0 < len(row) < len(cells[0]) for row in rows)
    all_zero = sum(bool(row) and not any(row) for row in rows)
    several = [row for row in rows if len(row) > 1]
    unanimous = sum(len(set(row)) == 1 for row in several)
    agree = unanimous > 0.5 * len(several)
    return (agree and (max(values) > 1 or all_zero > 0)) or (has_gaps and 0 in values and unanimous > 0)


def _share_labels(cells: list[list[str]]) -> bool:
    """Whether each column that has anything in it uses a word that another column uses too."""
    columns = [{cell.casefold() for cell in column} - {""} for column in zip(*cells, strict=True)]
    filled = [words for words in columns if words]
    return all(any(words & other for other in filled if other is not words) for words in filled)
