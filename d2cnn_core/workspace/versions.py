"""A project's versions. Each is one import of labels, and never changes, though its images may move."""

import json
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from d2cnn_core.data.dataset import Dataset
from d2cnn_core.data.importing.assembly import Imported
from d2cnn_core.data.importing.report import summarise
from d2cnn_core.data.importing.rules import ClassRules
from d2cnn_core.errors import GoneError
from d2cnn_core.workspace.database import Database
from d2cnn_core.workspace.dataset_files import optional_array, read_dataset, write_dataset
from d2cnn_core.workspace.items import register_items
from d2cnn_core.workspace.projects import Project, start_project, stored_rules

_SELECT = """SELECT versions.id, project, name, root, digest, summary, classes, versions.rules, labels, imported
    FROM versions JOIN projects ON projects.id = project"""


@dataclass(frozen=True)
class Version:
    id: int
    project_id: int
    name: str
    """The project's."""
    root: Path
    folder: Path
    summary: str
    classes: list[str]
    rules: ClassRules
    """The merges and ignores that it was read with."""
    labels: tuple[Path, ...]
    """Its label files."""

    @property
    def dataset(self) -> Dataset:
        return read_dataset(self.folder)

    @property
    def truth(self) -> np.ndarray | None:
        return optional_array(self.folder / "truth.npy")


class Versions:
    def __init__(self, database: Database, workspace: Path) -> None:
        self._database, self._workspace = database, workspace

    def write_files(self, imported: Imported) -> str:
        return write_dataset(self._workspace / "datasets", imported.dataset, imported.truth)

    def add(self, imported: Imported, digest: str, project: Project | str, keep_rules: bool = False) -> Version:
        """To a project, or to a new one of about this name. `keep_rules` makes the import's rules the project's."""
        assert imported.contents is not None
        root, rules = self._stored(imported.root), stored_rules(imported.rules)
        with self._database.transaction() as connection:
            project_id = start_project(connection, project, imported.rules) if isinstance(project, str) else project.id
            if keep_rules:
                connection.execute("UPDATE projects SET rules = ? WHERE id = ?", [rules, project_id])
            items = register_items(connection, project_id, imported.contents).astype("<i8").tobytes()
            same = connection.execute(
                "SELECT id FROM versions WHERE project = ? AND digest = ? AND rules = ? AND items = ?",
                [project_id, digest, rules, items],
            ).fetchone()
            version_id = connection.execute(
                "INSERT INTO versions (id, project, root, digest, summary, classes, rules, labels, imported, items) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE "
                "SET root = excluded.root, labels = excluded.labels, imported = excluded.imported RETURNING id",
                [
                    *(same and same[0], project_id, root, digest, summarise(imported.dataset)),
                    *(
                        json.dumps(imported.dataset.classes),
                        rules,
                        json.dumps(list(map(self._stored, imported.labels))),
                    ),
                    *(time.time(), items),
                ],
            ).fetchone()[0]
            self._protect(connection, project_id, imported.inputs)
        return self.get(version_id)

    def with_contents(self, version: Version, contents: pd.DataFrame) -> Version:
        """The same labels for the files as they are now. If some were replaced, it is a new version after this one."""
        with self._database.transaction() as connection:
            items = register_items(connection, version.project_id, contents).astype("<i8").tobytes()
            row = (
                connection.execute(
                    "SELECT id FROM versions WHERE project = ? AND digest = ? AND rules = ? AND items = ?",
                    [version.project_id, version.folder.name, stored_rules(version.rules), items],
                ).fetchone()
                or connection.execute(
                    "INSERT INTO versions (project, root, digest, summary, classes, rules, labels, imported, items) "
                    "SELECT project, root, digest, summary, classes, rules, labels, imported, ? FROM versions "
                    "WHERE id = ? RETURNING id",
                    [items, version.id],
                ).fetchone()
            )
        return self.get(row[0])

    def _stored(self, path: Path) -> str:
        """Relative for what lies inside the workspace, so that the whole folder can move."""
        return (path.relative_to(self._workspace) if path.is_relative_to(self._workspace) else path).as_posix()

    def _where(self, condition: str, *values: object) -> list[Version]:
        return [
            Version(
                *(row["id"], row["project"], row["name"], self._workspace / row["root"]),
                *(self._workspace / "datasets" / row["digest"], row["summary"], json.loads(row["classes"])),
                ClassRules(**json.loads(row["rules"])),
                tuple(self._workspace / file for file in json.loads(row["labels"])),
            )
            for row in self._database.query(f"{_SELECT} WHERE {condition} ORDER BY imported DESC, 1 DESC", *values)
        ]

    def get(self, version_id: int) -> Version:
        if found := self._where("versions.id = ?", version_id):
            return found[0]
        raise GoneError("This project was deleted.")

    def all(self, project_id: int | None = None) -> list[Version]:
        """The last imported first."""
        return self._where("1") if project_id is None else self._where("project = ?", project_id)

    def latest(self, project_id: int) -> Version:
        if found := self.all(project_id):
            return found[0]
        raise GoneError("This project was deleted.")

    def items(self, version: Version) -> np.ndarray:
        """The item of each of its images."""
        rows = self._database.query("SELECT items FROM versions WHERE id = ?", version.id)
        if not rows:
            raise GoneError("This project was deleted.")
        if rows[0][0]:
            return np.frombuffer(rows[0][0], "<i8")
        # Its files were damaged when the workspace was migrated, and have been mended since.
        unknown = pd.DataFrame({"path": version.dataset.names, "checksum": "", "picture": ""})
        with self._database.transaction() as connection:
            items = register_items(connection, version.project_id, unknown).astype("<i8")
            connection.execute("UPDATE versions SET items = ? WHERE id = ?", [items.tobytes(), version.id])
        return items

    def relocate(self, version: Version, root: Path) -> None:
        """With every version of the project whose images lay in the same place."""
        with self._database.transaction() as connection:
            connection.execute(
                "UPDATE versions SET root = ? WHERE project = ? AND root = ?",
                [self._stored(root), version.project_id, self._stored(version.root)],
            )
            self._protect(connection, version.project_id, [root])

    def protect(self, project_id: int, file: Path) -> None:
        with self._database.transaction() as connection:
            self._protect(connection, project_id, [file])

    def _protect(self, connection: sqlite3.Connection, project_id: int, paths: Iterable[Path]) -> None:
        connection.executemany(
            "INSERT OR IGNORE INTO sources VALUES (?, ?)", [(project_id, self._stored(path)) for path in paths]
        )

    def sources(self) -> list[Path]:
        """Every file and image folder that an import has read, which no export may overwrite."""
        return [self._workspace / row[0] for row in self._database.query("SELECT DISTINCT path FROM sources")]
