import os

import pytest

from tools.driving import chromium, find_chromium, new_page, serve


@pytest.fixture(scope="module")
def browser():
    if find_chromium() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH, and CHROMIUM names none.")
    with chromium() as launched:
        yield launched


def checked_page(browser):
    """Fails the test if the page fetches anything from outside, or a script raises."""
    opened, faults = new_page(browser), []
    opened.on(
        "request",
        lambda request: request.url.startswith(("http://127.0.0.1", "data:", "blob:")) or faults.append(request.url),
    )
    opened.on("pageerror", faults.append)
    yield opened
    assert not opened.get_by_test_id("stException").all_inner_texts()
    opened.close()
    assert not faults


@pytest.fixture
def page(browser):
    yield from checked_page(browser)


@pytest.fixture
def second_page(browser):
    yield from checked_page(browser)


@pytest.fixture
def address(workspace, browser):
    with serve(workspace.folder) as server:
        yield server.address
