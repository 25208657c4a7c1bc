"""Settle the doubtful images, and audit the rest."""

import streamlit as st

from d2cnn_core.jobs.answers.recording import usual_reviewer
from d2cnn_core.jobs.results.audit import audit
from d2cnn_core.jobs.results.labels import RunLabels, load_labels
from d2cnn_core.jobs.results.review import doubtful_first
from pages.panels.answer_files import answer_files
from pages.panels.review_queue import review_queue
from pages.widgets.address import next_step
from pages.widgets.answering import give, undo_bar
from pages.widgets.cards import gallery, result_cards
from pages.widgets.detail import show_opened
from pages.widgets.header import results_page
from pages.widgets.live import as_it_is_now
from pages.widgets.text import notice

GRID_SIZE = 24


def reread() -> RunLabels:
    """With the new answers, but at the same epoch, so that a live run does not reorder the queue."""
    as_it_is_now(workspace, run)
    return load_labels(workspace, run)


@st.fragment
def one_by_one() -> None:
    results = reread()
    left = int(results.has_status("uncertain", "overruled").sum())
    st.markdown(
        f"**{results.answered.sum():,}** answered · **{left:,}** uncertain or overruled left · "
        f"{results.wrong.describe()}"
    )
    review_queue(workspace, results, doubtful_first(results), "review")


def by_class(results: RunLabels) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = st.selectbox("Class", results.classes, width=280, key="class", bind="query-params")
        waiting = doubtful_first(results)
        waiting = waiting[results.label[waiting] == results.classes.index(label)]
        page = waiting[:GRID_SIZE].tolist()
        # The key names the page, so that a double click cannot accept one that was never seen.
        st.button(
            f"Accept these {len(page)}",
            type="primary",
            icon=":material/done_all:",
            key=f"accept {hash(tuple(page))}",
            disabled=not page,
            on_click=give,
            args=[workspace, results, page, label],
        )
        undo_bar(workspace, run.project_id)
    st.caption(
        f"{len(waiting):,} left in this class, the most doubtful first. "
        "Click any that do not belong and correct them, then accept the page."
    )
    gallery(result_cards(workspace, results, waiting[:GRID_SIZE], most=1), "class grid")


@st.fragment
def random_sample() -> None:
    results = reread()
    checked, interval, waiting = audit(results)
    if interval:
        notice(
            f"From {checked:,} checked: {interval.estimate:.1%} of the unreviewed labels are right (95% interval "
            f"{interval.low:.1%} to {interval.high:.1%})."
        )
    else:
        notice(
            "Label a random sample without seeing the run's answer. "
            "A hundred images give its accuracy to within about six points. These answers never train a run."
        )
    review_queue(workspace, results, waiting, "audit")


workspace, latest = results_page("Review", "Your answers win in the export, and teach the next run.")
run = latest.run
with st.container():
    for note in latest.answers.notes:
        notice(note, "warning")
queue, grid, sample, files = st.tabs(
    ["Most doubtful first", "A class at a time", "Audit", "Files and log"],
    key="tab",
    on_change="rerun",
    bind="query-params",
)
if grid.open:
    with grid:
        by_class(latest)
    show_opened(workspace, latest)
elif sample.open:
    with sample:
        random_sample()
elif files.open:
    with files:
        answer_files(workspace, latest)
else:
    with queue:
        one_by_one()
with st.container(horizontal=True, vertical_alignment="bottom"):
    st.text_input("Answering as", placeholder=usual_reviewer(), key="reviewer name", persist_state="session", width=220)
    next_step("export", "Export the labels")
