import pytest

from tests.report.chromium import CHROMIUM, chromium, open_report
from wattlens.stores import LocalStore


@pytest.fixture
def store(tmp_path):
    with LocalStore(tmp_path / "state") as store:
        yield store


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page offline. The test fails if the page logs an error, opens a dialog or fetches anything."""
    faults = []
    # Far from the homes' zone, which must be the one shown.
    context = browser.new_context(offline=True, timezone_id="Asia/Tokyo")
    context.on("weberror", lambda fault: faults.append(fault.error))
    context.on("console", lambda message: message.type == "error" and faults.append(message.text))
    context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    context.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))

    def visit(html):
        path = tmp_path / "page.html"
        path.write_text(html, encoding="utf-8")
        return open_report(context, path)

    yield visit
    context.close()
    assert not faults
