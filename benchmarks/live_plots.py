"""What watching costs, from alternating runs of the demo: python -m benchmarks.live_plots."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from playwright.sync_api import Browser

from benchmarks.reporting import seconds, show
from d2cnn_core.workspace import Workspace
from tools.driving import chromium, new_page, press, serve, settle

PAIRS = 5
READING_MS = 12_000


def epoch_seconds(folder: Path) -> float:
    """The mean, so that every redraw counts. The first epoch warms up."""
    runs = Workspace(folder).runs
    return float(runs.figures(runs.all()[0])["seconds"].iloc[1:].mean())


def on_the_command_line(folder: Path) -> dict[str, float]:
    flags = ["--demo", "--out", "labels.csv", "--workspace", "."]
    subprocess.run([sys.executable, "-m", "d2cnn_core", "clean", *flags], check=True, cwd=folder, capture_output=True)
    return {"epoch, command line": epoch_seconds(folder)}


def in_the_app(folder: Path, browser: Browser) -> dict[str, float]:
    with serve(folder) as server, new_page(browser) as page:
        page.goto(server.address)
        press(page, "Try the demo")
        settle(page)
        page.wait_for_timeout(READING_MS)
        first = seconds(partial(press, page, "Start")) + seconds(page.get_by_text("Loss terms").wait_for)
        runs = Workspace(folder).runs
        while runs.all()[0].state == "running":
            page.wait_for_timeout(1000)
    return {"epoch, app": epoch_seconds(folder), "Start to first plots": first}


def main() -> None:
    pairs = []
    with chromium() as browser:
        for _ in range(PAIRS):
            with tempfile.TemporaryDirectory() as plain, tempfile.TemporaryDirectory() as watched:
                pairs.append(on_the_command_line(Path(plain)) | in_the_app(Path(watched), browser))
    medians = pd.DataFrame(pairs).median().to_dict()
    ratio = medians["epoch, app"] / medians["epoch, command line"]
    show(f"Median seconds of {PAIRS} pairs", medians | {"app ÷ command line": ratio})


if __name__ == "__main__":
    main()
