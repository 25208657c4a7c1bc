"""Datasets and their versions. A dataset is an image root; each import of labels for it is an unchanging version."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from d2cnn_core.data.dataset import Dataset
from d2cnn_core.data.importing.report import summarise
from d2cnn_core.files import atomic_write, write_array
from d2cnn_core.workspace.database import Database

_SELECT = "SELECT versions.*, name, root FROM versions JOIN datasets ON datasets.id = dataset"


@dataclass(frozen=True)
class Version:
    id: int
    dataset_id: int
    name: str
    root: Path
    folder: Path
    summary: str
    sources: tuple[str, ...]
    """The files that it was imported from, which no export may overwrite."""

    @property
    def dataset(self) -> Dataset:
        return _load(self.folder)

    @property
    def truth(self) -> np.ndarray | None:
        return _optional_array(self.folder / "truth.npy")


@lru_cache(maxsize=4)
def _load(folder: Path) -> Dataset:
    """Safe to keep: the folder is named after its content."""
    return Dataset(
        pd.read_parquet(folder / "images.parquet"),
        pd.read_parquet(folder / "votes.parquet"),
        features=_optional_array(folder / "features.npy"),
        **json.loads((folder / "names.json").read_bytes()),
    )


def _optional_array(path: Path) -> np.ndarray | None:
    return np.load(path, mmap_mode="r") if path.exists() else None


class Datasets:
    def __init__(self, database: Database, workspace: Path) -> None:
        self._database, self._workspace = database, workspace

    def add(
        self, dataset: Dataset, truth: np.ndarray | None, root: Path, name: str, sources: Sequence[Path]
    ) -> Version:
        digest = self._write(dataset, truth)
        with self._database.transaction() as connection:
            known = connection.execute("SELECT id FROM datasets WHERE root = ?", [self._stored(root)]).fetchone()
            dataset_id = (
                known[0]
                if known
                else connection.execute(
                    "INSERT INTO datasets (name, root) VALUES (?, ?)", [name, self._stored(root)]
                ).lastrowid
            )
            key = [dataset_id, digest]
            earlier = connection.execute(
                "SELECT details FROM versions WHERE dataset = ? AND digest = ?", key
            ).fetchone()
            files = {*(json.loads(earlier[0])["sources"] if earlier else ()), *map(self._stored, sources)}
            connection.execute(
                "INSERT INTO versions (dataset, digest, details, imported) VALUES (?, ?, ?, ?) "
                "ON CONFLICT (dataset, digest) DO UPDATE SET details = excluded.details, imported = excluded.imported",
                [*key, json.dumps({"summary": summarise(dataset), "sources": sorted(files)}), time.time()],
            )
            return self._version(connection.execute(f"{_SELECT} WHERE dataset = ? AND digest = ?", key).fetchone())

    def _write(self, dataset: Dataset, truth: np.ndarray | None) -> str:
        names = json.dumps(
            {"classes": dataset.classes, "annotators": dataset.annotators, "studio_control": dataset.studio_control}
        ).encode()
        files = {
            "images.parquet": dataset.images.to_parquet(index=False),
            "votes.parquet": dataset.votes.to_parquet(index=False),
            "names.json": names,
        }
        arrays = {
            name: array
            for name, array in (("truth.npy", truth), ("features.npy", dataset.features))
            if array is not None
        }
        pieces = {name: np.array_split(array, -(-len(array) // 50_000)) for name, array in arrays.items()}
        fingerprint = hashlib.blake2b(b"".join(files.values()), digest_size=12)
        for chunks in pieces.values():
            for chunk in chunks:
                fingerprint.update(chunk.tobytes())
        folder = self._workspace / "datasets" / fingerprint.hexdigest()
        for name, content in files.items():
            if not (folder / name).exists():
                with atomic_write(folder / name) as file:
                    file.write(content)
        for name, chunks in pieces.items():
            if not (folder / name).exists():
                write_array(folder / name, len(dataset), chunks)
        return folder.name

    def _stored(self, path: Path) -> str:
        """Relative for what lies inside the workspace, so that the whole folder can move."""
        return (path.relative_to(self._workspace) if path.is_relative_to(self._workspace) else path).as_posix()

    def _version(self, row: sqlite3.Row) -> Version:
        details = json.loads(row["details"])
        return Version(
            row["id"],
            row["dataset"],
            row["name"],
            self._workspace / row["root"],
            self._workspace / "datasets" / row["digest"],
            details["summary"],
            tuple(str(self._workspace / source) for source in details["sources"]),
        )

    def version(self, version_id: int) -> Version:
        return self._version(self._database.query(f"{_SELECT} WHERE versions.id = ?", version_id)[0])

    def latest(self) -> list[Version]:
        """Each dataset's last imported version, the newest first."""
        rows = self._database.query(
            f"{_SELECT} WHERE imported = (SELECT max(imported) FROM versions WHERE dataset = datasets.id) ORDER BY "
            "imported DESC"
        )
        return [self._version(row) for row in rows]

    def relocate(self, dataset_id: int, root: Path) -> None:
        with self._database.transaction() as connection:
            other = connection.execute(
                "SELECT id FROM datasets WHERE root = ? AND id != ?", [self._stored(root), dataset_id]
            ).fetchone()
            if other:
                self._absorb(connection, other[0], dataset_id)
            connection.execute("UPDATE datasets SET root = ? WHERE id = ?", [self._stored(root), dataset_id])

    def _absorb(self, connection: sqlite3.Connection, other: int, into: int) -> None:
        """The moved folder was imported again before anyone said that it had moved: the two are one dataset."""
        twins = connection.execute(
            "SELECT kept.id, twin.id FROM versions kept JOIN versions twin USING (digest) WHERE kept.dataset = ? "
            "AND twin.dataset = ?",
            [into, other],
        ).fetchall()
        for kept, twin in twins:
            connection.execute("UPDATE runs SET version = ? WHERE version = ?", [kept, twin])
            connection.execute("DELETE FROM versions WHERE id = ?", [twin])
        connection.execute("UPDATE versions SET dataset = ? WHERE dataset = ?", [into, other])
        connection.execute("UPDATE decisions SET dataset = ? WHERE dataset = ?", [into, other])
        connection.execute("DELETE FROM datasets WHERE id = ?", [other])

    def keep_upload(self, name: str, content: bytes) -> Path:
        """A copy inside the workspace, in a folder named after its content."""
        path = (
            self._workspace
            / "uploads"
            / hashlib.blake2b(content, digest_size=8).hexdigest()
            / Path(name.replace("\\", "/")).name
        )
        if not path.is_file():
            with atomic_write(path) as file:
                file.write(content)
        return path
