"""Headless Chromium, for the tests, the benchmark and the README's picture."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)


def open_report(context, path, width=1200, height=900):
    """The page, once its charts are drawn."""
    page = context.new_page()
    page.set_default_timeout(120_000)
    page.set_viewport_size({"width": width, "height": height})
    page.goto(path.resolve().as_uri())
    page.wait_for_selector("body.drawn")
    return page
