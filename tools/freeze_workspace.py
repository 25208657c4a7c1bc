"""Freeze a tiny workspace of the current format under tests/frozen. Never run it again for a released format."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy.io import savemat

from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.jobs.answers.recording import Reviewer
from d2cnn_core.jobs.export.writing import export
from d2cnn_core.jobs.projects import importing
from d2cnn_core.jobs.results.loading import load_labels
from d2cnn_core.jobs.runs.learning import learnt_labels
from d2cnn_core.jobs.runs.planning import create_run
from d2cnn_core.jobs.runs.train import train
from d2cnn_core.progress import Halt, Progress
from d2cnn_core.settings import Settings
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.dataset_files import keep_upload
from d2cnn_core.workspace.migrations import MIGRATIONS
from tools.toy_data import make_toy


def _pause(progress: Progress) -> None:
    if progress.stage == "Training" and progress.done > 1:
        raise Halt("paused")


def main() -> None:
    folder = Path(__file__).resolve().parent.parent / "tests" / "frozen" / f"format-{len(MIGRATIONS)}"
    folder.mkdir(parents=True)
    workspace = Workspace(folder / "workspace")
    with tempfile.TemporaryDirectory() as scratch:
        toy = make_toy(Path(scratch), count=24)
        archive = Path(shutil.make_archive(f"{scratch}/photos", "zip", toy.images))
        truth = np.eye(3)[np.arange(24) % 3]
        noisy = truth + np.random.default_rng(0).normal(0, 0.1, truth.shape)
        savemat(f"{scratch}/set.mat", {"data": noisy, "partial_target": truth.T, "target": truth.T})
        images, votes, known, features = (
            keep_upload(workspace.folder, path.name, path.read_bytes())
            for path in (archive, toy.votes, toy.truth, Path(scratch, "set.mat"))
        )
    datasets = {
        "pixels": (importing.read([votes], images, ImportOptions(), known), "small-cnn"),
        "features": (importing.read([features], None, ImportOptions()), "auto"),
    }
    for name, (imported, backbone) in datasets.items():
        version = importing.store(workspace, imported).version
        run = create_run(workspace, version, Settings(backbone=backbone, epochs=4, precision="float32"), name)
        with suppress(Halt):
            train(workspace, run, _pause)
        results, reviewer = load_labels(workspace, workspace.runs.get(name)), Reviewer(workspace, "reviewer")
        reviewer.answer(version, results.verdicts([0], version.classes[0]) + results.verdicts([1], None), "review", 0)
        reviewer.answer(version, results.verdicts([2], version.classes[2]), "audit", 0)
        reviewer.answer(version, results.verdicts([3], version.classes[1]), "review", 0)
        reviewer.undo()
        export(workspace, learnt_labels(workspace, results.run), folder / f"{name}.csv")
    shutil.rmtree(workspace.cache.folder)
    for lock in workspace.folder.rglob("*.lock"):
        lock.unlink()


if __name__ == "__main__":
    main()
