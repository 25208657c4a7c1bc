"""Answers from a file, and the log of all answers."""

import streamlit as st

from d2cnn_core.errors import InputError
from d2cnn_core.jobs.answers.answer_files import record_answers
from d2cnn_core.jobs.answers.recording import answer_log
from d2cnn_core.jobs.export.folders import safe_name
from d2cnn_core.jobs.export.tables import for_excel, table_bytes
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.wording import counted
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.dataset_files import keep_upload
from pages.widgets.answering import reviewer_of
from pages.widgets.text import caption, notice

_LOG_ROWS = 200


def answer_files(workspace: Workspace, results: RunLabels) -> None:
    project_id = results.run.project_id
    form, view = st.columns([2, 3], gap="large")
    with form, st.form("answers", clear_on_submit=True, border=False):
        upload = st.file_uploader(
            "A table of answers, or an export that you corrected",
            help='It needs the columns "image" and "answer". Of an export, only the labels that you changed are taken.',
        )
        new_classes = st.toggle("Allow new classes", help="Otherwise an unknown class is taken for a misspelling.")
        if st.form_submit_button("Record the answers", type="primary") and upload:
            file = keep_upload(workspace.folder, upload.name, upload.getvalue())
            name = reviewer_of(workspace, project_id).name
            try:
                notice(
                    " ".join(record_answers(workspace, results.version, file, name, new_classes=new_classes)), "success"
                )
            except InputError as error:
                notice(error.message, "error")
    with view:
        if (log := answer_log(workspace, project_id)).empty:
            notice("Every answer and every undo will be listed here, with who and when.")
            return
        with st.container(horizontal=True, vertical_alignment="center"):
            caption(f"{counted(len(log), 'line')} in the log, the latest first.")
            st.download_button(
                "Download the log",
                lambda: for_excel(table_bytes(answer_log(workspace, project_id))),
                f"{safe_name(results.version.name)}-answers.csv",
                icon=":material/download:",
                on_click="ignore",
            )
        st.dataframe(log.drop(columns="item")[::-1].head(_LOG_ROWS), hide_index=True)
