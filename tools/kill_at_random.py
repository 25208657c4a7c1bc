"""Kill the product at random moments, and check that nothing is lost: python -m tools.kill_at_random [KILLS]."""

import multiprocessing
import random
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.jobs.export.writing import export, export_bytes
from d2cnn_core.jobs.projects import importing
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.jobs.runs.planning import create_run
from d2cnn_core.jobs.runs.train import train
from d2cnn_core.settings import Settings
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.run_files import RunFiles
from d2cnn_core.workspace.runs import Run
from tools.toy_data import Toy, make_toy

PHASES = ("import", "training", "checkpoint", "review", "export")
SETTINGS = Settings(backbone="small-cnn", epochs=8, device="cpu")


def _begin(workspace: Workspace, toy: Toy) -> Run:
    imported = importing.read([toy.votes], toy.images, ImportOptions())
    importing.check(workspace, imported)
    return create_run(workspace, importing.store(workspace, imported), SETTINGS)


def _whole_job(folder: Path, toy: Toy, tell: Connection) -> None:
    """Tells the parent each phase as it starts and ends, and each decision once it is acknowledged."""
    save_checkpoint = RunFiles.save_checkpoint

    def announced(files: RunFiles, state: dict[str, Any]) -> None:
        tell.send(("start", "checkpoint"))
        save_checkpoint(files, state)
        tell.send(("end", "checkpoint"))

    tell.send(("start", "import"))
    workspace = Workspace(folder)
    run = _begin(workspace, toy)
    tell.send(("end", "import"))
    tell.send(("start", "training"))
    with patch.object(RunFiles, "save_checkpoint", announced):
        run = train(workspace, run)
    tell.send(("end", "training"))
    tell.send(("start", "review"))
    for number in range(30):
        workspace.decisions.add(run.dataset_id, {f"{number:03}.png": "mule"})
        tell.send(("decided", f"{number:03}.png"))
    tell.send(("end", "review"))
    tell.send(("start", "export"))
    for _ in range(5):
        export(RunLabels(workspace, run), folder / "out.csv")
    tell.send(("end", "export"))


def _run_child(folder: Path, toy: Toy, phase: str = "", delay: float = 0) -> tuple[list[str], dict[str, float]]:
    """The acknowledged decisions, and how long each phase took."""
    # A fork server imports torch once for all the children.
    context: Any = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
    context.set_forkserver_preload(["torch._dynamo", "d2cnn_core.jobs.runs.train", "d2cnn_core.jobs.export.writing"])
    listen, tell = context.Pipe(duplex=False)
    child = context.Process(target=_whole_job, args=(folder, toy, tell))
    child.start()
    tell.close()
    decided, durations = [], {}
    started: dict[str, float] = {}
    while True:
        try:
            event, subject = listen.recv()
        except EOFError:
            break
        if event == "decided":
            decided.append(subject)
        elif event == "end":
            durations[subject] = time.monotonic() - started[subject]
        elif subject == phase:
            time.sleep(delay)
            child.kill()
        if event == "start":
            started[subject] = time.monotonic()
    child.join()
    assert child.exitcode != 1, "The job failed by itself."
    return decided, durations


def _check(folder: Path, toy: Toy, decided: list[str], unbroken: RunLabels) -> str:
    """The state that the run was found in."""
    workspace = Workspace(folder)
    with closing(sqlite3.connect(folder / "workspace.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    found = workspace.runs.all()
    run = found[0] if found else _begin(workspace, toy)
    assert run.state in ("waiting", "interrupted", "finished") and (run.state != "waiting" or not run.epochs_done)
    assert set(decided) <= set(workspace.decisions.current(run.dataset_id))
    assert np.array_equal(RunLabels(workspace, train(workspace, run)).state, unbroken.state)
    assert not (folder / "out.csv").exists() or (folder / "out.csv").read_bytes() == export_bytes(unbroken, "csv")
    return run.state if found else "not created"


def kill_at_random(folder: Path, kills: int, seed: int = 0) -> Counter[tuple[str, str]]:
    """Counts the kills by their phase and by the state that the run was left in. Raises if anything was lost."""
    toy, chance = make_toy(folder / "data"), random.Random(seed)
    _, durations = _run_child(folder / "unbroken", toy)
    reference = Workspace(folder / "unbroken")
    unbroken = RunLabels(reference, reference.runs.all()[0])
    outcomes: Counter[tuple[str, str]] = Counter()
    for number in range(kills):
        phase = PHASES[number % len(PHASES)]
        decided, _ = _run_child(folder / str(number), toy, phase, chance.uniform(0, durations[phase]))
        outcomes[phase, _check(folder / str(number), toy, decided, unbroken)] += 1
    return outcomes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        counted = kill_at_random(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 50)
    for (when, state), times in sorted(counted.items()):
        print(f"killed during {when}, run {state}: {times}")
    print(f"{counted.total()} kills, nothing lost")
