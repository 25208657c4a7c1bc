"""A Mechanical Turk batch: one row per assignment."""

import re
from typing import Any

from d2cnn_core.data.formats.questions import choose_question
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.tables.cells import json_names, json_objects, parse_json
from d2cnn_core.data.tables.table import Table, column_key
from d2cnn_core.data.votes import Ballot, Reading
from d2cnn_core.wording import counted

_PREFIX = re.compile(r"^(input|answer)[._ ]", re.IGNORECASE)  # R and SQL tools tidy the headings.
_FREE_TEXT = ("comment", "feedback", "submit")


def read(table: Table, options: ImportOptions) -> Reading:
    table.refuse_extra_cells()
    table.columns = [_PREFIX.sub(lambda found: f"{found[1].capitalize()}.", name) for name in table.columns]
    inputs = [name for name in table.columns if name.startswith("Input.")]
    image = table.position(inputs[0]) if len(inputs) == 1 and not options.image_column else table.image_column(options)
    worker, status = table.position(options.annotator_column or "WorkerId"), table.find(["assignmentstatus"])
    answers = [_answers(table, at) for at in range(len(table.rows))]
    asked = list(dict.fromkeys(question for answer in answers for question, labels in answer.items() if labels))
    if not options.label_columns:
        asked = [question for question in asked if not any(word in question.lower() for word in _FREE_TEXT)]
    question = choose_question(asked, options, table.name)

    rejected = [status is not None and row[status].lower() == "rejected" for row in table.rows]
    ballots = [
        Ballot(name, [] if dropped else answer.get(question, []), row[worker], 1.0)
        for name, row, answer, dropped in zip(table.images(image), table.rows, answers, rejected, strict=True)
    ]
    notes = [f"Left out {counted(sum(rejected), 'rejected assignment')}."] if any(rejected) else []
    roles = {"image": [table.columns[image]], "labels": [question], "annotator": [table.columns[worker]]}
    table.columns = list(dict.fromkeys([*table.columns, *asked]))
    return Reading("mturk", ballots, notes, roles=roles)


def _answers(table: Table, at: int) -> dict[str, list[str]]:
    answers: dict[str, list[str]] = {}
    for column, cell in zip(table.columns, table.rows[at], strict=True):
        if column_key(column) == "answertaskanswers":
            for form in json_objects(parse_json(cell or "[]", f"{table.name}, row {table.lines[at]}")):
                answers |= {f"Answer.{field}": _chosen(value) for field, value in form.items()}
        elif column.startswith("Answer."):
            question, _, option = column.rpartition(".")
            if cell.lower() in ("true", "false") and question != "Answer" and option != "label":
                # Radio buttons and tick boxes come as one true-or-false column per option.
                answers.setdefault(question, []).extend([option] if cell.lower() == "true" else [])
            else:
                answers[column] = [label for label in cell.split("|") if label not in ("", "{}")]
    return answers


def _chosen(value: Any) -> list[str]:
    if not isinstance(value, dict):
        return json_names(value)
    return json_names(value.get("label", value.get("labels", [option for option, on in value.items() if on is True])))
