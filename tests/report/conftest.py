import shutil

import pytest
from playwright.sync_api import sync_playwright

_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a page offline and waits for its charts. The test fails if it logs an error or fetches anything."""
    faults = []
    # Far from the homes' zone, which must be the one shown.
    context = browser.new_context(offline=True, timezone_id="Asia/Tokyo")
    context.set_default_timeout(120_000)
    context.on("weberror", lambda fault: faults.append(fault.error))
    context.on("console", lambda message: message.type == "error" and faults.append(message.text))
    context.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))

    def visit(path, width=1200):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        page.wait_for_selector("body.drawn")
        return page

    yield visit
    context.close()
    assert not faults
