"""An image column and a list of candidates, in one cell or spread over several."""

from d2cnn_core.data.formats.headings import LABEL_NAMES, LIST_NAMES, is_candidate_column
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.tables.cells import NO_VOTE, parse_lists
from d2cnn_core.data.tables.table import Table
from d2cnn_core.data.votes import Ballot, Reading
from d2cnn_core.errors import InputError


def read(table: Table, options: ImportOptions) -> Reading:
    image = table.image_column(options)
    columns = [table.position(name) for name in options.label_columns] or _list_columns(table, image)
    width = len(table.columns)
    if width - 1 not in columns:
        table.refuse_extra_cells()
    cells = [[row[at] for at in columns] + row[width:] for row in table.rows]
    lists = parse_lists((cell for row in cells for cell in row), options.separator)
    notes = []
    if gaps := NO_VOTE & lists.keys():
        if len(columns) > 1 and not options.keep_na:
            lists |= dict.fromkeys(gaps, ())
            notes.append('Cells that hold only "NA" were read as empty. If NA is a class, use --keep-na.')
        else:
            notes.append(f'"{min(gaps)}" was kept as a class. If it means no label, use --ignore.')
    ballots = []
    for at, (name, row) in enumerate(zip(table.images(image), cells, strict=True)):
        if len(row) > len(columns) and row[len(columns) - 1].startswith(("['", '["')):
            raise table.error(at, "a list in brackets runs over several cells. Put quotes round it.")
        ballots.append(
            Ballot(name, lists[row[0]] if len(row) == 1 else [label for cell in row for label in lists[cell]])
        )
    return Reading("candidates", ballots, notes, roles=table.roles(image, columns))


def _list_columns(table: Table, image: int) -> list[int]:
    numbered = [at for at, name in enumerate(table.columns) if is_candidate_column(name)]
    named = table.find(LIST_NAMES + LABEL_NAMES, [image])
    columns = numbered or ([named] if named is not None else table.data_columns(image))
    if not columns:
        raise InputError(f"{table.name} has no column of candidates. Name one with --label-column.")
    return columns
