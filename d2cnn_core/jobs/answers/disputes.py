"""The images on which reviewers disagree."""

from collections import defaultdict

import pandas as pd

from d2cnn_core.data.names import spelling_key
from d2cnn_core.jobs.answers.recording import NONE_OR_SEVERAL
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.answers import SETTLED
from d2cnn_core.workspace.versions import Version

DISPUTE_COLUMN = "reviewers_said"
"""A file that comes back with this column settles its images."""


def disputes(workspace: Workspace, version: Version) -> dict[int, dict[str, str]]:
    """For each such row, what each reviewer last said. Answers from before one that settled it no longer count."""
    said: dict[int, dict[str, str]] = defaultdict(dict)
    for answer in workspace.answers.standing(version.project_id):
        if answer.source == SETTLED:
            said[answer.item].clear()
        label = NONE_OR_SEVERAL if answer.label is None else version.rules.apply(answer.label)
        if answer.who and label is not None:
            said[answer.item][answer.who] = label
    differing = {item: each for item, each in said.items() if len(set(map(spelling_key, each.values()))) > 1}
    rows = pd.Index(workspace.versions.items(version)).get_indexer(list(differing))
    return {int(row): each for row, each in zip(rows, differing.values(), strict=True) if row >= 0}


def describe_dispute(said: dict[str, str]) -> str:
    return "; ".join(f"{who}: {label}" for who, label in said.items())
