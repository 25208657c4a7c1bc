"""How each annotator's votes compare with the cleaned labels."""

import numpy as np
import pandas as pd

from d2cnn_core.analysis.scoring import Interval, wilson_interval
from d2cnn_core.data.dataset import Dataset

COLUMNS = ["annotator", "votes", "estimated_accuracy", "usual_confusions", "low", "high", "likely_mistakes"]


def annotator_table(dataset: Dataset, label: np.ndarray) -> pd.DataFrame:
    """First come those whose accuracy is most surely low: the top of its 95% interval ranks them.

    `label` has a class for each image of the dataset, or a negative number.
    """
    votes = dataset.votes[dataset.votes["annotator"] >= 0]
    votes = votes.assign(cleaned=label[votes["row"]])
    judged = votes[votes["cleaned"].between(0, len(dataset.classes) - 1)]
    wrong = judged[judged["label"] != judged["cleaned"]]
    mistakes = wrong.groupby(["annotator", "cleaned", "label"], as_index=False)["count"].sum()
    usual = mistakes.sort_values("count", ascending=False, kind="stable").groupby("annotator").head(3)
    names = dataset.classes
    texts = pd.Series(
        [
            f"{names[cleaned]} → {names[voted]} ({count:g})"
            for _, cleaned, voted, count in usual.itertuples(index=False)
        ],
        index=usual["annotator"],
        dtype=str,
    )

    def per_annotator(rows: pd.DataFrame) -> pd.Series:
        return pd.Series(np.bincount(rows["annotator"], rows["count"], len(dataset.annotators)), dtype=float)

    mistaken, cast = per_annotator(wrong), per_annotator(judged)
    unknown = Interval(np.nan, np.nan, np.nan)
    intervals = [wilson_interval(n - bad, n) if n else unknown for bad, n in zip(mistaken, cast, strict=True)]
    accuracy = pd.DataFrame(intervals, columns=Interval._fields, dtype=float).round(4)
    columns = (
        pd.Series(dataset.annotators, dtype=str),
        per_annotator(votes).round(6),
        accuracy["estimate"],
        texts.groupby(level=0).agg("; ".join).reindex(range(len(dataset.annotators)), fill_value=""),
        *(accuracy["low"], accuracy["high"], mistaken.round(6)),
    )
    table = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
    return table.sort_values(["high", "low"], ignore_index=True)


def disputed_votes(dataset: Dataset, label: np.ndarray, annotator: str) -> pd.Series:
    """By row, the class that this annotator voted for where the label is another."""
    votes = dataset.votes[dataset.votes["annotator"] == dataset.annotators.index(annotator)]
    cleaned = label[votes["row"]]
    return votes[(cleaned >= 0) & (cleaned != votes["label"])].groupby("row")["label"].first()
