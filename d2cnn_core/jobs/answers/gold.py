"""A labelling tool's gold labels, as answers."""

import pandas as pd

from d2cnn_core.jobs.answers.recording import describe_recorded
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.answers import Recorded, Verdict
from d2cnn_core.workspace.versions import Version

_GOLD = "gold"


def record_gold(workspace: Workspace, version: Version, gold: pd.DataFrame) -> list[str]:
    """Importing the same export again does not undo what people have said since."""
    if gold.empty:
        return []
    gold = gold.assign(item=workspace.versions.items(version)[version.dataset.names.get_indexer(gold["image"])])
    every = [
        workspace.answers.add_once(
            version, list(map(Verdict._make, labels[list(Verdict._fields)].itertuples(index=False))), str(who), _GOLD
        )
        for who, labels in gold.groupby("annotator")
    ]
    verdicts, kept = ([each for recorded in every for each in getattr(recorded, name)] for name in ("verdicts", "kept"))
    return describe_recorded(Recorded(None, verdicts, kept), len(gold), "the gold labels")
