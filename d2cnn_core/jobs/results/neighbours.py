"""What a fresh answer means for the other regions of its photo, before any refit has learnt it."""

from typing import NamedTuple

import numpy as np

from d2cnn_core.data.dataset import Dataset
from d2cnn_core.methods.photos.naming import Evidence, Naming, shares
from d2cnn_core.records import SUREST


class Decided(NamedTuple):
    rows: np.ndarray
    label: np.ndarray
    confidence: np.ndarray
    chances: np.ndarray


def decided_again(
    dataset: Dataset, rows: np.ndarray, state: np.ndarray, learnt: np.ndarray, now: np.ndarray, absent: float
) -> Decided | None:
    """The unanswered regions of the photos whose answers differ `now` from those that the `state` has `learnt`."""
    photo = dataset.photo_numbers[rows]
    if not len(at := np.flatnonzero(np.isin(photo, photo[learnt != now]))):
        return None
    picture = np.zeros((len(at), len(dataset.classes)), np.float32)
    np.put_along_axis(picture, state["classes"][at].astype(int), state["by_picture"][at], axis=1)
    picture += 0.25  # It was stored in whole 255ths.
    naming, evidence = Naming(dataset, rows[at]), Evidence.of(dataset.candidates[rows[at]], now[at])
    chances = shares(naming.beside(evidence, picture, absent) * picture)
    label, _, confidence = naming.decide(chances, evidence.allowed)
    is_open = now[at] == -1
    return Decided(rows[at][is_open], label[is_open], confidence[is_open].clip(0, SUREST), chances[is_open])
