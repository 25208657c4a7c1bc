"""How far the annotators agree with each other: Krippendorff's α for nominal data."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from d2cnn_core.data.dataset import Dataset


class Agreement(NamedTuple):
    overall: float
    """NaN where no image has two votes, or all are for one class."""
    by_class: pd.DataFrame
    """class, votes, and alpha for that class against all others. The least agreed on comes first."""

    def describe(self) -> list[str]:
        known = not math.isnan(self.overall)
        return [f"The annotators' agreement, as Krippendorff's α, is {self.overall:.3f}."] * known


def agreement(dataset: Dataset) -> Agreement:
    """As in Krippendorff, "Computing Krippendorff's Alpha-Reliability", 2011. Only votes that have company count."""
    row, label, count = (dataset.tallies[name].to_numpy() for name in ("row", "label", "count"))
    on_image = np.bincount(row, count, len(dataset))[row]
    label, count, on_image = (values[on_image > 1.5] for values in (label, count, on_image))
    votes = pd.Series(np.bincount(label, count, len(dataset.classes)), dtype=float)
    observed = np.bincount(label, count * (on_image - count) / (on_image - 1), len(votes))
    by_chance = votes * (votes.sum() - votes) / (votes.sum() - 1)
    table = pd.DataFrame(
        {"class": dataset.classes, "votes": votes.round(6), "alpha": (1 - observed / by_chance).round(4)}
    )
    overall = 1 - observed.sum() / by_chance.sum() if by_chance.sum() > 0 else math.nan
    return Agreement(float(overall), table.sort_values("alpha", kind="stable", ignore_index=True))
