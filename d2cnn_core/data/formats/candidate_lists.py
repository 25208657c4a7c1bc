"""An image column and a list of candidates, in one cell or spread over several."""

from collections import Counter

from d2cnn_core.data.formats.headings import LABEL_NAMES, LIST_NAMES, is_candidate_column
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.tables.cells import NO_VOTE, parse_lists
from d2cnn_core.data.tables.table import Table
from d2cnn_core.data.votes import Ballot, Reading
from d2cnn_core.errors import InputError
from d2cnn_core.wording import examples

_REPEATING_SHARE = 0.02


def read(table: Table, options: ImportOptions) -> Reading:
    image = table.image_column(options)
    columns = [table.position(name) for name in options.label_columns] or _list_columns(table, image)
    width = len(table.columns)
    if width - 1 not in columns:
        table.refuse_extra_cells()
    cells = [[row[at] for at in columns] + row[width:] for row in table.rows]
    lists = parse_lists((cell for row in cells for cell in row), options.separator, repeats=True)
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
    return Reading("candidates", _as_sets_or_counts(ballots, notes), notes, roles=table.roles(image, columns))


def _as_sets_or_counts(ballots: list[Ballot], notes: list[str]) -> list[Ballot]:
    """A list that repeats labels has one entry for each person. A stray repeat among many sets is only a slip."""
    repeating = [ballot.image for ballot in ballots if len(ballot.labels) > len(set(ballot.labels))]
    if len(repeating) >= _REPEATING_SHARE * len(ballots):
        notes.append("Its lists repeat labels, so each entry was counted as a vote.")
        return [
            counted_ballot
            for ballot in ballots
            for counted_ballot in [
                Ballot(ballot.image, [label], count=count, tally=True)
                for label, count in Counter(ballot.labels).items()
            ]
            or [ballot]
        ]
    if not repeating:
        return ballots
    notes.append(f"A label that is listed twice was taken once: {examples(repeating)}.")
    return [ballot._replace(labels=list(dict.fromkeys(ballot.labels))) for ballot in ballots]


def _list_columns(table: Table, image: int) -> list[int]:
    numbered = [at for at, name in enumerate(table.columns) if is_candidate_column(name)]
    named = table.find(LIST_NAMES + LABEL_NAMES, [image])
    columns = numbered or ([named] if named is not None else table.data_columns(image))
    if not columns:
        raise InputError(f"{table.name} has no column of candidates. Name one with --label-column.")
    return columns
