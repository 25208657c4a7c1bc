"""Searching α, γ and T_max in the background."""

import pandas as pd
import streamlit as st

from d2cnn_core.jobs import background
from d2cnn_core.jobs.runs.sweep import Grid, create_sweep, ranking, run_sweep, trials
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.runs import Run
from pages.widgets import charts
from pages.widgets.address import use
from pages.widgets.colours import ACCENT, MUTED
from pages.widgets.live import follow
from pages.widgets.settings_form import ALPHAS, T_MAXES, TITLES
from pages.widgets.text import notice

_GAMMAS = (0.0, 0.3, 0.6, 0.8, 0.9, 0.95)
_SYMBOLS = {"alpha": "α", "gamma": "γ", "t_max": "T_max"}


def _start(workspace: Workspace, sweep: str) -> None:
    background.submit(workspace, sweep, lambda report: run_sweep(workspace, sweep, report))


def sweep_panel(workspace: Workspace, run: Run) -> None:
    sweep = next((trial.sweep for trial in workspace.runs.all(run.project_id) if trial.sweep), None)
    job = background.find(workspace, sweep) if sweep else None
    active = job is not None and job.is_active
    form, view = st.columns([1, 3], gap="medium")
    with form:
        usual = Grid()
        choices = zip(
            TITLES.values(), (ALPHAS, _GAMMAS, T_MAXES), (usual.alphas, usual.gammas, usual.t_maxes), strict=True
        )
        grid = Grid(
            *(
                st.pills(
                    title, steps, selection_mode="multi", default=list(chosen), format_func="{:g}".format, wrap=True
                )
                for title, steps, chosen in choices
            )
        )
        if st.button(
            f"Try all {len(grid.points())}",
            type="primary",
            icon=":material/search:",
            width="stretch",
            disabled=active or not grid.points(),
        ):
            _start(workspace, create_sweep(workspace, workspace.versions.latest(run.project_id), run.settings, grid))
            st.rerun()
        st.caption(
            "Each combination is a run like the chosen one, on the latest labels. They are ranked by how well they "
            "foresee the labels of images that they did not train on."
        )
    with view:
        if sweep is None:
            notice("Pick the values to try. The search runs in the background, and needs no true labels.")
            return
        with st.container(horizontal=True, vertical_alignment="center"):
            if job and active:
                follow(job, lambda: sum(trial.state == "finished" for trial in trials(workspace, sweep)))
                st.button("Stop", icon=":material/stop:", on_click=job.end, args=["stopped"])
            elif any(trial.state not in ("finished", "failed") for trial in trials(workspace, sweep)):
                st.button("Continue the search", icon=":material/resume:", on_click=_start, args=[workspace, sweep])
        if job and job.error:
            notice(job.error, "error")
        if not (ranked := ranking(workspace, sweep)).empty:
            _recommendation(workspace, ranked, run)
            _plots(ranked)
            _table(ranked)


def _recommendation(workspace: Workspace, ranked: pd.DataFrame, current: Run) -> None:
    best = workspace.runs.get(ranked["run"].iloc[0])

    values = ", ".join(f"{symbol} = {getattr(best.recipe, name):g}" for name, symbol in _SYMBOLS.items())
    with st.container(horizontal=True, vertical_alignment="center"):
        if best.id == current.id:
            notice(f"Adopted {best.name}: {values}. Explore, Review and Export now show it.", "success")
        else:
            notice(f"Recommended: {values} ({best.name}).")
            st.button(
                "Adopt", type="primary", key=f"adopt {best.id}", on_click=use, args=[workspace, best.project_id, best]
            )


def _plots(ranked: pd.DataFrame) -> None:
    for column, (name, symbol) in zip(st.columns(3), _SYMBOLS.items(), strict=True):
        steps = [f"{value:g}" for value in ranked[name]]
        points = {"type": "scatter", "mode": "markers", "hovertemplate": "%{y:.2%}<extra></extra>"}
        others = points | {"x": steps[1:], "y": ranked["agreement"].tolist()[1:], "marker": {"color": MUTED, "size": 8}}
        best = points | {
            "x": steps[:1],
            "y": ranked["agreement"].tolist()[:1],
            "marker": {"color": ACCENT, "size": 16, "symbol": "star"},
        }
        layout = {
            "showlegend": False,
            "yaxis": {"tickformat": ".1%"},
            "xaxis": {"type": "category", "categoryarray": sorted(set(steps), key=float)},
        }
        with column:
            charts.show(f"Held-out agreement by {symbol}", [others, best], f"sweep {name}", layout=layout)


def _table(ranked: pd.DataFrame) -> None:
    shares = {
        "agreement": "Agreement",
        "covering_rate": "Covering rate",
        "approximated_accuracy": "Approx. accuracy",
        "resolved": "Resolved",
        "accuracy": "True accuracy",
    }
    columns = {name: st.column_config.NumberColumn(title, format="percent") for name, title in shares.items()}
    st.dataframe(ranked, hide_index=True, column_config={"run": "Run", **_SYMBOLS, **columns})
