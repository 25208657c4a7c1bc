"""People's answers: a log that only grows. An item's last answer counts, unless its action has been retracted."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

import pandas as pd

from d2cnn_core.workspace.database import Database
from d2cnn_core.workspace.versions import Version

Kind = Literal["review", "audit"]

_STANDING = """SELECT item, image, label, kind, who, version, actions.id
    FROM actions JOIN answers ON action = actions.id
    WHERE project = ? AND NOT EXISTS (SELECT 1 FROM actions AS later WHERE later.retracts = actions.id)
    ORDER BY actions.id, answers.rowid"""


class Verdict(NamedTuple):
    item: int
    image: str
    """What the item was called."""
    label: str | None
    """None for "none or several"."""


class Answer(NamedTuple):
    item: int
    image: str
    label: str | None
    kind: Kind
    who: str
    version_id: int
    """The labels that the person had before them, whose merges say what the class meant."""
    action: int


class Recorded(NamedTuple):
    action: int | None
    """None if there was nothing new."""
    verdicts: list[Verdict]
    kept: list[Answer]
    """Later answers that say otherwise, and stay."""


class Answers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self,
        version: Version,
        verdicts: Iterable[Verdict],
        kind: Kind,
        who: str,
        since: int | None = None,
        own: Collection[int] = (),
        source: str = "",
    ) -> Recorded:
        """One action, on the disk when this returns.

        `since` is the last action that the person knew of. An item answered after it, other than by one of
        their `own` actions, is left alone.
        """
        with self._database.transaction() as connection:
            current = {row[0]: Answer(*row) for row in connection.execute(_STANDING, [version.project_id])}
            new, kept = [], []
            for verdict in verdicts:
                last = current.get(verdict.item)
                if last and since is not None and last.action > since and last.action not in own:
                    kept += [last] * (last.label != verdict.label)
                elif not last or (last.label, last.kind, last.who) != (verdict.label, kind, who):
                    new.append(verdict)
            if not new:
                return Recorded(None, new, kept)
            action = connection.execute(
                "INSERT INTO actions (project, version, kind, who, source) VALUES (?, ?, ?, ?, ?) RETURNING id",
                [version.project_id, version.id, kind, who, source],
            ).fetchone()[0]
            connection.executemany("INSERT INTO answers VALUES (?, ?, ?, ?)", [(action, *each) for each in new])
        return Recorded(action, new, kept)

    def retract(self, action: int, who: str) -> None:
        self._database.change(
            "INSERT OR IGNORE INTO actions (project, version, kind, who, retracts) "
            "SELECT project, version, kind, ?, id FROM actions WHERE id = ?",
            *(who, action),
        )

    def standing(self, project_id: int) -> list[Answer]:
        """Every answer that was not retracted, the oldest first."""
        return [Answer(*row) for row in self._database.query(_STANDING, project_id)]

    def current(self, project_id: int) -> dict[int, Answer]:
        return {answer.item: answer for answer in self.standing(project_id)}

    def last_action(self, project_id: int, source: str | None = None) -> int:
        """0 if there is none."""
        return self._database.query(
            "SELECT coalesce(max(id), 0) FROM actions WHERE project = ? AND source = coalesce(?, source)",
            *(project_id, source),
        )[0][0]

    def log(self, project_id: int) -> pd.DataFrame:
        """One row for each answer, and another when it was retracted."""
        with self._database.reading() as connection:
            return pd.read_sql(
                """SELECT image, label AS answer, kind, iif(retracts IS NULL, 'answer', 'retraction') AS event, who,
                    created AS "when", item FROM actions JOIN answers ON action = coalesce(retracts, actions.id)
                WHERE project = ? ORDER BY actions.id, answers.rowid""",
                connection,
                params=[project_id],
            )
