"""The README's picture, from the demo's pages: `python -m tests.report.screenshot demo docs/report.png`."""

import io
from pathlib import Path

import typer
from PIL import Image

from tests.report.chromium import chromium, open_report

_SCALE, _DESKTOP, _PHONE, _GUTTER = 1.25, 1120, 390, 14


def main(demo: Path, out: Path):
    """A household's page at a desktop's width, beside the operator's theft leads at a phone's."""
    with chromium() as browser:
        context = browser.new_context(offline=True, device_scale_factor=_SCALE)
        household = open_report(context, demo / "report-household.html", _DESKTOP)
        day = household.locator("#day").bounding_box()
        height = day["y"] + day["height"] + 28
        operator = open_report(context, demo / "report.html", _PHONE)
        theft = operator.locator("#theft").bounding_box()
        left = _photograph(household, 0, _DESKTOP, height)
        right = _photograph(operator, theft["y"] - 28, _PHONE, height)
    picture = Image.new("RGB", (left.width + _GUTTER + right.width, left.height), "#d5d2c8")
    picture.paste(left, (0, 0))
    picture.paste(right, (left.width + _GUTTER, 0))
    picture.save(out, optimize=True)


def _photograph(page, top, width, height):
    clip = {"x": 0, "y": top, "width": width, "height": height}
    return Image.open(io.BytesIO(page.screenshot(full_page=True, clip=clip)))


if __name__ == "__main__":
    typer.run(main)
