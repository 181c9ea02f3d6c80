"""Writes the four dashboards. From the repository's root: python -m deploy.grafana.build"""

import json
from pathlib import Path

from deploy.grafana.homes import fleet, home
from deploy.grafana.operators import gateway, theft

FOLDER = Path(__file__).with_name("dashboards")


def render() -> dict[Path, str]:
    built = {
        "wattlens/home": home,
        "wattlens/fleet": fleet,
        "operators/gateway": gateway,
        "operators/theft": theft,
    }
    return {FOLDER / f"{name}.json": json.dumps(build(), indent=1) + "\n" for name, build in built.items()}


if __name__ == "__main__":
    for path, text in render().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
