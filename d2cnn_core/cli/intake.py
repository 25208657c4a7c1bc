"""What `clean` and `tune` share: the flags that say what comes in and where it goes, and storing it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from d2cnn_core.cli import flags
from d2cnn_core.cli.console import say, shown_progress
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.errors import InputError
from d2cnn_core.paths import full_path

if TYPE_CHECKING:
    from d2cnn_core.workspace import Workspace
    from d2cnn_core.workspace.versions import Version


@dataclass(frozen=True)
class Intake:
    out: flags.OutFlag
    labels: flags.LabelsArgument = None
    images: flags.ImagesFlag = None
    demo: flags.DemoFlag = False
    name: flags.NameFlag = None
    project: flags.ProjectFlag = None
    answers: flags.AnswersFlag = None
    new_classes: flags.NewClassesFlag = False
    truth: flags.TruthFlag = None
    format: flags.FormatFlag = None
    as_json: flags.JsonFlag = False

    def store(self, workspace: "Workspace", options: ImportOptions) -> "Version":
        """Import the labels and record the answers, unless the command is sure to fail."""
        from d2cnn_core.data.importing.report import make_report
        from d2cnn_core.jobs.answers.answer_files import record_answers
        from d2cnn_core.jobs.export.destination import check_export
        from d2cnn_core.jobs.projects import importing
        from d2cnn_core.jobs.projects.demo import DEMO_NAME, read_demo

        if self.demo == bool(self.labels) or (self.demo and (self.images or self.truth)):
            raise InputError("Give either label files and --images, or --demo.")
        rules = importing.rules_of(workspace, self.project)
        if self.demo:
            imported = read_demo(workspace, rules)
            remarks = ["The demo: Fashion-MNIST, with three synthetic wrong labels on each image."]
        else:
            imported = importing.read(self.labels or [], self.images, options, self.truth, rules)
            report = make_report(imported)
            remarks = [*report.files, report.summary, *report.notes]
        answers = [full_path(self.answers)] if self.answers else []
        check_export(workspace, imported.dataset, self.out, self.format, [*imported.inputs, *answers])
        workspace.runs.require_free(self.name)
        with shown_progress() as progress:
            version, joined = importing.store(workspace, imported, self.project, progress, name=DEMO_NAME * self.demo)
        say(*remarks, joined)
        for file in answers:
            say(*record_answers(workspace, version, file, new_classes=self.new_classes, repeated=True))
        return version
