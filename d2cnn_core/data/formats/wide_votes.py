"""One column per annotator, with gaps."""

import re

from d2cnn_core.data.formats.headings import is_annotator_column
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.tables.cells import NO_VOTE, NO_VOTE_NOTE, parse_lists
from d2cnn_core.data.tables.table import Table
from d2cnn_core.data.votes import Ballot, Reading


def read(table: Table, options: ImportOptions) -> Reading:
    table.refuse_extra_cells()
    image = table.image_column(options)
    every = table.data_columns(image)
    named = [at for at in every if is_annotator_column(table.columns[at])]
    columns = [table.position(name) for name in options.label_columns] or (named if len(named) > 1 else every)

    lists = parse_lists((row[at] for row in table.rows for at in columns), options.separator, lists_expected=False)
    # A column with gaps is saved as 1.0, which is 1,0 where the decimal mark is a comma.
    lists |= {cell: (cell.partition(",")[0],) for cell in lists if re.fullmatch(r"\d+,0+", cell)}
    gaps = frozenset() if options.keep_na else NO_VOTE & lists.keys()
    lists |= dict.fromkeys(gaps, ())
    voters = {
        at: table.columns[at]
        if table.columns.count(table.columns[at]) == 1
        else f"{table.columns[at]} (column {at + 1})"
        for at in columns
    }
    ballots = []
    for name, row in zip(table.images(image), table.rows, strict=True):
        ballots += [Ballot(name, lists[row[at]], voters[at], 1.0) for at in columns if lists[row[at]]] or [
            Ballot(name, ())
        ]
    return Reading("wide", ballots, [NO_VOTE_NOTE] if gaps else [], roles=table.roles(image, columns))
