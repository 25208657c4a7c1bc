"""A run as it trains: headline figures, a few images, and its curves."""

import numpy as np
import streamlit as st

from d2cnn_core.analysis.changes import describe_changes
from d2cnn_core.jobs.results.findings import LONE_VOTES
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.workspace import Workspace
from pages.widgets import charts
from pages.widgets.cards import gallery, result_cards
from pages.widgets.text import bullets, notice

_WATCHED = 6


def dashboard(workspace: Workspace, results: RunLabels) -> None:
    _metrics(results)
    for warning in results.warnings():
        notice(warning, "warning")
    if results.run.state == "finished":
        bullets(
            [
                *describe_changes(results.dataset, results.label, results.classes),
                *[LONE_VOTES] * (not results.wrong.known),
            ]
        )
    gallery(result_cards(workspace, results, _watched(results)), "watched", one_row=True)
    figures, recipe = results.figures, results.run.recipe
    shares = {"resolved": "resolved", "covering rate": "covering_rate", "accuracy": "accuracy"}
    margins = charts.fixed_margins(legend=True)
    first, second = st.columns(2)
    with first:
        series = {name: figures[column] for name, column in shares.items() if column in figures}
        charts.show(
            "Share of images, by epoch",
            charts.lines(series),
            "shares",
            layout=charts.over_epochs(recipe.epochs, range=[0, 1.03], tickformat=".0%") | margins,
        )
    with second:
        series = {term: figures[term] for term in ("fidelity", "discrimination", "temporal") if term in figures}
        charts.show(
            "Loss terms before weighting, by epoch",
            charts.lines(series),
            "losses",
            layout=charts.over_epochs(recipe.epochs, rangemode="tozero") | margins,
        )
    leads, weights, ramp = st.columns(3)
    with leads:
        charts.histogram(results.state["margin"], "margin", "Lead of candidates over the rest, m", "margins", 180)
    with weights:
        charts.histogram(results.state["weight"], "weight", "Weight of each image's target, w", "weights", 180)
    if "discrimination" in figures:
        with ramp:
            charts.ramp(recipe, "ramp", results.epoch, 180)


def _metrics(results: RunLabels) -> None:
    last, held_out = results.figures.iloc[-1], not results.is_in_sample
    wrong = results.wrong
    shown = {
        "Epoch": (f"{results.epoch} of {results.run.recipe.epochs}", "The last finished pass over the images."),
        "Resolved": (
            f"{last['resolved']:.1%}",
            f"Labels with a confidence of {results.run.recipe.resolved_at:.0%} or more.",
        ),
        "Likely still wrong": (
            f"{wrong.low:,} to {wrong.high:,}" if wrong.known else "Unknown",
            f"{wrong.describe().capitalize()}. "
            + (
                "It comes from heads that never saw the image."
                if held_out
                else "It is in-sample, since this network trains on the images that it judges."
            ),
        ),
    }
    if results.dataset.has_votes:
        shown["Differ from majority"] = (
            f"{results.differs_from_majority.sum():,}",
            "Labels other than the most voted one.",
        )
    if "accuracy" in last:
        shown["Accuracy"] = (f"{last['accuracy']:.1%}", "Against the true labels, which training never sees.")
    for column, (name, (value, meaning)) in zip(st.columns(len(shown)), shown.items(), strict=True):
        column.metric(name, value, help=meaning)


def _watched(results: RunLabels) -> np.ndarray:
    """The same images at every epoch: a spread of those that have several candidates."""
    ambiguous = results.rows[results.dataset.set_sizes[results.rows] > 1]
    rows = ambiguous if len(ambiguous) >= _WATCHED else results.rows
    return rows[:: max(1, len(rows) // _WATCHED)][:_WATCHED]
