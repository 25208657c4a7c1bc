"""Take the pictures in docs/images, from the demo: python -m tools.screenshots."""

import io
import re
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page

from d2cnn_core.jobs.projects.demo import DEMO_FOLDER
from tools.driving import chromium, go_to, new_page, press, serve, settle, type_into, upload_labels

ROOT = Path(__file__).resolve().parent.parent


def shoot(page: Page, name: str) -> None:
    page.mouse.move(0, 0)
    settle(page)
    page.wait_for_timeout(1000)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.save(ROOT / "docs" / "images" / f"{name}.png", optimize=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder), folder=ROOT) as server, chromium() as browser:
        page = new_page(browser)
        page.goto(f"{server.address}/data")
        type_into(page, "Images: a folder or a ZIP", "assets/demo/images.zip")
        upload_labels(page, DEMO_FOLDER / "candidates.csv")
        page.get_by_text("Ready:").wait_for()
        shoot(page, "data")
        page.goto(server.address)
        press(page, "Try the demo")
        press(page, "Start")
        page.get_by_test_id("stMetricValue").get_by_text(re.compile(r"^1\d of")).wait_for()
        shoot(page, "train")
        page.get_by_text("Finished.").wait_for()
        go_to(page, "Explore")
        page.locator(".st-key-distribution .point").first.wait_for(state="attached")
        shoot(page, "explore")
        go_to(page, "Review")
        page.set_viewport_size({"width": 1280, "height": 720})
        shoot(page, "review")


if __name__ == "__main__":
    main()
