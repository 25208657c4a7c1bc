"""The plots that several pages share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from pages.widgets import bins
from pages.widgets.colours import ACCENT, MUTED
from pages.widgets.text import plot_text

_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_LINE_COLOURS = (ACCENT, "#e0851b", "#2c9c69", "#c2418c", MUTED)


def show(
    title: str,
    traces: Sequence[dict[str, Any]],
    key: str,
    height: int = 210,
    layout: Mapping[str, Any] = {},
    **events: Any,
) -> None:
    frame = {
        "title": {"text": title, "font": {"size": 14}, "x": 0, "y": 1, "yanchor": "top", "pad": {"t": 4}},
        "margin": {"l": 8, "r": 8, "t": 30 if title else 8, "b": 8},
        "legend": {"orientation": "h", "y": 0, "yref": "container", "yanchor": "bottom", "font": {"size": 12}},
        "dragmode": False,
        "height": height,
    }
    config = {"displayModeBar": False, **events.pop("config", {})}
    st.plotly_chart(go.Figure(list(traces), frame | dict(layout)), key=key, config=config, **events)


def lines(series: Mapping[str, pd.Series], colours: Sequence[str] = _LINE_COLOURS) -> list[dict[str, Any]]:
    """Told apart by dash as well as by colour."""
    return [
        {
            "type": "scatter",
            "x": values.index.tolist(),
            "y": values.tolist(),
            "name": plot_text(name),
            "mode": "lines" if len(values) > 1 else "markers",
            "line": {"color": colours[at % len(colours)], "dash": _DASHES[at % len(_DASHES)], "width": 2},
        }
        for at, (name, values) in enumerate(series.items())
    ]


def over_epochs(epochs: int, **y_axis: Any) -> dict[str, Any]:
    return {
        "xaxis": {"range": [0.5, epochs + 0.5], "tickformat": "d", "nticks": min(7, epochs + 1)},
        "yaxis": y_axis,
        "hovermode": "x unified",
    }


def histogram(values: np.ndarray, quantity: str, title: str, key: str, height: int = 210, **events: Any) -> None:
    edges = bins.BINS[quantity]
    bars = {
        "type": "bar",
        "x": ((edges[:-1] + edges[1:]) / 2).round(3).tolist(),
        "y": bins.histogram(values, quantity).tolist(),
        "marker": {"color": ACCENT},
        "hovertemplate": "%{y:,} images near %{x}<extra></extra>",
    }
    show(
        title,
        [bars],
        key,
        height,
        {"bargap": 0.08, "hovermode": "x", "xaxis": {"range": [edges[0], edges[-1]]}},
        **events,
    )
