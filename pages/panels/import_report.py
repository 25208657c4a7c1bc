"""What was read and matched, before any training."""

import numpy as np
import pandas as pd
import streamlit as st

from d2cnn_core.data.importing.assembly import Imported
from d2cnn_core.data.importing.report import ImportReport
from d2cnn_core.jobs.results.pictures import addresses_of
from d2cnn_core.wording import examples
from d2cnn_core.workspace import Workspace
from pages.widgets import charts
from pages.widgets.cards import gallery, plain_card
from pages.widgets.colours import ACCENT, class_colour
from pages.widgets.text import bullets, plot_text

_CLASSES_SHOWN = 20


def import_report(workspace: Workspace, imported: Imported, report: ImportReport) -> None:
    if report.images:
        for column, (kind, names) in zip(st.columns(len(report.images)), report.images.items(), strict=True):
            column.metric(kind.removeprefix("Matched to ").capitalize(), f"{len(names):,}")
    problems = [f"{kind}: {examples(names, 3)}" for kind, names in report.images.items() if names and kind != "Matched"]
    confused = (
        [f"Most confused: {examples(f'{a} / {b} ({count:,})' for a, b, count in report.confused)}."]
        if report.confused
        else []
    )
    bullets([*report.files, *problems, *report.notes, *confused])
    _preview(workspace, imported)

    dataset = imported.dataset
    largest = pd.Series(report.class_sizes).head(_CLASSES_SHOWN)
    classes, sizes = st.columns([3, 2])
    with classes:
        bars = {
            "type": "bar",
            "y": largest.tolist(),
            "marker": {"color": [class_colour(dataset.classes.index(name)) for name in largest.index]},
            "hoverinfo": "y",
        }
        axis = {"tickvals": list(range(len(largest))), "ticktext": [plot_text(name, 16) for name in largest.index]}
        charts.show(
            "Votes per class" if dataset.has_votes else "Images per candidate",
            [bars],
            "class sizes",
            230,
            {"xaxis": axis},
        )
    with sizes:
        bars = {
            "type": "bar",
            "x": list(report.set_sizes),
            "y": list(report.set_sizes.values()),
            "marker": {"color": ACCENT},
        }
        charts.show("Images by number of candidates", [bars], "set sizes", 230, {"xaxis": {"type": "category"}})


def _preview(workspace: Workspace, imported: Imported) -> None:
    dataset = imported.dataset
    rows = dataset.usable_rows[np.argsort(dataset.set_sizes[dataset.usable_rows] == 1, kind="stable")[:6]]
    assert imported.contents is not None
    pictures = addresses_of(workspace, imported.contents["picture"].iloc[rows].tolist())
    gallery(
        [plain_card(dataset, row, picture) for row, picture in zip(rows, pictures, strict=True)],
        "preview",
        one_row=len(rows) == 6,
        clickable=False,
    )
