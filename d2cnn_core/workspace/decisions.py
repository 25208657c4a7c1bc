"""People's answers. They belong to the dataset and name images and classes, so they outlive runs and versions."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from d2cnn_core.workspace.database import Database

Kind = Literal["review", "audit"]


class Decision(NamedTuple):
    label: str | None
    """None for "none or several"."""
    kind: Kind


class Decisions:
    """A log in which an image's last entry counts, so that undoing brings back the one before."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, dataset_id: int, labels: Mapping[str, str | None], kind: Kind = "review") -> None:
        """One action, on the disk when this returns."""
        with self._database.transaction() as connection:
            action = connection.execute("SELECT coalesce(max(id), 0) + 1 FROM decisions").fetchone()[0]
            connection.executemany(
                "INSERT INTO decisions (dataset, image, label, kind, action) VALUES (?, ?, ?, ?, ?)",
                [(dataset_id, image, label, kind, action) for image, label in labels.items()],
            )

    def undo(self, dataset_id: int, kind: Kind = "review") -> list[str]:
        """Take back the last action of this kind, and name its images."""
        with self._database.transaction() as connection:
            rows = connection.execute(
                "DELETE FROM decisions WHERE dataset = :dataset AND action = "
                "(SELECT max(action) FROM decisions WHERE dataset = :dataset AND kind = :kind) RETURNING image",
                {"dataset": dataset_id, "kind": kind},
            ).fetchall()
        return [row[0] for row in rows]

    def current(self, dataset_id: int, kind: Kind | None = None) -> dict[str, Decision]:
        """Each image's last decision, of one kind or of any."""
        rows = self._database.query(
            "SELECT image, label, kind FROM decisions WHERE dataset = ? ORDER BY id", dataset_id
        )
        return {image: Decision(label, made) for image, label, made in rows if kind in (None, made)}
