"""Any epoch of a run: its map, distributions and images."""

import time

import streamlit as st

from d2cnn_core.jobs import background
from d2cnn_core.jobs.results.findings import findings
from d2cnn_core.jobs.results.labels import RunLabels, load_labels
from d2cnn_core.jobs.results.similarity import SimilarImages
from d2cnn_core.jobs.runs.launching import is_live, rebuild_inputs
from d2cnn_core.workspace.runs import Run
from pages.panels import selection
from pages.panels.filters import filtered_rows
from pages.widgets.address import next_step
from pages.widgets.answering import undo_bar
from pages.widgets.cards import gallery, page_of, result_cards
from pages.widgets.detail import show_opened
from pages.widgets.header import results_page
from pages.widgets.live import follow, follow_run
from pages.widgets.text import bullets, notice

PLAY_SECONDS = 0.8
state = st.session_state


def chosen_epoch(run: Run) -> int:
    """At its right end, the slider follows a live run."""
    held = f"held epoch {run.id}"

    def hold(epoch: int) -> None:
        state[held] = epoch if epoch < run.epochs_done else None
        state["playing"] = bool(state.get("playing") and state[held])

    def toggle_play() -> None:
        state["playing"] = not state.get("playing")
        hold(state.get(held) or 1)

    epoch = state["epoch"] = min(state.get(held) or run.epochs_done, run.epochs_done)
    if run.recipe.epochs > 1:
        with st.container(horizontal=True, vertical_alignment="center"):
            playing = state.get("playing")
            st.button(
                "Pause" if playing else "Play",
                icon=":material/pause:" if playing else ":material/play_arrow:",
                key="play",
                on_click=toggle_play,
                help="Step through the epochs",
            )
            st.slider(
                "Epoch",
                1,
                run.recipe.epochs,
                key="epoch",
                format="epoch %d",
                label_visibility="collapsed",
                on_change=lambda: hold(state["epoch"]),
            )
    if state.get("playing"):
        drawn = time.monotonic()

        @st.fragment(run_every=PLAY_SECONDS)
        def advance() -> None:
            if time.monotonic() - drawn > PLAY_SECONDS / 2:
                hold(epoch + 1 + run.epochs_done // 60)
                st.rerun()

        advance()
    return epoch


def map_panel(results: RunLabels) -> None:
    if SimilarImages(workspace.cache, results).is_available:
        with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
            st.markdown(
                "**Map**",
                width="content",
                help="Similar images lie close together. Drag a box to see those images. "
                "A large set is drawn as a sample, and each dot then stands for the images nearest to it.",
            )
            colour_by = st.segmented_control(
                "Colour by",
                ["label", "margin", "weight"],
                default="label",
                required=True,
                format_func=str.capitalize,
                label_visibility="collapsed",
            )
        with st.spinner("Laying out the map…"):
            selection.image_map(workspace, results, colour_by)
        return
    job = background.find(workspace, f"inputs {results.run.id}")
    if job and job.is_active:
        follow(job)
        return
    notice(job.error if job and job.error else "The map needs the images' features, which are no longer in the cache.")
    st.button("Rebuild them", on_click=rebuild_inputs, args=[workspace, results.run])


def images_tab(results: RunLabels) -> None:
    plots, pictures = st.columns([2, 3], gap="medium")
    with pictures:
        rows, signature = filtered_rows(workspace, results)
        gallery(result_cards(workspace, results, rows[page_of(rows, f"page {signature}", 20)]), "explored")
    with plots:
        map_panel(results)
        view = st.segmented_control(
            "Plot",
            ["confidence", "margin", "weight", "confusions"],
            default="confidence",
            required=True,
            format_func=str.capitalize,
            label_visibility="collapsed",
        )
        if view == "confusions":
            selection.confusions(results)
        else:
            selection.distribution(results, view)
        st.caption("Drag on the map, or click a bar or a square, to see those images.")


def quality_tab(results: RunLabels) -> None:
    bullets(findings(results))
    st.caption(
        "The covering rate is how often the picture alone predicts one of the candidates. The approximated accuracy "
        "also counts how firmly. Neither sees a mistake among the candidates; an audit on the Review page does."
    )
    if (table := results.annotators()).empty:
        return
    st.subheader("Annotators", anchor=False)
    columns = {
        "annotator": st.column_config.TextColumn("Annotator", width="small"),
        "votes": st.column_config.NumberColumn("Votes", width="small"),
        "estimated_accuracy": st.column_config.ProgressColumn(
            "Agrees with the cleaned labels", format="percent", min_value=0, max_value=1, color="blue"
        ),
        "usual_confusions": st.column_config.TextColumn("Usual confusions (label → vote)", width="large"),
    }
    st.dataframe(table, hide_index=True, column_config=columns)


workspace, latest = results_page("Explore", "See how each image was settled.")
run = latest.run
with st.container():
    if is_live(workspace, run):
        follow_run(workspace, run)
with st.container():
    epoch = chosen_epoch(run)
results = latest if epoch == latest.epoch else load_labels(workspace, run, epoch)
with st.container():
    for warning in results.warnings():
        notice(warning, "warning")
undo_bar(workspace, run.project_id)
images, quality = st.tabs(["Images", "Quality and annotators"], key="tab", on_change="rerun", bind="query-params")
with quality if quality.open else images:
    (quality_tab if quality.open else images_tab)(results)
next_step("review", "Review the doubtful ones")
show_opened(workspace, results)
