"""The demo's steps, and what it prints."""

import threading
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from wattlens.demo import town as plan
from wattlens.demo.broker import HOST, embedded_broker
from wattlens.demo.child import Child
from wattlens.demo.town import Town, build_town
from wattlens.results import INTERVAL_S
from wattlens.settings.agent import AgentSettings
from wattlens.stores import LocalStore, Results, last_refresh

_BATCH = 1000  # messages on their way to the broker at once


def run_demo(out: Path) -> None:
    """Write the two pages into `out`. All else is kept in a temporary folder."""
    out.mkdir(parents=True, exist_ok=True)
    operator_page, household_page = out / "report.html", out / "report-household.html"
    town = build_town()
    with TemporaryDirectory(prefix="wattlens-demo-") as folder, LocalStore(Path(folder, "state")) as store:
        config = Path(folder, "wattlens.toml")
        with embedded_broker() as port:
            config.write_text(town.settings(port), encoding="utf-8")
            with Child("run", config) as agent:
                _publish(town, port, agent)
                agent.wait_for("store every reading", lambda: _is_stored(town, store))
                agent.stop()
        print("Refreshing segments and advice, and writing the report...", flush=True)
        with Child("refresh", config) as refresh:
            refresh.finish()
        with (
            Child("report", config, "--out", operator_page) as operator,
            Child("report", config, "--out", household_page, "--meter", plan.SHOWN) as household,
        ):
            operator.finish()
            household.finish()
        _print_appliances(town, store)
        _print_fleet(store)
    print(
        f"\nThe operator's page:  {operator_page.resolve()}\nA household's page:   {household_page.resolve()}"
    )


def _publish(town: Town, port: int, agent: Child) -> None:
    messages, online = town.messages(), threading.Event()
    print(
        f"{len(town.locations)} simulated homes send {len(messages):,} MQTT messages to the agent...",
        flush=True,
    )
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda *_: online.set()
    client.max_inflight_messages = _BATCH
    client.connect(HOST, port)
    client.subscribe(AgentSettings(gateway=plan.GATEWAY).status_topic)
    client.loop_start()
    try:
        agent.wait_for("come online", online.is_set)
        for count, (topic, payload) in enumerate(messages, 1):
            # The broker takes messages in order, so a receipt for one is a receipt for all before it.
            confirm = count % _BATCH == 0 or count == len(messages)
            sent = client.publish(topic, payload, qos=int(confirm))
            if confirm:
                agent.wait_for("take the readings", sent.is_published)
    finally:
        client.disconnect()
        client.loop_stop()


def _is_stored(town: Town, store: Results) -> bool:
    last_ms = (int(plan.END.timestamp()) - INTERVAL_S) * 1000
    return len(store.read("energy", last_ms, last_ms + 1)) == len(town.recordings)


def _print_appliances(town: Town, store: Results) -> None:
    home, energy = town.recordings[plan.SHOWN], store.read("energy", meter=plan.SHOWN)
    true_kwh = home.appliance_kwh
    true_kwh |= {"other": home.energy_kwh.sum() - sum(true_kwh.values()), "mains": home.energy_kwh.sum()}
    print(f"\n{plan.SHOWN}, {plan.SHOWN_DAYS} days:\n  {'':16}{'estimated':>14}{'simulated truth':>18}")
    for name, kwh in true_kwh.items():
        print(f"  {name:16}{np.nansum(energy.numbers(f'{name}_kwh')):10.2f} kWh{kwh:14.2f} kWh")
    print("\nIts advice:")
    for item in last_refresh(store, "recommendation", plan.SHOWN).records()[:3]:
        print(f"  {item['title']}")


def _print_fleet(store: Results) -> None:
    verdicts = {point["meter"]: point for point in store.read("theft").records() if "score" in point}
    flagged = sum(point["flagged"] for point in verdicts.values())
    print(f"\nTheft: {flagged} of {len(verdicts)} scored meters flagged")
    for meter, point in verdicts.items():
        if point["flagged"] or meter in (plan.TAMPERED, plan.ON_HOLIDAY):
            print(f"  {meter}: {'flagged' if point['flagged'] else 'not flagged'}: {point['reason']}")
    print("\nSegments:")
    for segment in last_refresh(store, "segment_profile").records():
        print(f"  {segment['meters']:2.0f} homes: {segment['name']}")
