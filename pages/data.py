"""Bring in images and labels, and check what was read."""

import uuid
from pathlib import Path

import streamlit as st

from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.synthetic import Ambiguity
from d2cnn_core.errors import InputError
from d2cnn_core.jobs import background
from d2cnn_core.jobs.background import Job
from d2cnn_core.jobs.projects import importing
from d2cnn_core.jobs.projects.location import is_out_of_reach, relocate_images
from d2cnn_core.jobs.projects.preview import Preview, preview
from d2cnn_core.workspace import Workspace
from pages.panels.import_form import ambiguity_form, options_form
from pages.panels.import_report import import_report
from pages.widgets.context import use_version
from pages.widgets.live import follow
from pages.widgets.text import caption, notice

state = st.session_state


def typed_path(text: str) -> Path | None:
    """Windows' "Copy as path" puts quotes round it."""
    text = text.strip().strip("\"'")
    return Path(text) if text else None


def kept(upload: st.runtime.uploaded_file_manager.UploadedFile) -> Path:
    key = f"upload {upload.file_id}"
    if key not in state:
        state[key] = workspace.datasets.keep_upload(upload.name, upload.getvalue())
    return state[key]


def sources_form() -> tuple[list[Path], Path | None]:
    images = typed_path(
        st.text_input(
            "Images: a folder or a ZIP",
            placeholder="~/photos",
            key="images path",
            persist_state="session",
            help="The path on the computer that runs this app. Your files are only read.",
        )
    )
    labels = [
        kept(upload)
        for upload in st.file_uploader(
            "Labels: one file or several",
            accept_multiple_files=True,
            help="CSV, TSV, xlsx, Parquet, JSON, XML or .mat.",
        )
    ]
    with st.expander("Other ways in"):
        typed = st.text_area(
            "Paths of label files",
            placeholder="One per line",
            key="label paths",
            persist_state="session",
            height="content",
        )
        if archive := st.file_uploader("Upload a ZIP of images", type="zip"):
            images = kept(archive)
        if (
            st.toggle("The folders' names are the labels", help="For images sorted into one folder per class.")
            and images
        ):
            labels.append(images)
    return [*labels, *filter(None, map(typed_path, typed.splitlines()))], images


def reading_job(labels: list[Path], images: Path | None, options: ImportOptions, ambiguity: Ambiguity | None) -> Job:
    """Read in the background, and again whenever a choice or a file changes."""
    stamps = [path.stat().st_mtime_ns for path in (*labels, images) if path and path.exists()]
    request = repr((labels, images, options, ambiguity, stamps))
    if state.get("request") != request:
        state["request"] = None
        background.forget(workspace, state.get("reading key", ""))
        key = state["reading key"] = f"read {uuid.uuid4()}"
        started = background.submit(
            workspace, key, lambda report: preview(workspace, labels, images, options, ambiguity, report)
        )
        # Set only once the job exists: a new click can end this script at any use of the state.
        state["request"] = request
        started.done.wait(1)
    job = background.find(workspace, state["reading key"])
    assert job
    return job


def show_preview(preview: Preview) -> None:
    if preview.problem:
        notice(preview.problem, "error")
    if preview.imported is None or preview.report is None:
        return
    if not preview.problem:
        with st.container(horizontal=True, vertical_alignment="center"):
            notice(f"Ready: {preview.report.summary}.", "success")
            if st.button("Use this data", type="primary", icon=":material/arrow_forward:", icon_position="right"):
                use_version(importing.store(workspace, preview.imported))
                st.switch_page("pages/train.py")
    import_report(workspace, preview.imported, preview.report)


def earlier_datasets() -> None:
    if versions := workspace.datasets.latest():
        st.markdown("**Or go back to**")
    for version in versions:
        with st.container(border=True):
            with st.container(horizontal=True, vertical_alignment="center"):
                caption(f"{version.name}: {version.summary}")
                if st.button("Open", key=f"open {version.id}"):
                    use_version(version)
                    st.switch_page("pages/train.py")
            if is_out_of_reach(version):
                notice(
                    f"The images are no longer at {version.root}. Plug their drive in, or say where they are now.",
                    "warning",
                )
                if moved := typed_path(st.text_input("Where the images are now", key=f"moved {version.id}")):
                    relocate_images(workspace, version, moved)
                    st.rerun()


workspace = Workspace()
with st.container(gap=None):
    st.header("Data", anchor=False)
    caption("Say where the images and labels are, and check what was read.")
form, view = st.columns([3, 7], gap="medium")
with form:
    labels, images = sources_form()
if not labels:
    with view:
        notice(
            "Give the images and a file of labels. The layout is recognised for you; the simplest is a CSV like this:"
        )
        st.code("image,candidates\na.jpg,horse|donkey\nb.jpg,mule", language=None)
        st.caption(
            "Also read: one vote per row, a column per annotator or per class, captions, and exports from Label "
            "Studio, Mechanical Turk, Zooniverse and CVAT."
        )
        earlier_datasets()
    st.stop()

files = str(hash(tuple(labels)))
known: Preview = state.get(f"preview {files}", Preview())
dataset = known.imported.dataset if known.imported else None
try:
    with form:
        options = options_form(
            files,
            known.columns,
            dataset.classes if dataset else (),
            dataset.annotators if dataset else (),
            expanded=bool(known.problem and not dataset),
        )
        job = reading_job(labels, images, options, ambiguity_form())
    with view:
        if job.is_active:
            follow(job)
        elif job.error:
            notice(job.error, "error")
        elif job.result is not known:
            state[f"preview {files}"] = job.result
            st.rerun()  # The form offers this reading's columns and classes.
        else:
            show_preview(known)
except InputError as error:
    with view:
        notice(str(error), "error")
