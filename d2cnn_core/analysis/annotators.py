"""How each annotator's votes compare with the cleaned labels."""

import numpy as np
import pandas as pd

from d2cnn_core.data.dataset import Dataset

COLUMNS = ["annotator", "votes", "estimated_accuracy", "usual_confusions"]


def annotator_table(dataset: Dataset, label: np.ndarray) -> pd.DataFrame:
    """The busiest first. `label` has a class for each image of the dataset, or a negative number."""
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

    columns = (
        pd.Series(dataset.annotators, dtype=str),
        per_annotator(votes).round(6),
        (1 - per_annotator(wrong) / per_annotator(judged)).round(4),
        texts.groupby(level=0).agg("; ".join).reindex(range(len(dataset.annotators)), fill_value=""),
    )
    table = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
    return table.sort_values("votes", ascending=False, kind="stable", ignore_index=True)
