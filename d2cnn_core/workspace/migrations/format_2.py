"""Format 2: projects, items that are known by their content, and answers as a log that only grows."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from d2cnn_core.data.names import spelling_key, unused_name
from d2cnn_core.files import UNREADABLE, content_hash, read_array
from d2cnn_core.workspace.migrations.format_1 import NOW

_IN_PROJECT = "project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE"
_OF_VERSION = "version INTEGER NOT NULL REFERENCES versions ON DELETE CASCADE"
_NO_RULES = '{"rename": {}, "ignore": []}'

_TABLES = [
    f"""CREATE TABLE projects (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, rules TEXT NOT NULL,
        run_in_use INTEGER REFERENCES runs ON DELETE SET NULL, opened REAL NOT NULL DEFAULT 0, created {NOW},
        audit_reach INTEGER NOT NULL DEFAULT -1)""",
    f"""CREATE TABLE new_versions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, {_IN_PROJECT}, root TEXT NOT NULL, digest TEXT NOT NULL,
        summary TEXT NOT NULL, classes TEXT NOT NULL, rules TEXT NOT NULL, labels TEXT NOT NULL,
        imported REAL NOT NULL, created {NOW}, items BLOB NOT NULL)""",
    f"CREATE TABLE sources ({_IN_PROJECT}, path TEXT NOT NULL, PRIMARY KEY (project, path))",
    f"""CREATE TABLE items (
        id INTEGER PRIMARY KEY, {_IN_PROJECT}, path TEXT NOT NULL, checksum TEXT NOT NULL, picture TEXT NOT NULL)""",
    "CREATE INDEX items_by_project ON items (project)",
    f"""CREATE TABLE actions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, {_IN_PROJECT}, {_OF_VERSION}, kind TEXT NOT NULL, who TEXT NOT NULL,
        source TEXT NOT NULL DEFAULT '', retracts INTEGER UNIQUE REFERENCES actions ON DELETE CASCADE,
        created {NOW})""",
    "CREATE INDEX actions_by_project ON actions (project)",
    """CREATE TABLE answers (
        action INTEGER NOT NULL REFERENCES actions ON DELETE CASCADE, item INTEGER NOT NULL, image TEXT NOT NULL,
        label TEXT)""",
    "CREATE INDEX answers_by_action ON answers (action)",
    f"""CREATE TABLE exports (
        {_OF_VERSION}, digest TEXT NOT NULL, last_action INTEGER NOT NULL, created {NOW},
        PRIMARY KEY (version, digest))""",
]


@dataclass
class _Question:
    """The versions of one old dataset that ask the same thing. It becomes a project."""

    classes: set[str] = field(default_factory=set)
    versions: list[sqlite3.Row] = field(default_factory=list)
    project: int = 0
    items: dict[str, int] = field(default_factory=dict)


def _convert_datasets(connection: sqlite3.Connection, folder: Path) -> None:
    for dataset in connection.execute("SELECT * FROM datasets ORDER BY id").fetchall():
        versions = connection.execute("SELECT * FROM versions WHERE dataset = ? ORDER BY id", [dataset["id"]])
        questions = _questions(versions.fetchall(), folder)
        for question in questions:
            _add_project(connection, folder, dataset, question)
        _convert_decisions(connection, dataset["id"], questions)


def _classes(folder: Path, version: sqlite3.Row) -> list[str]:
    with suppress(*UNREADABLE):
        return json.loads((folder / "datasets" / version["digest"] / "names.json").read_bytes())["classes"]
    return []


def _questions(versions: list[sqlite3.Row], folder: Path) -> list[_Question]:
    """Merges were not stored, so only labels with hardly a class in common count as another question."""
    questions: list[_Question] = []
    for version in versions:
        classes = set(map(spelling_key, _classes(folder, version)))
        same = [each for each in questions if 2 * len(each.classes & classes) >= min(len(each.classes), len(classes))]
        question = same[0] if same else _Question()
        questions += [question] * (not same)
        question.classes |= classes
        question.versions.append(version)
    return questions


def _add_project(connection: sqlite3.Connection, folder: Path, dataset: sqlite3.Row, question: _Question) -> None:
    name = unused_name(dataset["name"], {row[0] for row in connection.execute("SELECT name FROM projects")})
    question.project = connection.execute(
        "INSERT INTO projects (name, rules, created) VALUES (?, ?, ?) RETURNING id",
        [name, _NO_RULES, question.versions[0]["created"]],
    ).fetchone()[0]
    pictures = _cached_pictures(folder, folder / dataset["root"])
    # The newest first, since an item takes its content from the first version that names it.
    for version in sorted(question.versions, key=lambda version: -version["imported"]):
        items = [
            _item(connection, question, path, checksum, pictures.get(path, ""))
            for path, checksum in _checksums(folder / "datasets" / version["digest"]).items()
        ]
        details = json.loads(version["details"])
        connection.execute(
            "INSERT INTO new_versions VALUES (?, ?, ?, ?, ?, ?, ?, '[]', ?, ?, ?)",
            [
                *(version["id"], question.project, dataset["root"], version["digest"], details["summary"]),
                *(json.dumps(_classes(folder, version)), _NO_RULES, version["imported"], version["created"]),
                np.array(items, "<i8").tobytes(),
            ],
        )
        connection.executemany(
            "INSERT OR IGNORE INTO sources VALUES (?, ?)",
            [(question.project, path) for path in (dataset["root"], *details["sources"])],
        )


def _item(connection: sqlite3.Connection, question: _Question, path: str, checksum: str = "", picture: str = "") -> int:
    if path not in question.items:
        question.items[path] = connection.execute(
            "INSERT INTO items VALUES (NULL, ?, ?, ?, ?) RETURNING id", [question.project, path, checksum, picture]
        ).fetchone()[0]
    return question.items[path]


def _checksums(files: Path) -> dict[str, str]:
    """By path. Only features have one here, since the images may be out of reach. Damaged files give none."""
    with suppress(OSError, *UNREADABLE):
        paths, features = pd.read_parquet(files / "images.parquet")["image"], read_array(files / "features.npy")
        if features is None:
            return dict.fromkeys(paths, "")
        return {path: content_hash(vector.tobytes()) for path, vector in zip(paths, np.asarray(features), strict=True)}
    return {}


def _cached_pictures(folder: Path, root: Path) -> dict[str, str]:
    """What the images looked like when they were last shown."""
    address = f"{(folder / 'cache' / 'images.sqlite').as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as cache:
        return dict(cache.execute("SELECT path, digest FROM files WHERE root = ?", [str(root)]))
    return {}


def _convert_decisions(connection: sqlite3.Connection, dataset_id: int, questions: list[_Question]) -> None:
    """A decision goes to each question that has its class, or else to all of them."""
    actions: dict[tuple[int, int], int] = {}
    for made in connection.execute("SELECT * FROM decisions WHERE dataset = ? ORDER BY id", [dataset_id]).fetchall():
        asking = [question for question in questions if spelling_key(made["label"] or "") in question.classes]
        for question in asking or questions:
            if (key := (question.project, made["action"])) not in actions:
                actions[key] = connection.execute(
                    "INSERT INTO actions (project, version, kind, who, source, created) "
                    "VALUES (?, ?, ?, '', 'format 1', ?) RETURNING id",
                    [question.project, question.versions[0]["id"], made["kind"], made["created"]],
                ).fetchone()[0]
            connection.execute(
                "INSERT INTO answers VALUES (?, ?, ?, ?)",
                [actions[key], _item(connection, question, made["image"]), made["image"], made["label"]],
            )


STEPS: list[str | Callable[[sqlite3.Connection, Path], None]] = [
    *_TABLES,
    _convert_datasets,
    "DROP TABLE decisions",
    "DROP TABLE versions",
    "DROP TABLE datasets",
    "ALTER TABLE new_versions RENAME TO versions",
    "ALTER TABLE runs ADD COLUMN folder TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE runs ADD COLUMN settings TEXT",
    "ALTER TABLE runs ADD COLUMN wish TEXT NOT NULL DEFAULT '{}'",
    "ALTER TABLE runs ADD COLUMN origin INTEGER REFERENCES runs ON DELETE SET NULL",
    "ALTER TABLE runs ADD COLUMN hardware TEXT NOT NULL DEFAULT ''",
    "CREATE TABLE used_names (name TEXT PRIMARY KEY)",
    "INSERT INTO used_names SELECT name FROM runs UNION SELECT sweep FROM runs",
    # Format 1 stored overruling as on unless it was forbidden, so on was nobody's choice.
    "UPDATE runs SET recipe = json_remove(recipe, '$.overrule') WHERE json_extract(recipe, '$.overrule')",
    """UPDATE runs SET folder = id, recipe = json_set(
        recipe, '$.augmentation', iif(json_extract(recipe, '$.schedule') = 'paper', 'random', 'balanced'))""",
]
