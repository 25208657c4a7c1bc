"""Take the cleaned labels away."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st

from d2cnn_core.jobs import background
from d2cnn_core.jobs.export.destination import FORMATS
from d2cnn_core.jobs.export.writing import export, export_bytes
from d2cnn_core.jobs.results.findings import findings
from d2cnn_core.jobs.results.labels import STATUS_MEANINGS, RunLabels
from d2cnn_core.wording import counted
from pages.widgets.context import results_page
from pages.widgets.live import follow
from pages.widgets.text import bullets, notice

PREVIEW_ROWS = 100


def status_table(results: RunLabels) -> None:
    counts = [(name, count, STATUS_MEANINGS[name]) for name, count in results.status_counts().items() if count]
    st.table(
        pd.DataFrame(
            [(name, f"{count:,}", meaning) for name, count, meaning in counts], columns=["Status", "Images", "Meaning"]
        ),
        hide_index=True,
        border="horizontal",
    )


def download(results: RunLabels, kind: str, title: str, min_confidence: float) -> None:
    def content() -> bytes:
        # Read at the click, so that it has the latest epoch and every decision made since this page was drawn.
        latest = RunLabels(results.workspace, results.workspace.runs.get(results.run.id))
        return export_bytes(latest, kind, min_confidence)

    stem = {"html": "summary", "label-studio": "predictions"}.get(kind, "cleaned-labels")
    st.download_button(
        title,
        content,
        stem + FORMATS[kind],
        type="primary" if kind == "csv" else "secondary",
        icon=":material/download:",
        on_click="ignore",
    )


def class_folders(results: RunLabels, min_confidence: float) -> None:
    key = f"folders {results.run.id}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        folder = st.text_input(
            "Or copy the images into one folder per class", placeholder="A new folder, such as ~/sorted"
        ).strip()
        if st.button("Copy", disabled=not folder):
            background.submit(results.workspace, key, partial(export, results, Path(folder), "folders", min_confidence))
    if (job := background.find(results.workspace, key)) is None:
        return
    if job.is_active:
        follow(job)
    else:
        notice(job.error or "The images were copied.", "error" if job.error else "success")


results = results_page("Export", "One label for each image.")
if results.run.state != "finished":
    notice(
        f"This run is at epoch {results.epoch} of {results.run.recipe.epochs}, so its labels are not final.", "warning"
    )
for warning in results.warnings():
    notice(warning, "warning")
left, right = st.columns(2, gap="large")
with left:
    status_table(results)
    bullets(findings(results))
with right:
    least = st.slider(
        "Keep only labels at least this confident",
        0.0,
        1.0,
        0.0,
        0.01,
        format="percent",
        help="At 0, every image is listed, even those without a label.",
    )
    kept = np.flatnonzero(results.confidence >= least) if least else np.arange(len(results.dataset))
    st.caption(f"{len(kept):,} of {counted(len(results.dataset), 'image')} will be exported.")
    with st.container(horizontal=True):
        download(results, "csv", "Download CSV", least)
        download(results, "parquet", "Parquet", least)
        if results.dataset.studio_control:
            download(results, "label-studio", "Label Studio predictions", least)
        download(results, "html", "Summary to share", least)
    if results.dataset.features is None:
        class_folders(results, least)
st.markdown("**The first rows**")
decimals = st.column_config.NumberColumn(format="%.3f")
st.dataframe(
    results.table(kept[:PREVIEW_ROWS]),
    hide_index=True,
    column_config=dict.fromkeys(("confidence", "margin", "weight"), decimals),
)
