"""Try other settings by hand or by search, and compare the runs."""

from dataclasses import replace
from typing import Any

import streamlit as st

from d2cnn_core.jobs.projects.management import listed_runs
from d2cnn_core.jobs.results.comparison import differing_settings, disagreements
from d2cnn_core.jobs.results.labels import RunLabels, load_labels
from d2cnn_core.jobs.runs.launching import is_live, start_new_run
from d2cnn_core.workspace.runs import Run
from pages.panels.run_list import run_list
from pages.panels.sweep import sweep_panel
from pages.widgets import charts
from pages.widgets.address import next_step, use
from pages.widgets.cards import gallery, page_of, result_cards
from pages.widgets.detail import show_opened
from pages.widgets.header import header, labels_of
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
    run = results.run
    live = is_live(workspace, run)
    form, view = st.columns([1, 3], gap="medium")
    with form:
        values: dict[str, Any] = {name: method_slider(name, run.recipe, "tune") for name in TITLES}
        if st.button("Run with these", type="primary", icon=":material/play_arrow:", width="stretch", disabled=live):
            use(workspace, run.project_id, start_new_run(workspace, run.project_id, replace(run.settings, **values)))
            st.rerun()
        st.caption("It trains on the latest labels, with the chosen run's other settings. No image is encoded again.")
    with view:
        with st.container():
            if live:
                follow_run(workspace, run)
        others = {
            other.id: other
            for other in listed_runs(workspace, run.project_id)
            if other.id != run.id and other.epochs_done
        }
        if not others:
            notice("Move a slider and run again. The new run is then compared with this one here.")
            return
        if chosen := st.multiselect(
            "Compare with",
            others,
            list(others)[:1],
            lambda run_id: others[run_id].name,
            max_selections=4,
            key=f"compare {run.id}",
        ):
            compare(results, [others[run_id] for run_id in chosen])


def compare(results: RunLabels, others: list[Run]) -> None:
    run = results.run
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
    rows, theirs = disagreements(results, load_labels(workspace, others[0]))
    caption(f"Where {run.name} and {others[0].name} disagree:")
    page = page_of(rows, f"disagreements {run.id} {others[0].id}", 12)
    gallery(
        result_cards(workspace, results, rows[page], [f"Other run: {label}" for label in theirs[page]]), "disagreements"
    )


shown = header("Tune", "Try other values of α, γ and T_max.")
workspace = shown.workspace
hand, search, every = st.tabs(["By hand", "Search", "All runs"], key="tab", on_change="rerun", bind="query-params")
if every.open and shown.run:
    with every:
        run_list(workspace, shown.run)
elif search.open:
    with search:
        sweep_panel(workspace, labels_of(shown).run)
else:
    with hand:
        by_hand(results := labels_of(shown))
    show_opened(workspace, results)
next_step("review", "Review the doubtful ones")
