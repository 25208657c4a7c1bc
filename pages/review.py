"""Settle the doubtful images, and audit the rest."""

import streamlit as st

from d2cnn_core.jobs.results.audit import audit
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.jobs.results.review import doubtful_first
from pages.panels.review_queue import review_queue
from pages.widgets.cards import gallery, result_cards
from pages.widgets.context import next_step, results_page
from pages.widgets.detail import show_opened
from pages.widgets.text import notice

GRID_SIZE = 24


@st.fragment
def one_by_one() -> None:
    # Read again for the new decisions, but at the same epoch, so that a live run does not reorder the queue.
    results = RunLabels(workspace, run)
    left = int(results.has_status("uncertain", "overruled").sum())
    st.markdown(
        f"**{results.decided.sum():,}** decided · **{left:,}** uncertain or overruled left · about "
        f"**{results.expected_wrong:,.0f}** labels likely still wrong"
    )
    review_queue(results, doubtful_first(results), "review")


def by_class(results: RunLabels) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = st.selectbox("Class", results.classes, width=280, key="grid class")
        waiting = doubtful_first(results)
        waiting = waiting[results.label[waiting] == results.classes.index(label)]
        page = results.dataset.paths(waiting[:GRID_SIZE])
        # The key names the page, so that a double click cannot accept one that was never seen.
        st.button(
            f"Accept these {len(page)}",
            type="primary",
            icon=":material/done_all:",
            key=f"accept {hash(tuple(page))}",
            disabled=not page,
            on_click=workspace.decisions.add,
            args=[run.dataset_id, dict.fromkeys(page, label)],
        )
        if st.button("Undo", icon=":material/undo:"):
            workspace.decisions.undo(run.dataset_id)
            st.rerun()
    st.caption(
        f"{len(waiting):,} left in this class, the most doubtful first. "
        "Click any that do not belong and correct them, then accept the page."
    )
    gallery(result_cards(results, waiting[:GRID_SIZE], most=1), "class grid")


@st.fragment
def random_sample() -> None:
    results = RunLabels(workspace, run)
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
    review_queue(results, waiting, "audit")


latest = results_page("Review", "Your answers win in the export, and teach the next run.")
workspace, run = latest.workspace, latest.run
queue, grid, sample = st.tabs(
    ["Most doubtful first", "A class at a time", "Audit"], key="review tab", on_change="rerun"
)
if grid.open:
    with grid:
        by_class(latest)
    show_opened(latest)
elif sample.open:
    with sample:
        random_sample()
else:
    with queue:
        one_by_one()
next_step("export", "Export the labels")
