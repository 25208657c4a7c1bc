"""Bring in images and labels, and check what was read."""

import uuid
from contextlib import suppress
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
from d2cnn_core.jobs.projects.recognition import answers_left_behind
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.dataset_files import keep_upload
from d2cnn_core.workspace.projects import Project
from d2cnn_core.workspace.versions import Version
from pages.panels.import_form import ambiguity_form, offer_rules, options_form, typed_rules
from pages.panels.import_report import import_report
from pages.widgets.address import current_place, go_to, use
from pages.widgets.live import follow
from pages.widgets.text import caption, notice, titled, typed_path

NEW_PROJECT = 0
state = st.session_state


def kept(upload: st.runtime.uploaded_file_manager.UploadedFile) -> Path:
    key = f"upload {upload.file_id}"
    if key not in state:
        state[key] = keep_upload(workspace.folder, upload.name, upload.getvalue())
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
    with st.expander("Other ways in", expanded=bool(state.get("label paths"))):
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
    return [*filter(None, map(typed_path, typed.splitlines())), *labels], images


def reading_job(labels: list[Path], images: Path | None, options: ImportOptions, ambiguity: Ambiguity | None) -> Job:
    """Read in the background, and again whenever a choice or a file changes."""
    rules = typed_rules()
    stamps = [path.stat().st_mtime_ns for path in (*labels, images) if path and path.exists()]
    request = repr((labels, images, options, rules, ambiguity, stamps))
    if state.get("request") != request:
        state["request"] = None
        background.forget(workspace, state.get("reading key", ""))
        key = state["reading key"] = f"read {uuid.uuid4()}"
        started = background.submit(
            workspace,
            key,
            lambda report: preview(workspace, labels, images, options, rules, ambiguity, report),
            quick=True,
        )
        # Set only once the job exists: a new click can end this script at any use of the state.
        state["request"] = request
        started.done.wait(1)
    job = background.find(workspace, state["reading key"])
    assert job
    return job


def destination(found: Preview) -> tuple[Project | None, str]:
    """The project that the labels go to, and the key of the choice. It starts at the one that is recognised."""
    recognised = found.projects[0].id if found.projects else NEW_PROJECT
    chosen = state.get(key := f"destination {recognised}", recognised)
    return next((project for project in workspace.projects.all() if project.id == chosen), None), key


def use_this_data(found: Preview) -> None:
    assert found.imported and found.report
    project, key = destination(found)
    new_name = importing.usual_name(workspace, found.imported)
    names = {NEW_PROJECT: f"Start a project: {new_name}"} | {
        each.id: f"Add to {each.name}" for each in workspace.projects.all()
    }
    with st.container(horizontal=True, vertical_alignment="center"):
        notice(f"Ready: {found.report.summary}.", "success")
        if len(names) > 1:
            start = list(names).index(project.id if project else NEW_PROJECT)
            st.selectbox("Project", names, start, names.__getitem__, key=key, label_visibility="collapsed", width=280)
        if st.button("Use this data", type="primary", icon=":material/arrow_forward:", icon_position="right"):
            version = importing.store(workspace, found.imported, project.name if project else new_name).version
            state["rules of"] = version.project_id
            use(workspace, version.project_id)
            go_to("train")
    if project:
        rules = found.imported.rules
        caption("The project's answers carry over." + f" Merged and ignored: {rules.describe()}." * bool(rules))
    if left := answers_left_behind(
        workspace, (each for each in found.projects if not project or each.id != project.id)
    ):
        notice(left.strip(), "warning")


def show_preview(found: Preview) -> None:
    if found.problem:
        notice(found.problem, "error")
    else:
        use_this_data(found)
    if found.imported and found.report:
        import_report(workspace, found.imported, found.report)


def take_up(project: Project, latest: Version) -> None:
    offer_rules(project)
    images = str(latest.root) if latest.root.suffix.lower() != ".mat" else ""
    state.update({"images path": images, "label paths": "\n".join(map(str, latest.labels))})


def current_project(project: Project) -> None:
    versions = workspace.versions.all(project.id)
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            titled(
                project.name,
                versions[0].summary + f". Merged and ignored: {project.rules.describe()}" * bool(project.rules),
            )
            st.button("Add labels or edit classes", on_click=take_up, args=[project, versions[0]])
        for version in {version.root: version for version in versions if is_out_of_reach(version)}.values():
            notice(
                f"The images are no longer at {version.root}. Plug their drive in, or say where they are now.",
                "warning",
            )
            if moved := typed_path(st.text_input("Where the images are now", key=f"moved {version.id}")):
                relocate_images(workspace, version, moved)
                st.rerun()


workspace = Workspace()
place = current_place(workspace)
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
        if place.project:
            current_project(place.project)
    st.stop()

files = str(labels[0])
known: Preview = state.get("preview", {}).get(sources := (*labels, images), Preview())
dataset = known.imported.dataset if known.imported else None
choice = (sources, state.get(destination(known)[1]))
# Once for each choice, or a merge that changes which project is recognised would be taken away again.
if known.imported and not known.problem and state.get("rules offered") != choice:
    with suppress(InputError):  # A half-typed merge is pointed out below.
        offer_rules(destination(known)[0])
        state["rules offered"] = choice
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
            state["preview"] = {sources: job.result}
            st.rerun()  # The form offers this reading's columns and classes.
        else:
            show_preview(known)
except InputError as error:
    with view:
        notice(str(error), "error")
