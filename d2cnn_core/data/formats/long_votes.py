"""One vote per row: image, label, and perhaps an annotator or a count."""

from d2cnn_core.data.formats.headings import ANNOTATOR_NAMES, COUNT_NAMES, LABEL_NAMES, LIST_NAMES
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.tables.cells import NO_VOTE, NO_VOTE_NOTE, parse_count, parse_lists
from d2cnn_core.data.tables.table import Table
from d2cnn_core.data.votes import Ballot, Reading
from d2cnn_core.errors import InputError


def read(table: Table, options: ImportOptions) -> Reading:
    table.refuse_extra_cells()
    image = table.image_column(options)
    chosen = [table.position(name) for name in options.label_columns]
    annotator = table.choose(options.annotator_column, ANNOTATOR_NAMES, [image, *chosen])
    count = table.choose(options.count_column, COUNT_NAMES, [image, *chosen])
    named = table.find(LABEL_NAMES + LIST_NAMES, [image, annotator, count])
    columns = chosen or (
        [named] if named is not None else [at for at in table.data_columns(image) if at not in (annotator, count)]
    )
    if len(columns) != 1:
        raise InputError(f"{table.name}: one vote per row needs one column of labels. Name it with --label-column.")
    label = columns[0]

    lists = parse_lists(table.cells(label), options.separator, lists_expected=table.find(LIST_NAMES) == label)
    gaps = frozenset() if options.keep_na else NO_VOTE & lists.keys()
    lists |= dict.fromkeys(gaps, ())
    ballots = []
    for at, (name, row) in enumerate(zip(table.images(image), table.rows, strict=True)):
        votes = 1.0 if count is None or not lists[row[label]] else parse_count(row[count] or "?")
        if votes is None:
            raise table.error(at, f'"{row[count or 0]}" is not a number of votes. Write it in plain digits, such as 3.')
        voter = "" if annotator is None or row[annotator] in gaps else row[annotator]
        ballots.append(Ballot(name, lists[row[label]], voter, votes, tally=count is not None))
    return Reading("long", ballots, [NO_VOTE_NOTE] if gaps else [], roles=table.roles(image, columns, annotator, count))
