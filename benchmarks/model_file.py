"""The ONNX file in an environment without this product, beside `predict`: python -m benchmarks.model_file FOLDER.

FOLDER holds votes.csv, images and test-images. The demo follows, on `small-cnn`.
"""

import re
import shutil
import subprocess
import tempfile
import venv
from pathlib import Path

import pandas as pd
import typer

import d2cnn_core
from benchmarks.released import ROOT
from benchmarks.reporting import scratch_workspace, show
from d2cnn_core.jobs.projects.demo import DEMO_FOLDER

LABEL_ALL = """
import pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.*"):
    print(path.relative_to(sys.argv[1]).as_posix(), label_of(path), sep="\\t")
"""


def documented_recipe() -> str:
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "pipelines.md").read_text(encoding="utf-8"), re.DOTALL)
    return next(block for block in blocks if "onnxruntime" in block)


def agreement(result: d2cnn_core.Result, images: Path, scratch: Path) -> float:
    result.export_model(scratch / "model.onnx")
    command = [scratch / "environment" / "bin" / "python", "-c", documented_recipe() + LABEL_ALL, images.resolve()]
    lines = subprocess.run(list(map(str, command)), cwd=scratch, check=True, capture_output=True, text=True).stdout
    theirs = pd.Series(dict(line.split("\t") for line in lines.splitlines()))
    ours = result.predict(images)
    return float((ours["label"] == ours["image"].map(theirs)).mean())


def main(folder: Path) -> None:
    with scratch_workspace() as workspace, tempfile.TemporaryDirectory() as place:
        venv.create((scratch := Path(place)) / "environment", with_pip=True)
        pip = scratch / "environment" / "bin" / "pip"
        subprocess.run([pip, "install", "--quiet", "onnxruntime", "numpy", "pillow"], check=True, capture_output=True)
        shutil.unpack_archive(DEMO_FOLDER / "images.zip", demo := scratch / "demo")
        photos = d2cnn_core.clean(folder / "votes.csv", folder / "images", workspace=workspace.folder)
        shares = {folder.name: agreement(photos, folder / "test-images", scratch)}
        pixels = d2cnn_core.clean(DEMO_FOLDER / "candidates.csv", demo, workspace=workspace.folder, preset="quick")
        show("Labels that agree", shares | {"demo": agreement(pixels, demo, scratch)})


if __name__ == "__main__":
    typer.run(main)
