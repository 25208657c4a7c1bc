"""The workspace's SQLite file and its migrations."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from d2cnn_core.errors import InputError

_NOW = "TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now'))"

# Entry n takes a workspace from format n to n + 1. A released entry never changes.
MIGRATIONS = [
    [
        f"CREATE TABLE datasets (id INTEGER PRIMARY KEY, name TEXT NOT NULL, root TEXT NOT NULL, created {_NOW})",
        f"""CREATE TABLE versions (
            id INTEGER PRIMARY KEY, dataset INTEGER NOT NULL REFERENCES datasets, digest TEXT NOT NULL,
            details TEXT NOT NULL, imported REAL NOT NULL, created {_NOW}, UNIQUE (dataset, digest))""",
        f"""CREATE TABLE runs (
            id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,
            version INTEGER NOT NULL REFERENCES versions, recipe TEXT NOT NULL, note TEXT NOT NULL,
            state TEXT NOT NULL DEFAULT 'waiting', message TEXT NOT NULL DEFAULT '',
            sweep TEXT NOT NULL DEFAULT '', listed INTEGER NOT NULL DEFAULT 1, created {_NOW})""",
        """CREATE TABLE epochs (
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, epoch INTEGER NOT NULL,
            figures TEXT NOT NULL, PRIMARY KEY (run, epoch))""",
        f"""CREATE TABLE decisions (
            id INTEGER PRIMARY KEY AUTOINCREMENT, dataset INTEGER NOT NULL REFERENCES datasets,
            image TEXT NOT NULL, label TEXT, kind TEXT NOT NULL, action INTEGER NOT NULL, created {_NOW})""",
        "CREATE INDEX decisions_by_action ON decisions (dataset, action)",
    ]
]


class Database:
    """Connects anew for each use, so that threads and processes can share it."""

    def __init__(self, folder: Path) -> None:
        if folder.is_file():
            raise InputError(f"The workspace {folder} is a file. Choose a folder.")
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / "workspace.sqlite"
        found = self.query("PRAGMA user_version")[0][0]
        if found > len(MIGRATIONS):
            raise InputError(
                f"The workspace {folder} has format {found}, from a newer D²CNN Studio; this one reads up to "
                f"{len(MIGRATIONS)}. It was left untouched. Upgrade, or choose another workspace."
            )
        if found < len(MIGRATIONS):
            self._migrate()

    def _migrate(self) -> None:
        with self.transaction() as connection:
            # Read again under the lock, since another process may have got here first.
            found = connection.execute("PRAGMA user_version").fetchone()[0]
            for version, statements in enumerate(MIGRATIONS[found:], found + 1):
                for statement in (*statements, f"PRAGMA user_version = {version}"):
                    connection.execute(statement)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, timeout=60, isolation_level=None)
        connection.row_factory = sqlite3.Row
        return connection

    def query(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with closing(self._connect()) as connection:
            return connection.execute(sql, values).fetchall()

    def change(self, sql: str, *values: object) -> None:
        with self.transaction() as connection:
            connection.execute(sql, values)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(self._connect()) as connection, connection:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("BEGIN IMMEDIATE")
            yield connection
