"""People's answers: a log that only grows. An item's last answer counts, unless its action has been retracted."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

import pandas as pd

from d2cnn_core.workspace.database import Database
from d2cnn_core.workspace.projects import stored_rules
from d2cnn_core.workspace.versions import Version

Kind = Literal["review", "audit"]

MIGRATED, SETTLED = "format 1", "settled"
"""The sources of an answer that is older than the log, and of one given in view of the reviewers' disagreement."""

_STANDING = """SELECT item, image, label, kind, who, version, actions.id, source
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
    source: str
    """Empty for an ordinary answer in the app. Else it says which kind of file it came from, or is one of the above."""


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
        yields_to: Callable[[Answer], bool] = lambda answer: False,
        source: str = "",
    ) -> Recorded:
        """One action, on the disk when this returns. An item keeps an answer that the new one `yields_to`."""
        with self._database.transaction() as connection:
            current = {row[0]: Answer(*row) for row in connection.execute(_STANDING, [version.project_id])}
            # Under other merges, the same word is another answer.
            alike = {
                row[0]
                for row in connection.execute("SELECT id FROM versions WHERE rules = ?", [stored_rules(version.rules)])
            }
            new, kept = [], []
            for verdict in verdicts:
                last = current.get(verdict.item)
                if last and yields_to(last):
                    kept += [last] * (last.label != verdict.label)
                elif not (
                    last
                    and last.version_id in alike
                    and (source != SETTLED or last.source == SETTLED)
                    and (last.label, last.kind, last.who) == (verdict.label, kind, who)
                ):
                    new.append(verdict)
            if not new:
                return Recorded(None, new, kept)
            action = connection.execute(
                "INSERT INTO actions (project, version, kind, who, source) VALUES (?, ?, ?, ?, ?) RETURNING id",
                [version.project_id, version.id, kind, who, source],
            ).fetchone()[0]
            connection.executemany("INSERT INTO answers VALUES (?, ?, ?, ?)", [(action, *each) for each in new])
        return Recorded(action, new, kept)

    def add_once(self, version: Version, verdicts: Sequence[Verdict], who: str, source: str) -> Recorded:
        """For a file that is read on every run: what it has said before does not undo what people have said since."""
        rows = self._database.query(
            "SELECT item, label FROM actions JOIN answers ON action = id WHERE project = ? AND source = ?",
            *(version.project_id, source),
        )
        said = set(map(tuple, rows))
        repeated = {verdict.item for verdict in verdicts if (verdict.item, verdict.label) in said}
        return self.add(version, verdicts, "review", who, lambda answer: answer.item in repeated, source)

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

    def last_action(self, project_id: int) -> int:
        """0 if there is none."""
        return self._database.query("SELECT coalesce(max(id), 0) FROM actions WHERE project = ?", project_id)[0][0]

    def has_new_reviews(self, project_id: int) -> bool:
        """Whether any was given or retracted since the workspace was migrated."""
        query = "SELECT 1 FROM actions WHERE project = ? AND kind = 'review' AND source != ? LIMIT 1"
        return bool(self._database.query(query, project_id, MIGRATED))

    def pauses(self, project_id: int) -> list[int]:
        """The seconds between one person's answers in the app, for the latest of them."""
        rows = self._database.query(
            """SELECT strftime('%s', created) - lag(strftime('%s', created)) OVER (PARTITION BY who ORDER BY id)
            FROM actions WHERE project = ? AND source = '' AND retracts IS NULL ORDER BY id DESC LIMIT 200""",
            project_id,
        )
        return [row[0] for row in rows if row[0] is not None]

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
