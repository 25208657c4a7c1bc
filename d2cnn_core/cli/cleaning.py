"""The commands that start from label files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from d2cnn_core.cli import flags
from d2cnn_core.cli.console import say, show, show_table, shown_progress
from d2cnn_core.cli.flags import numbers, reading_flags, training_flags, with_flags
from d2cnn_core.cli.stored_runs import finish, hint_on_interrupt
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.errors import InputError, RunError
from d2cnn_core.settings import Settings

if TYPE_CHECKING:
    from d2cnn_core.workspace import Workspace
    from d2cnn_core.workspace.datasets import Version
    from d2cnn_core.workspace.runs import Run


@with_flags(options=reading_flags)
def check(
    options: ImportOptions,
    labels: flags.LabelsArgument = None,
    images: flags.ImagesFlag = None,
    out: flags.OptionalOutFlag = None,
    workspace: flags.WorkspaceFlag = None,
) -> None:
    """Say what was read and matched. Trains nothing."""
    from d2cnn_core.data.importing.report import make_report
    from d2cnn_core.jobs.export.destination import check_destination
    from d2cnn_core.jobs.export.tables import write_table
    from d2cnn_core.jobs.projects import importing
    from d2cnn_core.workspace import Workspace

    imported = importing.read(labels or [], images, options)
    if out:
        check_destination(out, [*imported.files, *([imported.source.root] if imported.source else [])])
    with shown_progress() as report:
        found = (
            importing.check(Workspace(workspace), imported, report) if imported.source else make_report(imported, None)
        )
    show("\n".join(found.lines()))
    if out:
        write_table(imported.dataset.listing(), out)


def _import(
    store: "Workspace",
    labels: list[Path] | None,
    images: Path | None,
    truth: Path | None,
    demo: bool,
    options: ImportOptions,
) -> tuple["Version", list[str]]:
    """The stored version, and what is worth saying about it once the run is sure to start."""
    from d2cnn_core.data.importing.report import make_report
    from d2cnn_core.jobs.projects import importing
    from d2cnn_core.jobs.projects.demo import store_demo

    if demo == bool(labels) or (demo and (images or truth)):
        raise InputError("Give either label files and --images, or --demo.")
    if demo:
        return store_demo(store), ["The demo: Fashion-MNIST, with three synthetic wrong labels on each image."]
    imported = importing.read(labels or [], images, options, truth)
    report = make_report(imported, None)
    return importing.store(store, imported), [*report.files, report.summary, *report.notes]


@with_flags(settings=training_flags, options=reading_flags)
def clean(
    settings: Settings,
    options: ImportOptions,
    out: flags.OutFlag,
    labels: flags.LabelsArgument = None,
    images: flags.ImagesFlag = None,
    demo: flags.DemoFlag = False,
    name: flags.NameFlag = None,
    truth: flags.TruthFlag = None,
    format: flags.FormatFlag = None,
    workspace: flags.WorkspaceFlag = None,
) -> None:
    """Train, and write one label per image. Also runs under torchrun."""
    from d2cnn_core.jobs.export.destination import check_export
    from d2cnn_core.jobs.runs.cost import describe_cost
    from d2cnn_core.jobs.runs.planning import create_run
    from d2cnn_core.training.device import describe, pick_device
    from d2cnn_core.training.distributed import join_team
    from d2cnn_core.workspace import Workspace

    device = pick_device(settings.device)

    def begin() -> "Run":
        store = Workspace(workspace)
        version, remarks = _import(store, labels, images, truth, demo, options)
        check_export(version, out, format)
        run = create_run(store, version, settings, name)
        say(
            "\n".join(
                [
                    *remarks,
                    f"{run.name}: {run.note} Device: {describe(device)}.",
                    describe_cost(store, version, run.recipe),
                ]
            )
        )
        return run

    with join_team(device) as team:
        run = team.from_leader(begin)
        finish(Workspace(workspace), run, out, format, team)


@with_flags(settings=training_flags, options=reading_flags)
def tune(
    settings: Settings,
    options: ImportOptions,
    out: flags.OutFlag,
    labels: flags.LabelsArgument = None,
    images: flags.ImagesFlag = None,
    demo: flags.DemoFlag = False,
    name: flags.NameFlag = None,
    truth: flags.TruthFlag = None,
    format: flags.FormatFlag = None,
    alpha: Annotated[str | None, Option(help="The values of α to try, such as 0.001,0.1.")] = None,
    gamma: Annotated[str | None, Option(help="The values of γ to try.")] = None,
    t_max: Annotated[str | None, Option(help="The values of T_max to try.")] = None,
    workspace: flags.WorkspaceFlag = None,
) -> None:
    """Search α, γ and T_max without true labels, and write the chosen run's labels."""
    from d2cnn_core.jobs.export.destination import check_export
    from d2cnn_core.jobs.runs.sweep import Grid, create_sweep, ranking, run_sweep
    from d2cnn_core.workspace import Workspace

    given = {"alphas": (alpha, "--alpha"), "gammas": (gamma, "--gamma"), "t_maxes": (t_max, "--t-max")}
    grid = Grid(**{field: numbers(values, flag) for field, (values, flag) in given.items() if values})
    store = Workspace(workspace)
    version, remarks = _import(store, labels, images, truth, demo, options)
    check_export(version, out, format)
    if any(run.name == name for run in store.runs.all()):
        raise InputError(f'There is already a run called "{name}". Choose another name.')
    sweep = create_sweep(store, version, settings, grid)
    say("\n".join([*remarks, f"{sweep}: trying {len(grid.points())} settings."]))
    with hint_on_interrupt("The sweep is saved. Continue it on the app's Tune page."), shown_progress() as report:
        run_sweep(store, sweep, report)
    ranked = ranking(store, sweep)
    if ranked.empty:
        raise RunError("The loss stopped being finite with every setting. Try lower values of α and T_max.")
    show_table(ranked)
    chosen = store.runs.get(ranked["run"].iloc[0])
    store.runs.adopt(chosen)
    if name:
        store.runs.rename(chosen, name)
    say(f"Chose {name or chosen.name}, which agrees best with the labels that it did not train on.")
    finish(store, store.runs.get(chosen.id), out, format)
