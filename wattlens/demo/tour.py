"""The demo's steps."""

import shutil
from pathlib import Path

from wattlens.demo import summary
from wattlens.demo.broker import embedded_broker
from wattlens.demo.child import Child
from wattlens.demo.meters import publish
from wattlens.demo.town import GATEWAY, SHOWN, build_town
from wattlens.stores import LocalStore, lock_state

_TITLE = "Demo: all homes are simulated"


def run_demo(out: Path) -> None:
    """Write the two pages into `out`, and leave the settings and the store in `out/demo-town`."""
    operator_page, household_page = out / "report.html", out / "report-household.html"
    config, state_dir = out / "demo-town" / "wattlens.toml", out / "demo-town" / "state"
    config.parent.mkdir(parents=True, exist_ok=True)
    with lock_state(state_dir):
        shutil.rmtree(state_dir)

    town = build_town()
    with embedded_broker() as port:
        config.write_text(town.settings(port), encoding="utf-8")
        with Child("run", config) as agent:
            messages = town.messages()
            _say(
                f"{len(town.locations)} simulated homes send {len(messages):,} MQTT messages to the agent..."
            )
            publish(messages, port, GATEWAY, agent)
            agent.stop()

    _say("Refreshing segments and advice, and writing the report...")
    with Child("refresh", config) as refresh:
        refresh.finish()
    for options in (["--out", operator_page], ["--out", household_page, "--meter", SHOWN]):
        with Child("report", config, "--title", _TITLE, *map(str, options)) as report:
            report.finish()

    with LocalStore(state_dir) as store:
        _say("\n".join(summary.lines(town, store)))
    _say(
        f"\nThe operator's page:  {operator_page.resolve()}\nA household's page:   {household_page.resolve()}"
    )
    _say(f"Settings, for trying other commands on these homes: {config}")


def _say(text: str) -> None:
    print(text, flush=True)
