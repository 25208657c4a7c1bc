"""A Zooniverse classification export: one row per volunteer and subject."""

import re
from collections import Counter, defaultdict
from typing import Any

from d2cnn_core.data.formats.questions import choose_question
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.tables.cells import json_names, json_objects, parse_json
from d2cnn_core.data.tables.table import Table, column_key, looks_like_image
from d2cnn_core.data.votes import Ballot, Reading
from d2cnn_core.errors import InputError
from d2cnn_core.wording import counted, examples

_NOTHING = re.compile(r"nothing\b.*|no animals?\b.*|blank|empty", re.IGNORECASE)


def read(table: Table, options: ImportOptions) -> Reading:
    table.refuse_extra_cells()
    rows = _workflow_rows(table, options)

    def parsed(column: str) -> list[Any]:
        at = table.position(column)
        return [parse_json(table.rows[row][at], f"{table.name}, row {table.lines[row]}, {column},") for row in rows]

    answers = [_tasks(annotations) for annotations in parsed("annotations")]
    asked = list(dict.fromkeys(task for answer in answers for task, value in answer.items() if _labels(value)))
    surveys = [task for task in asked if any(json_objects(answer.get(task)) for answer in answers)]
    question = choose_question(asked if options.label_columns else surveys or asked, options, table.name)

    volunteer = table.position(options.annotator_column or "user_name")
    gold_standard = table.find(["goldstandard"])
    ballots = []
    keys: set[str] = set()
    for row, answer, subjects in zip(rows, answers, parsed("subject_data"), strict=True):
        if not isinstance(subjects, dict) or not subjects:
            raise table.error(row, "subject_data names no subject. Export the classifications again.")
        labels = _labels(answer.get(question)) or _nothing_here(answer)
        gold = gold_standard is not None and table.rows[row][gold_standard].lower() in ("true", "t", "1")
        for subject, fields in subjects.items():
            frames = _frames(fields if isinstance(fields, dict) else {}, options.image_column)
            keys |= frames.keys()
            for frame in dict.fromkeys(frames.values()) or [subject]:
                ballots.append(Ballot(frame, labels, table.rows[row][volunteer], 1.0, subject, gold=gold))
    notes: list[str] = []
    ballots = _set_aside_mixed(_keep_subjects_apart(ballots, notes), notes)
    if not keys:
        notes.append(
            "No file name was found in subject_data, so subject ids name the images. Name its key with --image-column."
        )
    table.columns = [*sorted(keys), *asked]
    return Reading(
        "zooniverse", ballots, notes, roles={"image": sorted(keys), "labels": [question], "annotator": ["user_name"]}
    )


def _workflow_rows(table: Table, options: ImportOptions) -> list[int]:
    workflows = table.cells(table.position("workflow_id")) if table.has("workflowid") else [""] * len(table.rows)
    distinct = list(dict.fromkeys(workflows))
    if options.workflow not in distinct and (options.workflow or len(distinct) > 1):
        sizes = [f"{workflow} ({counted(workflows.count(workflow), 'row')})" for workflow in distinct[:20]]
        raise InputError(f"{table.name} holds these workflows: {examples(sizes, 20)}. Choose one with --workflow.")
    return [at for at, workflow in enumerate(workflows) if workflow == (options.workflow or distinct[0])]


def _tasks(annotations: Any) -> dict[str, Any]:
    tasks = json_objects(annotations)
    combined = [inner for task in tasks for inner in json_objects(task.get("value")) if "task" in inner]
    return {str(task.get("task")): task.get("value") for task in tasks + combined}


def _labels(value: Any) -> list[str]:
    return json_names([item.get("choice") for item in json_objects(value)]) or json_names(value)


def _nothing_here(answer: dict[str, Any]) -> list[str]:
    """An empty survey is a vote for blank when another task says so."""
    labels = [label for value in answer.values() for label in json_names(value)]
    return list(filter(_NOTHING.fullmatch, labels))[:1]


def _frames(fields: dict[str, Any], key: str | None) -> dict[str, str]:
    """A subject's file names, by key. Several keys with / between them make up a path."""
    texts = {name: "".join(json_names(value)) for name, value in fields.items() if isinstance(value, str | int)}
    if key:
        known = {column_key(name): value for name, value in texts.items()}
        parts = [known.get(column_key(part), "") for part in key.split("/")]
        return {key: "/".join(parts)} if all(parts) else {}
    files = {name: value for name, value in texts.items() if looks_like_image(value)}
    return files or {
        name: value for name, value in texts.items() if value and column_key(name) in ("filename", "imagename")
    }


def _keep_subjects_apart(ballots: list[Ballot], notes: list[str]) -> list[Ballot]:
    """Every camera has an IMG_0001.JPG, so subjects that share a file name must not share their votes."""
    subjects = Counter(image for image, _ in dict.fromkeys((ballot.image, ballot.task) for ballot in ballots))
    if shared := [image for image, count in subjects.items() if count > 1]:
        notes.append(
            f"Several subjects have the same file name, and were kept apart: {examples(shared)}. If a key of "
            "subject_data names their folder, give it with --image-column, as in origin/name."
        )
    return [
        ballot._replace(image=f"subject {ballot.task}/{ballot.image}") if subjects[ballot.image] > 1 else ballot
        for ballot in ballots
    ]


def _set_aside_mixed(ballots: list[Ballot], notes: list[str]) -> list[Ballot]:
    """Where most volunteers name several species they mean "both", and no single label is right."""
    named_several: dict[str, dict[str, bool]] = defaultdict(dict)
    for ballot in ballots:
        if ballot.labels:
            named_several[ballot.task][ballot.annotator] = len(ballot.labels) > 1
    mixed = {subject for subject, voters in named_several.items() if 2 * sum(voters.values()) > len(voters)}
    if frames := dict.fromkeys(ballot.image for ballot in ballots if ballot.task in mixed):
        notes.append(
            f"Set aside {counted(len(mixed), 'subject')} where most volunteers saw several species: {examples(frames)}."
        )
    return [ballot._replace(set_aside=ballot.task in mixed) for ballot in ballots]
