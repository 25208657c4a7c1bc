"""Reading as much as can be read, for a person to check before anything is stored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from d2cnn_core.data.formats import column_names
from d2cnn_core.data.importing.assembly import Imported
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.importing.report import ImportReport, make_report
from d2cnn_core.data.importing.rules import ClassRules
from d2cnn_core.data.synthetic import Ambiguity
from d2cnn_core.errors import InputError
from d2cnn_core.jobs.projects.importing import check, read, require_trainable
from d2cnn_core.jobs.projects.recognition import fitting_projects
from d2cnn_core.jobs.projects.synthetic import make_ambiguous
from d2cnn_core.progress import OnProgress, Progress
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.projects import Project


@dataclass(frozen=True)
class Preview:
    """The columns are known even when the layout is not, so that they can be offered."""

    imported: Imported | None = None
    report: ImportReport | None = None
    projects: Sequence[Project] = ()
    """Those that it fits, the best first."""
    columns: Sequence[str] = ()
    problem: str = ""


def preview(
    workspace: Workspace,
    labels: Sequence[Path],
    images: Path | None,
    options: ImportOptions,
    rules: ClassRules,
    ambiguity: Ambiguity | None,
    report: OnProgress,
) -> Preview:
    found = Preview()
    try:
        report(Progress("Reading the labels", 0, 0))
        imported = read(labels, images, options, inherited=rules)
        imported = make_ambiguous(workspace, imported, ambiguity) if ambiguity else imported
        columns = [column for reading in imported.readings.values() for column in reading.columns]
        found = Preview(imported := check(workspace, imported, report), make_report(imported), columns=columns)
        require_trainable(imported)
    except InputError as error:
        return replace(found, problem=str(error), columns=found.columns or column_names(labels[0], options))
    return replace(found, projects=fitting_projects(workspace, imported, report))
