"""How the labels differ from majority vote."""

from collections.abc import Sequence

import numpy as np

from d2cnn_core.data.dataset import Dataset
from d2cnn_core.errors import Message
from d2cnn_core.wording import counted, examples

# A class is worth a warning when it loses this share of the images that were voted to it, and this many.
_LARGE_SHARE, _SEVERAL = 1 / 3, 3


def describe_changes(dataset: Dataset, label: np.ndarray, classes: Sequence[str]) -> list[str]:
    """`label` has a position in `classes` for each image, or a negative number."""
    majority, labelled = dataset.majority, label >= 0
    clear = labelled & (majority >= 0)
    changed, open_ = int((label != majority)[clear].sum()), int((labelled & ~clear).sum())
    if dataset.is_joint:
        return [f"Names {counted(open_, 'region')} whose photo left a choice."]
    if dataset.has_votes:
        lines = [f"Differs from majority vote on {counted(changed, 'image')}, and settles {counted(open_, 'tie')}."]
    else:
        single = f", and changes {changed:,} of {int(clear.sum()):,} with one" if clear.any() else ""
        lines = [f"Candidates have no majority vote. It settles {counted(open_, 'image')} with several{single}."]
    growth = np.bincount(label[clear], minlength=len(classes)) - np.bincount(majority[clear], minlength=len(classes))
    order = np.argsort(-abs(growth), kind="stable")
    moved = {
        verb: examples((f"{classes[k]} {growth[k]:+,}" for k in order if sign * growth[k] > 0), 4)
        for verb, sign in (("Grew", 1), ("Shrank", -1))
    }
    return lines + [" ".join(f"{verb}: {which}." for verb, which in moved.items())] * bool(growth.any())


def shrinking_warnings(dataset: Dataset, label: np.ndarray) -> list[str]:
    """`label` is negative where an image should not count, as when a person has answered for it."""
    clear, classes = (label >= 0) & (dataset.majority >= 0), len(dataset.classes)
    voted = np.bincount(dataset.majority[clear], minlength=classes)
    lost = np.bincount(dataset.majority[clear & (label != dataset.majority)], minlength=classes)
    shrunk = np.flatnonzero((lost >= _LARGE_SHARE * voted) & (lost >= np.clip(voted, 2, _SEVERAL)))
    if not len(shrunk):
        return []
    which = examples(f"{dataset.classes[k]} ({lost[k]:,} of {voted[k]:,})" for k in shrunk[np.argsort(-lost[shrunk])])
    return [
        Message(
            f"A large share of the images voted to a class got another label: {which}. Look at them under "
            '"Differs from majority" in Explore, or keep every label among its candidates.',
            "overrule",
        )
    ]
