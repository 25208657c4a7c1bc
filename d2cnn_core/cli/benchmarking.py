"""The commands that check the paper."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from d2cnn_core.cli import flags
from d2cnn_core.cli.console import say, show, show_table, shown_progress
from d2cnn_core.cli.flags import numbers, training_flags, with_flags
from d2cnn_core.errors import InputError
from d2cnn_core.settings import Settings

if TYPE_CHECKING:
    from d2cnn_core.jobs.benchmark.sets import Source

MethodsFlag = Annotated[list[str] | None, Option(help="A deep or shallow method, supervised, or all. Repeatable.")]
FoldsFlag = Annotated[int, Option(help="Folds of cross-validation. 1 runs only the first of five.")]


def source_flags(
    dataset: Annotated[
        str, Argument(metavar="DATASET", help="fm-v1, fm-v3, svhn-v1, svhn-v3, a .mat file, or labels.")
    ],
    data: Annotated[Path | None, Option(help="A folder with a built-in set's original files.")] = None,
    images: flags.ImagesFlag = None,
    truth: flags.TruthFlag = None,
    limit: Annotated[int | None, Option(help="Use a fixed random subset of this many images.")] = None,
    generator: Annotated[
        str | None, Option(help="Make the candidates: exact, chance, at-least-one or look-alike.")
    ] = None,
    wrong: Annotated[int | None, Option(help="r, the wrong labels per image.")] = None,
    chance: Annotated[float | None, Option(help="q, each wrong label's chance.")] = None,
    share: Annotated[float | None, Option(help="p, the share of images that are ambiguous.")] = None,
) -> "Source":
    from d2cnn_core.jobs.benchmark.sets import Source, usual_ambiguity

    given = {"generator": generator, "wrong": wrong, "chance": chance, "share": share}
    changes = {name: value for name, value in given.items() if value is not None}
    ambiguity = usual_ambiguity(dataset, **changes) if changes else None
    return Source(dataset=dataset, data=data, images=images, truth=truth, limit=limit, ambiguity=ambiguity)


@with_flags(source=source_flags, settings=training_flags)
def benchmark(
    source: "Source",
    settings: Settings,
    method: MethodsFlag = None,
    folds: FoldsFlag = 5,
    as_json: flags.JsonFlag = False,
    workspace: flags.WorkspaceFlag = None,
) -> None:
    """Cross-validate methods against true labels. Folds that are already done are skipped."""
    import pandas as pd

    from d2cnn_core.jobs.benchmark.comparing import compare, expand_methods
    from d2cnn_core.jobs.benchmark.folds import Split
    from d2cnn_core.jobs.benchmark.sets import load_set
    from d2cnn_core.workspace import Workspace

    store, methods, split = Workspace(workspace), expand_methods(method or ["d2cnn"]), Split(folds)
    with shown_progress() as report:
        results = compare(store, load_set(store, source, settings, report), methods, split, report)
    if as_json:
        show(json.dumps(results[0] | ({"others": results[1:]} if len(results) > 1 else {})))
    else:
        columns = [
            "method",
            "test_accuracy",
            "test_accuracy_std",
            "train_accuracy",
            "train_accuracy_std",
            "seconds",
            "p_value",
        ]
        show_table(pd.DataFrame(results)[columns].astype({"p_value": float}))


@with_flags(source=source_flags, settings=training_flags)
def study(
    name: Annotated[str, Argument(metavar="STUDY", help="share, terms or ramp.")],
    source: "Source",
    settings: Settings,
    out: Annotated[Path | None, Option(help="The plot, as .html. Else STUDY.html.")] = None,
    method: MethodsFlag = None,
    shares: Annotated[str, Option(help="The values of p in the share study.")] = "0.1,0.4,0.7",
    folds: FoldsFlag = 5,
    as_json: flags.JsonFlag = False,
    workspace: flags.WorkspaceFlag = None,
) -> None:
    """Run one of the paper's studies: the share of ambiguous images, dropping a loss term, or a constant T."""
    from d2cnn_core.jobs.benchmark.comparing import expand_methods
    from d2cnn_core.jobs.benchmark.folds import Split
    from d2cnn_core.jobs.benchmark.studies import run_study, study_plot
    from d2cnn_core.jobs.export.destination import check_destination, write_out
    from d2cnn_core.workspace import Workspace

    out = out or Path(f"{name}.html")
    if out.suffix.lower() != ".html":
        raise InputError("The plot is a web page. End its name in .html.")
    check_destination(store := Workspace(workspace), out)
    methods = expand_methods(method or ["d2cnn", "dcnn"])
    with shown_progress() as report:
        table = run_study(store, name, source, settings, Split(folds), methods, numbers(shares, "--shares"), report)
    write_out(out, study_plot(table).encode())
    if as_json:
        show(table.to_json(orient="records"))
    else:
        show_table(table.astype({"p_value": float}))
    say(f"Wrote {out}.")
