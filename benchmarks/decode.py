"""The cost of decoding a message, beside `json.loads` and `datetime.fromisoformat` on the same messages."""

import json
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import WATTLENS, Figure, cost_of
from edge_agent.decoding import Reading, Router
from wattlens.settings.meters import Format, MeterSettings

_START = datetime(2026, 1, 5, tzinfo=UTC)
_DEVICES: dict[Format, tuple[str, str, str]] = {
    "json": ("meters/m%d/reading", "timestamp", '{"timestamp":"%sZ","power_w":%d}'),
    "tasmota": (
        "tele/m%d/SENSOR",
        "Time",
        '{"Time":"%s","ENERGY":{"Total":1520.5,"Today":2.5,"Power":%d,"Factor":0.9,"Voltage":230}}',
    ),
}

_Message = tuple[str, bytes, int]


def run(quick: bool) -> list[Figure]:
    usual = 500 if quick else 5000
    figures = [_in_the_agent(name, meters) for name in _DEVICES for meters in (usual, 10 * usual)]
    return figures + [_command(lines) for lines in (2 * usual, 20 * usual)]


def _messages(name: Format, meters: int, rounds: int) -> list[_Message]:
    topic, _, payload = _DEVICES[name]
    times = [_START + timedelta(seconds=6 * n) for n in range(rounds)]
    return [
        (topic % meter, (payload % (f"{at:%FT%T}", meter % 3000)).encode(), round(at.timestamp() * 1000))
        for at in times
        for meter in range(meters)
    ]


def _in_the_agent(name: Format, meters: int) -> Figure:
    router, time_key = Router([MeterSettings(format=name)]), _DEVICES[name][1]
    messages = _messages(name, meters, rounds=4)

    def ours(topic: str, payload: bytes, received_ms: int) -> None:
        assert type(router.decode(topic, payload, False, received_ms)) is Reading

    def plain(topic: str, payload: bytes, _received_ms: int) -> None:
        assert topic.split("/")[1]
        assert datetime.fromisoformat(json.loads(payload)[time_key]).timestamp()

    first_us = _cpu_us(ours, messages[:meters])
    ours_us, plain_us = (_cpu_us(each, messages[meters:]) for each in (ours, plain))
    return Figure(
        f"decode one {name} message, among {meters:,} meters",
        f"{ours_us:.1f} µs ({first_us:.0f} µs for a meter's first)",
        f"{plain_us:.1f} µs, the standard library with no checks",
    )


def _cpu_us(decode: Callable[[str, bytes, int], None], messages: list[_Message]) -> float:
    started_s = time.process_time()
    for message in messages:
        decode(*message)
    return (time.process_time() - started_s) / len(messages) * 1e6


def _command(lines: int) -> Figure:
    with TemporaryDirectory() as folder:
        log = Path(folder) / "messages.jsonl"
        with log.open("w") as file:
            for topic, payload, received_ms in _messages("tasmota", 10, lines // 10):
                line = {"topic": topic, "payload": payload.decode(), "received_at": received_ms / 1000}
                print(json.dumps(line), file=file)
        cost = cost_of(WATTLENS, "decode", "--format", "tasmota", log)
    return Figure(f"`decode` of {lines:,} Tasmota messages", str(cost))
