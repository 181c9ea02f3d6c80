"""What to tell the user about the messages that were heard."""

import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator

from edge_agent.checking.finding import Finding, Level
from edge_agent.checking.listening import Heard
from edge_agent.decoding import Reading, Router
from edge_agent.decoding.any_topic import AnyTopic
from edge_agent.decoding.families import FAMILIES
from edge_agent.decoding.router import UNMATCHED
from edge_agent.decoding.sources import Source
from edge_agent.decoding.topics import as_filter, below, without_overlaps
from edge_agent.diagnosis import Sample, find_troubles
from wattlens.settings import Settings
from wattlens.settings.meters import MeterSettings

_SHOWN = 20  # lines of each kind
_SUGGESTED = 5


def judge(heard: Heard, router: Router, settings: Settings) -> Iterator[Finding]:
    """A line for each meter and each trouble; in a fleet, the first few of each kind and a count."""
    counts, levels = Counter[str](), dict[str, Level]()
    strays = [topic for topic in heard.payloads if router.decode(topic, b"", True, 0) is UNMATCHED]
    silent = [source for source in router.sources if source not in heard.reading]
    for kind, finding in [
        *_meters(heard, router),
        *(("silent", _silence(heard, source, bool(strays))) for source in silent),
    ]:
        counts[kind] += 1
        if counts[kind] <= _SHOWN:
            yield finding
        elif levels.get(kind) is not Level.FAIL:
            levels[kind] = finding.level
    for kind, level in levels.items():
        yield Finding(level, "meters", f"and {counts[kind] - _SHOWN:,} more ({kind})")
    if silent:
        yield Finding(Level.NOTE, "topics", suggest_settings(heard, router))
    named = {entry.id for entry in settings.meters if entry.id and not entry.subscribes}
    if unheard := (named | set(settings.home_assistant.meters or ())) - set(heard.samples):
        yield Finding(Level.NOTE, "settings", f"no meter was heard with the id {_listed(sorted(unheard), 5)}")
    if heard.at_qos_0:
        advice = "so the broker drops their readings while the agent is away. For Mosquitto, set"
        text = (
            f"published at QoS 0: {_listed(sorted(heard.at_qos_0), 3)},\n{advice} upgrade_outgoing_qos true"
        )
        yield Finding(Level.NOTE, "broker", text)


def suggest_settings(heard: Heard, router: Router | None = None) -> str:
    """The topics that were seen, and the settings that would read those of them that are meters."""
    if not heard.payloads:
        return "nothing at all was published; check each device's MQTT settings, and the broker's ACL"
    lines = [f"seen on the broker: {_listed(sorted(heard.payloads), _SHOWN)}"]
    working = heard.reading | heard.retained
    wanted = (
        {source.settings.format for source in router.sources if source not in working} if router else set()
    )
    found = []  # first those that a table matches, and then those of a format that a table names
    for topic in heard.payloads:
        source = router.source_of(topic) if router else None
        if source not in working and (name := _format_of(topic, heard, is_matched=bool(source))):
            found.append((not source, name not in wanted, topic, name))
    if found:
        lines.append("Each of these would read a meter:")
    for *_, topic, name in sorted(found)[:_SUGGESTED]:
        lines.append(f'  [[meters]]\n  format = "{name}"\n  topic = {json.dumps(topic, ensure_ascii=False)}')
    if len(found) > _SUGGESTED:
        lines.append(f"  # and {len(found) - _SUGGESTED:,} more")
    return "\n".join(lines)


def _meters(heard: Heard, router: Router) -> Iterator[tuple[str, Finding]]:
    for meter in sorted({*heard.samples, *heard.rejects, *heard.advice}):
        if sample := heard.samples.get(meter):
            troubles = find_troubles(meter, sample, router, on_the_spot=True)
            yield "heard", Finding(Level.OK, "meter", f"{meter}: {_summary(sample)}")
            for trouble in troubles:
                level = Level.FAIL if trouble.spoils_results else Level.NOTE
                example = f":\n{heard.counters[meter]}" if trouble.kind == "counter" else ""
                yield trouble.kind, Finding(level, "meter", f"{meter}: {trouble.advice}{example}")
        if len(topics := heard.devices[meter].values()) > 1:
            text = f"{meter}: takes its power from several devices at once: {_listed(sorted(topics), 3)}"
            yield "mixed", Finding(Level.FAIL, "meter", f"{text}. Give each an id of its own")
        if meter in heard.advice:
            yield "settings", Finding(Level.FAIL, "meter", f"{meter}: {heard.advice[meter]}")
        if reasons := heard.rejects.get(meter):
            text = f"{meter}: {reasons.total()} rejected: {'; '.join(reasons)}"
            yield "rejected", Finding(Level.NOTE if sample else Level.FAIL, "meter", text)


def _summary(sample: Sample) -> str:
    counters_kwh = [reading.energy_kwh for reading, _ in sample.readings if reading.energy_kwh is not None]
    values = [f"{power_w:.7g} W" for power_w in sample.powers_w[-1:]]
    values += [f"counter {kwh:.10g} kWh" for kwh in counters_kwh[-1:]]
    period_s = sample.period_s
    rate = (
        f"a reading every {period_s:.3g} s"
        if period_s
        else "heard once; --seconds listens longer, for its rate"
    )
    return f"last {', '.join(values)}; {rate}"


def _silence(heard: Heard, source: Source, strays: bool) -> Finding:
    topics = _listed(without_overlaps(map(as_filter, source.value_topics)), 3)
    waited = f"no reading on {topics} in {heard.seconds:.0f} s"
    slow = f"If it is slow, listen longer with --seconds, or {source.family.faster}"
    states = {online for meter, online in heard.online.items() if source.settings.id in (None, meter)}
    if source in heard.retained:
        return Finding(Level.NOTE, "topics", f"{waited}, only one retained from earlier.\n{slow}")
    if source in heard.unread:
        text = (
            f'{waited}; {heard.unread[source]}\nCheck format = "{source.settings.format}", or set power_path'
        )
        return Finding(Level.FAIL, "topics", text)
    if source.status_topic and states == {False}:
        return Finding(Level.FAIL, "topics", f"{waited}: the device says that it is offline")
    if source.status_topic and states:
        return Finding(Level.NOTE, "topics", f"{waited}, though the device is online.\n{slow}")
    level = Level.FAIL if strays else Level.NOTE
    return Finding(level, "topics", f"{waited}: no topic matched. Check `topic` under [[meters]].\n{slow}")


def _format_of(topic: str, heard: Heard, is_matched: bool) -> str | None:
    """The format that finds power on this topic. Any number passes for custom, so that needs a match."""
    has_unit = below(topic, "../unit_of_measurement") in heard.payloads  # all that marks Home Assistant's
    names = [name for name in FAMILIES if name not in ("custom", "esphome" if has_unit else "")]
    for name in [*names, "custom"] if is_matched else names:
        settings, now_ms = MeterSettings(format=name, topic="+"), time.time_ns() // 1_000_000
        event = AnyTopic().decode(settings, topic, heard.payloads[topic], False, now_ms)
        if isinstance(event, Reading) and event.power_w is not None:
            return name
    return None


def _listed(texts: Iterable[str], most: int) -> str:
    items = list(texts)
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")
