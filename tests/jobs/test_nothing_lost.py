import errno
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from d2cnn_core import InputError
from d2cnn_core.errors import explain
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.jobs.runs.train import train
from d2cnn_core.workspace import Workspace, database
from tests.helpers import new_run, pause_after, trained, write
from tools.kill_at_random import kill_at_random


def test_random_kills(tmp_path):
    assert kill_at_random(tmp_path, kills=5).total() == 5


def fill_disk(monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)


def test_a_full_disk_loses_neither_the_run_nor_the_old_export(d2cnn, workspace, toy, monkeypatch):
    unbroken, paused = trained(workspace, toy), pause_after(workspace, new_run(workspace, toy), 2)
    old = write("out/labels.csv", "old")
    with monkeypatch.context() as patched:
        fill_disk(patched)
        assert "disk is full" in d2cnn("resume", paused.name, "--out", old, status=1).err
        assert "disk is full" in d2cnn("export", unbroken.run.name, "--out", old, status=1).err
    assert list(old.parent.iterdir()) == [old] and old.read_text() == "old"
    assert np.array_equal(train(workspace, paused).files.epoch(4), unbroken.state)


def test_a_read_only_workspace(d2cnn, workspace, toy, monkeypatch):
    run, connect = trained(workspace, toy).run, sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda path, **flags: connect(f"{path.as_uri()}?mode=ro", uri=True, **flags)
    )
    assert "read-only" in d2cnn("clean", toy.votes, "--images", toy.images, "--out", "out.csv", status=1).err
    d2cnn("export", run.name, "--out", "out.csv")


def test_running_out_of_memory_names_the_setting():
    assert "--batch-size" in explain(RuntimeError("CUDA out of memory. Tried to allocate 2 GiB"))


@pytest.mark.parametrize("kept", [0, 100, 100_000])
def test_a_truncated_checkpoint(d2cnn, workspace, toy, kept):
    unbroken, paused = trained(workspace, toy), pause_after(workspace, new_run(workspace, toy), 2)
    os.truncate(paused.files.folder / "checkpoint.pt", kept)
    assert "--restart" in d2cnn("resume", paused.name, "--out", "out.csv", status=2).err
    d2cnn("resume", paused.name, "--out", "out.csv", "--restart")
    assert np.array_equal(paused.files.epoch(4), unbroken.state)


@pytest.mark.parametrize("pretrained", [True, False])
def test_a_deleted_cache_and_a_moved_folder(d2cnn, workspace, toy, encoder, pretrained):
    settings = {"backbone": encoder, "image_size": 28} if pretrained else {}
    unbroken, paused = (
        trained(workspace, toy, **settings),
        pause_after(workspace, new_run(workspace, toy, **settings), 2),
    )
    shutil.rmtree(workspace.cache.folder)
    moved = toy.images.rename(toy.images.with_name("moved"))
    d2cnn("export", unbroken.run.name, "--out", "summary.html")
    assert "d2cnn relocate" in d2cnn("resume", paused.name, "--out", "out.csv", status=2).err
    assert "holds only 0" in d2cnn("relocate", paused.name, "--images", moved.parent, status=2).err
    d2cnn("relocate", paused.name, "--images", moved)
    d2cnn("resume", paused.name, "--out", "out.csv")
    assert np.array_equal(paused.files.epoch(4), unbroken.state)


def test_a_moved_folder_that_was_imported_again_keeps_all_decisions(d2cnn, workspace, toy):
    first = trained(workspace, toy).run
    workspace.decisions.add(first.dataset_id, {"000.png": "mule"})
    toy = toy._replace(images=toy.images.rename(toy.images.with_name("moved")))
    second = trained(workspace, toy).run
    workspace.decisions.add(second.dataset_id, {"001.png": "mule"})
    d2cnn("relocate", first.name, "--images", toy.images)
    assert [RunLabels(workspace, run).decided.sum() for run in workspace.runs.all()] == [2, 2]


def test_two_cannot_drive_one_run(d2cnn, workspace, toy):
    run = new_run(workspace, toy)
    with workspace.runs.claim(run):
        workspace.runs.set_state(run, "running")
        assert Workspace().runs.get(run.id).state == "running"
        assert "another window" in d2cnn("resume", run.name, "--out", "out.csv", status=2).err
        with pytest.raises(InputError, match="another window"):
            workspace.runs.delete(run)
    assert workspace.runs.get(run.id).state == "interrupted"


def test_a_newer_workspace_is_refused_untouched(d2cnn, workspace):
    with closing(sqlite3.connect(path := workspace.folder / "workspace.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    assert "newer" in d2cnn("clean", "--demo", "--out", "out.csv", status=2).err
    assert path.read_bytes() == before and list(workspace.folder.iterdir()) == [path]


def test_a_failed_migration_changes_nothing(workspace, monkeypatch):
    before = Path(workspace.folder / "workspace.sqlite").read_bytes()
    monkeypatch.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, ["DROP TABLE epochs", "no such statement"]])
    with pytest.raises(sqlite3.OperationalError):
        Workspace()
    assert (workspace.folder / "workspace.sqlite").read_bytes() == before
