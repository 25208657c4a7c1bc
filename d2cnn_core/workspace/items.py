"""Items: what gets a label. One keeps its id when its file moves, and a new picture at its path gets a new id.

Its content is known twice over, since either may change alone: the checksum of the file when a program edits its
tags, and the digest of its thumbnail when the decoder is upgraded. Both are empty until the file has been read.
"""

import json
import sqlite3

import numpy as np
import pandas as pd

from d2cnn_core.workspace.database import Database

CONTENT = ["path", "checksum", "picture"]
_SAME_ITEM = (["path", "checksum"], ["path", "picture"], ["checksum"], ["picture"])


def has_content(table: pd.DataFrame) -> np.ndarray:
    return ((table["checksum"] != "") | (table["picture"] != "")).to_numpy()


def match_items(known: pd.DataFrame, contents: pd.DataFrame) -> np.ndarray:
    """The id in `known` of each row of `contents`, or 0. No item is matched twice."""
    ids = np.zeros(len(contents), np.int64)
    # Copies of one picture pair off in the order of their paths, and of two items at one path the later comes first.
    rows = contents[CONTENT].assign(row=np.arange(len(contents)), seen=has_content(contents)).sort_values("path")
    items = known.assign(seen=has_content(known)).sort_values(["path", "id"], ascending=[True, False])

    def pair(keys: list[str], new: pd.DataFrame, old: pd.DataFrame) -> None:
        free = new[ids[new["row"]] == 0], old[~old["id"].isin(ids)]
        if not (free[0].empty or free[1].empty):
            left, right = (side.assign(copy=side.groupby(keys).cumcount()) for side in free)
            pairs = left.merge(right, on=[*keys, "copy"])
            ids[pairs["row"]] = pairs["id"]

    for keys in _SAME_ITEM:
        pair(keys, rows[rows[keys[-1]] != ""], items)
    # Where either side's content is unknown, the path is all there is to go by.
    pair(["path"], rows, items[~items["seen"]])
    pair(["path"], rows[~rows["seen"]], items)
    return ids


def _known(connection: sqlite3.Connection, project_id: int) -> pd.DataFrame:
    return pd.read_sql(
        "SELECT id, path, checksum, picture FROM items WHERE project = ?", connection, params=[project_id]
    )


def register_items(connection: sqlite3.Connection, project_id: int, contents: pd.DataFrame) -> np.ndarray:
    """Each row's item, added if it is new."""
    known = _known(connection, project_id)
    ids = match_items(known, contents)
    new = ids == 0
    ids[new] = connection.execute("SELECT coalesce(max(id), 0) + 1 FROM items").fetchone()[0] + np.arange(new.sum())
    changed = (known.set_index("id").reindex(ids)[CONTENT].to_numpy() != contents[CONTENT].to_numpy()).any(axis=1)
    written = contents[CONTENT].assign(id=ids, project=project_id)[new | (changed & has_content(contents))]
    connection.executemany(
        "INSERT OR REPLACE INTO items (path, checksum, picture, id, project) VALUES (?, ?, ?, ?, ?)",
        written.itertuples(index=False, name=None),
    )
    return ids


class Items:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of_project(self, project_id: int) -> pd.DataFrame:
        """id, path, checksum and picture."""
        with self._database.reading() as connection:
            return _known(connection, project_id)

    def contents(self, ids: np.ndarray) -> pd.DataFrame:
        """checksum and picture, in the order asked for."""
        rows = self._database.query(
            "SELECT coalesce(checksum, ''), coalesce(picture, '') FROM json_each(?) AS asked "
            "LEFT JOIN items ON items.id = value ORDER BY key",
            json.dumps(ids.tolist()),
        )
        return pd.DataFrame(map(tuple, rows), columns=["checksum", "picture"], dtype=str)

    def learn(self, ids: np.ndarray, contents: pd.DataFrame) -> None:
        with self._database.transaction() as connection:
            connection.executemany(
                "UPDATE items SET checksum = ?, picture = ? WHERE id = ?",
                zip(contents["checksum"], contents["picture"], ids.tolist(), strict=True),
            )
