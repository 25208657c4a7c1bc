"""Try other settings by hand or by search, and compare the runs."""

from dataclasses import replace
from typing import Any

import streamlit as st

from d2cnn_core.jobs.results.comparison import differing_settings, disagreements, run_table
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.jobs.runs.launching import start_run
from d2cnn_core.jobs.runs.planning import create_run
from d2cnn_core.presets import settings_of
from d2cnn_core.workspace.runs import Run
from pages.panels.sweep import sweep_panel
from pages.widgets import charts
from pages.widgets.cards import gallery, page_of, result_cards
from pages.widgets.context import is_live, listed_runs, next_step, results_page, use_run
from pages.widgets.detail import show_opened
from pages.widgets.live import follow_run
from pages.widgets.settings_form import TITLES, method_slider
from pages.widgets.text import caption, notice

CURVES = {
    "resolved": "Resolved",
    "agreement": "Agreement with the given labels",
    "accuracy": "Accuracy",
    "mean_weight": "Mean weight w",
}


def by_hand(results: RunLabels) -> None:
    live = is_live(workspace, run)
    form, view = st.columns([1, 3], gap="medium")
    with form:
        values: dict[str, Any] = {name: method_slider(name, run.recipe, "tune") for name in TITLES}
        if st.button("Run with these", type="primary", icon=":material/play_arrow:", width="stretch", disabled=live):
            started = create_run(workspace, results.version, replace(settings_of(run.recipe), **values))
            start_run(workspace, started)
            use_run(started)
            st.rerun()
        st.caption("Everything else stays as in the chosen run, and no image is read or encoded again.")
    with view:
        with st.container():
            if live:
                follow_run(workspace, run)
        others = {
            other.name: other
            for other in listed_runs(workspace, results.version)
            if other.id != run.id and other.epochs_done
        }
        if not others:
            notice("Move a slider and run again. The new run is then compared with this one here.")
            return
        if chosen := st.multiselect(
            "Compare with", others, list(others)[:1], max_selections=4, key=f"compare {run.id}"
        ):
            compare(results, [others[name] for name in chosen])


def compare(results: RunLabels, others: list[Run]) -> None:
    runs = [run, *others]
    figures = {each.name: workspace.runs.figures(each) for each in runs}
    shown = [name for name in CURVES if all(name in table for table in figures.values())][:3]
    axes = charts.over_epochs(max(each.recipe.epochs for each in runs), tickformat=".0%")
    for column, name in zip(st.columns(3), shown, strict=True):
        with column:
            charts.show(
                CURVES[name],
                charts.lines({title: table[name] for title, table in figures.items()}),
                f"compare {name}",
                layout=axes,
            )
    if (differences := differing_settings(runs)).empty:
        st.caption("These runs have the same settings.")
    else:
        st.dataframe(differences.rename_axis("Setting that differs"))
    rows, theirs = disagreements(results, RunLabels(workspace, others[0]))
    caption(f"Where {run.name} and {others[0].name} disagree:")
    page = page_of(rows, f"disagreements {run.id} {others[0].id}", 12)
    gallery(result_cards(results, rows[page], [f"Other run: {label}" for label in theirs[page]]), "disagreements")


def manage() -> None:
    runs = {each.name: each for each in workspace.runs.all(run.dataset_id)}
    st.dataframe(run_table(workspace, list(runs.values())).drop(columns="dataset"), hide_index=True)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = runs[st.selectbox("Run to change", runs, list(runs).index(run.name))]
        name = st.text_input("New name", chosen.name, key=f"rename {chosen.id}")
        rename = st.button("Rename")
        with st.popover("Delete", disabled=is_live(workspace, chosen)):
            st.markdown("Its epochs and network go for good. Your decisions stay.")
            delete = st.button("Delete this run", type="primary", key=f"delete {chosen.id}")
    if rename:
        workspace.runs.rename(chosen, name)
    if delete:
        workspace.runs.delete(chosen)
    if rename or delete:
        st.rerun()


results = results_page("Tune", "Try other values of α, γ and T_max.")
workspace, run = results.workspace, results.run
hand, search, every = st.tabs(["By hand", "Search", "All runs"], key="tune tab", on_change="rerun")
if search.open:
    with search:
        sweep_panel(workspace, run)
elif every.open:
    with every:
        manage()
else:
    with hand:
        by_hand(results)
next_step("review", "Review the doubtful ones")
show_opened(results)
