"""What was read and matched, for a person to check before any training."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from d2cnn_core.data.dataset import Dataset
from d2cnn_core.data.importing.assembly import Imported
from d2cnn_core.data.importing.options import LAYOUTS
from d2cnn_core.wording import counted, examples

SMALL_CLASS = 5


@dataclass(frozen=True)
class ImportReport:
    summary: str
    files: list[str]
    """How each label file was understood."""
    images: dict[str, list[str]]
    """The images that are matched, missing, and so on."""
    notes: list[str]
    set_sizes: dict[int, int]
    class_sizes: dict[str, float]
    """Votes for each class, or else the images that have it as a candidate."""
    confused: list[tuple[str, str, int]]

    def lines(self) -> list[str]:
        images = [
            f"{kind}: {len(names):,}" + (f" ({examples(names, 3)})" if names else "")
            for kind, names in self.images.items()
        ]
        lines = [*self.files, self.summary, *images, *self.notes]
        lines.append(
            "Candidates per image: " + examples((f"{size}: {count:,}" for size, count in self.set_sizes.items()), 12)
        )
        lines.append("Classes: " + examples((f"{name}: {size:,.6g}" for name, size in self.class_sizes.items()), 40))
        if self.confused:
            lines.append("Most confused: " + examples(f"{a} / {b}: {count:,}" for a, b, count in self.confused))
        return lines


def make_report(imported: Imported) -> ImportReport:
    dataset = imported.dataset
    chosen = dataset.votes[dataset.votes["candidate"]].drop_duplicates(["row", "label"])
    labelled = sparse.csr_array(
        (np.ones(len(chosen)), (chosen["row"], chosen["label"])), shape=dataset.candidates.shape
    )
    together = (labelled.T @ labelled).toarray()
    notes = list(imported.notes)
    if small := [name for name, size in zip(dataset.classes, together.diagonal(), strict=True) if size < SMALL_CLASS]:
        notes.append(f"Very small classes, on fewer than {SMALL_CLASS} images each: {examples(small, 12)}.")
    if without := len(dataset) - chosen["row"].nunique():
        notes.append(f"Named without a label, so that every class is a candidate: {counted(without, 'image')}.")

    tallies = dataset.tallies
    sizes = (
        np.bincount(tallies["label"], tallies["count"], len(dataset.classes))
        if dataset.has_votes
        else together.diagonal()
    )
    pairs = np.triu(together, 1)
    top = zip(*np.unravel_index(np.argsort(-pairs, axis=None, kind="stable")[:5], pairs.shape), strict=True)
    return ImportReport(
        summary=summarise(dataset),
        files=[_understood(name, reading.layout, reading.roles) for name, reading in imported.readings.items()],
        images=_image_states(imported),
        notes=notes,
        set_sizes={size: int(count) for size, count in enumerate(np.bincount(dataset.set_sizes)) if count},
        class_sizes={dataset.classes[at]: float(sizes[at]) for at in np.argsort(-sizes, kind="stable")},
        confused=[(dataset.classes[a], dataset.classes[b], int(pairs[a, b])) for a, b in top if pairs[a, b]],
    )


def summarise(dataset: Dataset) -> str:
    parts = [counted(len(dataset), "image"), counted(len(dataset.classes), "class")]
    if dataset.has_votes:
        parts.append(counted(round(dataset.tallies["count"].sum()), "vote"))
    if dataset.annotators:
        parts.append(counted(len(dataset.annotators), "annotator"))
    return ", ".join(parts)


def _understood(name: str, layout: str, roles: dict[str, list[str]]) -> str:
    columns = "; ".join(f"{role}: {examples(names)}" for role, names in roles.items() if names)
    return f"{name} was read as {LAYOUTS.get(layout, layout)}" + (f" ({columns})." if columns else ".")


def _image_states(imported: Imported) -> dict[str, list[str]]:
    if imported.source is None or imported.contents is None:
        return {}
    images = imported.dataset.images
    unreadable = imported.contents.query("problem != ''").set_index("path")["problem"].to_dict()

    def named(state: str) -> list[str]:
        return images.loc[images["state"] == state, "image"].tolist()

    return {
        "Matched": [name for name in named("ok") if name not in unreadable],
        "Missing": named("missing"),
        "Matched to several files": [f"{name} → {examples(imported.ties[name], 3)}" for name in named("ambiguous")],
        "Unreadable": [f"{name}: {cause}" for name, cause in unreadable.items()],
        "Unlabelled": imported.unlabelled,
    }
