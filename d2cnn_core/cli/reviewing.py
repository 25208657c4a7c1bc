"""The commands about projects and their answers."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from d2cnn_core.cli import flags
from d2cnn_core.cli.console import say, show, show_table
from d2cnn_core.cli.stored_runs import open_run
from d2cnn_core.errors import InputError
from d2cnn_core.paths import full_path
from d2cnn_core.wording import counted


def projects(as_json: flags.JsonFlag = False, workspace: flags.WorkspaceFlag = None) -> None:
    """List the workspace's projects."""
    from d2cnn_core.jobs.projects.management import project_table
    from d2cnn_core.workspace import Workspace

    table = project_table(store := Workspace(workspace))
    if as_json:
        show(json.dumps(table.to_dict("records")))
    elif table.empty:
        say(f"There are no projects in {store.folder} yet. Try: d2cnn clean --demo --out labels.csv")
    else:
        show_table(table)


def review(
    run: flags.RunArgument,
    answers: flags.AnswersFlag = None,
    by: Annotated[str | None, Option(help="Who gave the answers. Else the name of this account.")] = None,
    new_classes: flags.NewClassesFlag = False,
    log: Annotated[bool, Option("--log", help="Give every answer and retraction, with who and when.")] = False,
    out: Annotated[Path | None, Option(help="Where to write the log: .csv, .tsv or .parquet.")] = None,
    workspace: flags.WorkspaceFlag = None,
) -> None:
    """Record answers in a run's project, or give their log."""
    from d2cnn_core.jobs.answers.answer_files import record_answers
    from d2cnn_core.jobs.answers.placing import place_answers
    from d2cnn_core.jobs.answers.recording import answer_log
    from d2cnn_core.jobs.export.tables import check_table_destination, write_table

    if not log and (out or not answers):
        raise InputError("Give --answers FILE to record answers, or --log --out FILE for their log.")
    store, found = open_run(run, workspace)
    if out:
        check_table_destination(store, out, [full_path(answers)] if answers else [])
    if answers:
        version = store.versions.get(found.version_id)
        said = record_answers(store, version, answers, by, new_classes=new_classes)
        say(*said, *place_answers(store, version).notes)
    if log and out:
        write_table(table := answer_log(store, found.project_id), out)
        say(f"Wrote {out}: {counted(len(table), 'row')}.")
    elif log:
        show_table(answer_log(store, found.project_id))
