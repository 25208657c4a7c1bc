"""How soon the app answers, idle and while it trains: python -m benchmarks.app_speed FOLDER."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import pandas as pd
from playwright.sync_api import Page

from benchmarks.reporting import KEPT_WORKSPACE, import_folder, seconds, show
from d2cnn_core.jobs.runs.planning import create_run
from d2cnn_core.jobs.runs.train import train
from d2cnn_core.settings import Settings
from d2cnn_core.workspace import Workspace
from tools.driving import choose, chromium, go_to, new_page, press, serve, settle, type_into

# The last thing that each page draws.
LAST_DRAWN = {
    "Data": "input[type=file]",
    "Train": ".margin .bins",
    "Explore": ".st-key-distribution .point",
    "Tune": ".knob",
    "Review": ".review kbd",
    "Export": "text=Download CSV",
}
REPEATS = 5


def page_seconds(page: Page, title: str) -> float:
    def visit() -> None:
        go_to(page, title)
        page.locator(LAST_DRAWN[title]).first.wait_for(state="attached")

    taken = seconds(visit)
    settle(page)
    return taken


def _until_changed(page: Page, selector: str, action: Callable[[], object]) -> float:
    shown = page.locator(selector).first.element_handle()
    watch = """shown => {
        const host = shown.getRootNode(), before = host.textContent;
        return () => host.textContent !== before;
    }"""
    changed = shown.evaluate_handle(watch)
    taken = seconds(lambda: (action(), page.wait_for_function("changed => changed()", arg=changed)))
    settle(page)
    return taken


def answer_times(page: Page, classes: list[str]) -> dict[str, float]:
    visits = pd.DataFrame([{title: page_seconds(page, title) for title in LAST_DRAWN} for _ in range(3)])
    times = {f"open {title}": taken for title, taken in visits.median().items()}
    page_seconds(page, "Explore")
    step = partial(page.get_by_role("slider", name="Epoch").press, "ArrowLeft")
    times["epoch step"] = median(_until_changed(page, ".card", step) for _ in range(REPEATS))
    times["filter"] = median(
        _until_changed(page, ".card", partial(choose, page, "Label", name)) for name in classes[:REPEATS]
    )
    page_seconds(page, "Review")
    skip = partial(page.keyboard.press, "s")
    times["next review image"] = median(_until_changed(page, ".review", skip) for _ in range(REPEATS))
    return times


def main(folder: Path) -> None:
    workspace = Workspace(KEPT_WORKSPACE)
    version = import_folder(workspace, folder)
    for earlier in workspace.runs.all(version.project_id):
        workspace.runs.delete(earlier)
    train(workspace, create_run(workspace, version, Settings()))
    with serve(workspace.folder) as server, chromium() as browser:
        page = new_page(browser)
        page.goto(server.address)
        idle = answer_times(page, version.dataset.classes)
        page_seconds(page, "Train")
        type_into(page, "Epochs", "3000")
        settle(page)
        press(page, "Start")
        page.get_by_text("Training: epoch").wait_for()
        training = answer_times(page, version.dataset.classes)
        assert workspace.runs.all()[0].state == "running"
    show(f"Median seconds on {version.summary}", pd.DataFrame({"idle": idle, "while training": training}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
