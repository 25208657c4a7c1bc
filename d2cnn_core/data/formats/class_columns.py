"""One column per class, holding a tick or a number of votes."""

from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.tables.cells import parse_count
from d2cnn_core.data.tables.table import Table
from d2cnn_core.data.votes import Ballot, Reading


def read(table: Table, options: ImportOptions) -> Reading:
    table.refuse_extra_cells()
    image = table.image_column(options)
    columns = [table.position(name) for name in options.label_columns] or table.data_columns(image)
    counts = {cell: parse_count(cell) for cell in {row[at] for row in table.rows for at in columns}}
    only_ticks = set(counts.values()) <= {0, 1}
    ballots = []
    for line, (name, row) in enumerate(zip(table.images(image), table.rows, strict=True)):
        voted = {}
        for at in columns:
            if (count := counts[row[at]]) is None:
                raise table.error(
                    line,
                    f'"{row[at]}" under "{table.columns[at]}" is not a number of votes. '
                    "Correct it, or name the class columns with --label-column.",
                )
            if count:
                voted[table.columns[at]] = count
        if only_ticks or not voted:
            ballots.append(Ballot(name, list(voted)))
        else:
            ballots += [Ballot(name, [label], count=count, tally=True) for label, count in voted.items()]
    return Reading("counts", ballots, roles=table.roles(image, columns))
