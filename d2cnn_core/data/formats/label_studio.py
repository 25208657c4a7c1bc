"""Label Studio's JSON, JSON-MIN and CSV exports."""

from typing import Any

from d2cnn_core.data.formats.questions import choose_question
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.tables.cells import json_names, json_objects, parse_json
from d2cnn_core.data.tables.table import Table, column_key, looks_like_image
from d2cnn_core.data.votes import Ballot, Reading
from d2cnn_core.wording import counted

_BOOKKEEPING = {
    "id",
    "annotator",
    "annotationid",
    "createdat",
    "updatedat",
    "leadtime",
    "agreement",
    "wascancelled",
    "",
}


def read(table: Table, options: ImportOptions) -> Reading:
    reading = _read_tasks(table, options) if table.has("data", "annotations") else _read_rows(table, options)
    reading.local_annotators = True
    return reading


def _read_tasks(table: Table, options: ImportOptions) -> Reading:
    def parsed(column: str) -> list[Any]:
        cells = table.cells(table.position(column))
        return [
            parse_json(cell or "null", f"{table.name}, task {line}")
            for line, cell in zip(table.lines, cells, strict=True)
        ]

    data = [fields if isinstance(fields, dict) else {} for fields in parsed("data")]
    keys = list(dict.fromkeys(key for fields in data for key in fields))
    fields = Table(
        table.name, keys, [["".join(json_names(task.get(key))[:1]) for key in keys] for task in data], table.lines
    )
    image = fields.image_column(options)
    every = [json_objects(annotations) for annotations in parsed("annotations")]
    finished = [[annotation for annotation in task if not annotation.get("was_cancelled")] for task in every]
    controls = {
        str(item.get("from_name")): str(item.get("to_name"))
        for task in finished
        for annotation in task
        for item in _choices(annotation)
    }
    control = choose_question(controls, options, table.name)

    ids = table.cells(table.position("id")) if table.has("id") else [""] * len(data)
    ballots = []
    for name, task, annotations in zip(fields.images(image), ids, finished, strict=True):
        ballots.append(Ballot(name, (), task=task))
        for annotation in annotations:
            items = [item for item in _choices(annotation) if str(item.get("from_name")) == control]
            labels = [label for item in items for label in json_names(item["value"].get("choices"))]
            voter, gold = _annotator(annotation.get("completed_by")), annotation.get("ground_truth") is True
            ballots.append(Ballot(name, labels, voter, 1.0, task, gold=gold))
    cancelled = sum(map(len, every)) - sum(map(len, finished))
    table.columns = [*keys, *controls]
    return Reading(
        "label-studio",
        ballots,
        [f"Left out {counted(cancelled, 'cancelled annotation')}."] if cancelled else [],
        roles={"image": [keys[image]], "labels": [control]},
        studio_control={"from_name": control, "to_name": controls[control]},
    )


def _choices(annotation: dict[str, Any]) -> list[dict[str, Any]]:
    items = json_objects(annotation.get("result"))
    return [item for item in items if item.get("type") == "choices" and isinstance(item.get("value"), dict)]


def _annotator(completed_by: Any) -> str:
    if isinstance(completed_by, dict):
        completed_by = completed_by.get("email") or completed_by.get("id")
    return "".join(json_names(completed_by))


def _read_rows(table: Table, options: ImportOptions) -> Reading:
    table.refuse_extra_cells()
    image, task = table.image_column(options), table.position("id")
    annotator = table.position(options.annotator_column or "annotator")
    others = [
        at
        for at, name in enumerate(table.columns)
        if at not in (image, annotator) and column_key(name) not in _BOOKKEEPING and any(table.cells(at))
    ]
    control = choose_question(
        [table.columns[at] for at in (others if options.label_columns else _answers(table, others, task))],
        options,
        table.name,
    )
    column, cancelled = table.position(control), table.find(["wascancelled"])
    ballots = []
    for at, (name, row) in enumerate(zip(table.images(image), table.rows, strict=True)):
        answer = _nested(row[column], f"{table.name}, row {table.lines[at]}")
        labels = json_names(answer.get("choices") if isinstance(answer, dict) else answer)
        if cancelled is not None and row[cancelled].lower() == "true":
            labels = []
        ballots.append(Ballot(name, labels, _annotator(_nested(row[annotator], table.name)), 1.0, row[task]))
    return Reading(
        "label-studio",
        ballots,
        roles={"image": [table.columns[image]], "labels": [control], "annotator": [table.columns[annotator]]},
        studio_control={"from_name": control, "to_name": table.columns[image]},
    )


def _nested(cell: str, where: str) -> Any:
    return parse_json(cell, where) if cell.startswith(('{"', '["')) else cell


def _answers(table: Table, columns: list[int], task: int) -> list[int]:
    """A task's own data is the same in all its annotations, so a column that differs is an answer."""
    columns = [at for at in columns if not looks_like_image(table.rows[0][at])]
    tasks = len(set(table.cells(task)))
    return [at for at in columns if len({(row[task], row[at]) for row in table.rows}) > tasks] or columns
