"""The device families: their usual topics, and the layout of their messages."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

from edge_agent.decoding.layout import Layout, Sum, Term
from edge_agent.decoding.sensors import sensor_layout
from wattlens.settings.meters import Format

Channels = Sequence[int | str]
_HOME_METER_W = 1e6  # Glow reports a fault as -8388.608 kW


@dataclass(frozen=True)
class Family:
    """Devices that publish alike. Every topic but `base` and `hub_status` is below a device's own."""

    base: str  # the device's own topic, as it usually is
    topics: tuple[str, ...]
    layout: Callable[[str, Channels], Layout]  # from the last level of the device's topic, and its channels
    faster: str = "make the device publish every 10 s or so"
    by_name: bool = False  # the layout depends on that last level
    sensors: bool = False  # that level is one sensor of the device
    status: str | None = None  # a leading ../ goes up a level
    hub_status: str | None = None  # tells of every device at once
    not_devices: frozenset[str] = frozenset()  # topic levels that mark other business
    prefixes: frozenset[str] = frozenset()  # levels that may come after the device's name, not before
    fixed_units: bool = False  # the maker sets them, so small values are not kW
    factory_zone: str | None = None
    keepalive: str | None = None  # the topic whose message reveals a device that needs keepalives
    send_on_change: bool = False


def _any_of(*paths: str, unit: str | None = None) -> tuple[Sum, ...]:
    return tuple((Term(tuple(path.split(".")), unit=unit),) for path in paths)


def _json(_name: str, _channels: Channels) -> Layout:
    return Layout(_any_of("power_w"), _any_of("energy_import_kwh"), (("timestamp",),), only_readings=True)


_TASMOTA = Layout(times=(("Epoch",), ("Time",)), main=("SENSOR", "STATUS8", "STATUS10"), envelope="StatusSNS")
_SML_POWERS = "Power_curr Power_cur Power power power_curr curr_w P P_in 16_7_0 Power_total Watt_Summe"
_SML_COUNTERS = "Total_in E_in total_in total_kwh counter_pos Total_Summe Verbrauch_Summe"


def _tasmota(_name: str, channels: Channels) -> Layout:
    def total(key: str) -> tuple[Sum, ...]:
        return (tuple(Term(("ENERGY", key, str(n))) for n in channels) or (Term(("ENERGY", key)),),)

    return replace(_TASMOTA, power=total("Power"), energy=total("ImportActive") + total("Total"))


def _tasmota_sml(_name: str, _channels: Channels) -> Layout:
    """The user's script names the keys. These are from Tasmota's scripts, where all agree on the unit."""
    power = _any_of(*(f"*.{key}" for key in _SML_POWERS.split()))
    power += ((Term(("*", "power_in")), Term(("*", "power_out"), export=True)),)
    energy = _any_of(*(f"*.{key}" for key in _SML_COUNTERS.split()), "ENERGY.Total")
    return replace(_TASMOTA, power=power, energy=energy, blank_is_zero=True, max_power_w=_HOME_METER_W)


def _shelly_gen1(name: str, channels: Channels) -> Layout:
    """An EM's two channels are circuits, and a 3EM's three are phases. A renamed one could be either."""
    renamed = not channels and not name.startswith("shellyem")
    channels = channels or ([0, 1, 2] if renamed or name.startswith("shellyem3") else [0])
    return Layout(
        power=(tuple(Term(topic=f"emeter/{n}/power") for n in channels),),
        energy=(tuple(Term(topic=f"emeter/{n}/total", unit="Wh") for n in channels),),
        last_means_phases=renamed,
    )


def _shelly_gen2(_name: str, channels: Channels) -> Layout:
    def totals(unit: str, components: list[str], *keys: str) -> tuple[Sum, ...]:
        places = list(product(components, keys))
        return (
            tuple(Term((key,), f"status/{component}", unit) for component, key in places),
            tuple(Term((component, key), "events/rpc", unit) for component, key in places),
        )

    clamps = channels or [0]
    return Layout(
        power=totals("W", ["em:0"], "total_act_power")
        + totals("W", ["em:0"], "a_act_power", "b_act_power", "c_act_power")
        + totals("W", [f"em1:{n}" for n in clamps], "act_power"),
        energy=totals("Wh", ["emdata:0"], "total_act")
        + totals("Wh", [f"em1data:{n}" for n in clamps], "total_act_energy"),
        times=(("ts",),),
        envelope="params",
        advice={} if channels else {"status/em1:2": "only the first of three clamps is read; set channels"},
    )


def _zigbee2mqtt(_name: str, channels: Channels) -> Layout:
    def powers(names: Channels) -> Sum:
        return tuple(Term((f"power_{name}",), flow_path=(f"energy_flow_{name}",)) for name in names)

    def energies(names: Channels) -> Sum:
        return tuple(Term((f"energy_{name}",)) for name in names)

    clamps = channels or "a"
    times = ((f"timestamp_{clamps[0]}",), ("last_seen",))
    # A clamp with a flow word is a circuit of its own; without one, a, b and c are phases.
    power: tuple[Sum, ...] = (powers(clamps),)
    if channels:
        return Layout((*power, tuple(Term(term.path) for term in power[0])), (energies(channels),), times)
    power += (
        (Term(("power",), flow_path=("energy_flow",)),),
        *_any_of("total_power", "power", "active_power"),  # beside a total, power is one phase
    )
    phases = [
        tuple(Term(term.path) for term in powers(names)) for names in ("abc", "XYZ", ("l1", "l2", "l3"))
    ]
    counters = (*_any_of("energy", "total_energy"), (Term(("energy_a",), flow_path=("energy_flow_a",)),))
    return Layout((*power, *phases), (*counters, energies("abc")), times)


def _dsmr_reader(_name: str, _channels: Channels) -> Layout:
    def both_ways(*terms: Term) -> tuple[Sum, ...]:
        split = tuple(replace(term, path=(), topic=f"reading/{term.path[0]}") for term in terms)
        return terms, split

    return Layout(
        power=both_ways(
            Term(("electricity_currently_delivered",), unit="kW"),
            Term(("electricity_currently_returned",), unit="kW", export=True),
        ),
        energy=both_ways(Term(("electricity_delivered_1",)), Term(("electricity_delivered_2",))),
        times=(("timestamp",),),
        main=("json",),
        keeps_parts=True,
    )


def _emonhub(name: str, channels: Channels) -> Layout:
    if re.fullmatch(r"(power|P)\d\w*", name):  # the user's topic names one input
        return Layout(power=((Term(),),))
    if re.fullmatch(r"E\d+", name):
        return Layout(energy=((Term(unit="Wh"),),))
    inputs = channels or [1]

    def named(prefix: str, unit: str) -> tuple[Sum, ...]:
        return (
            tuple(Term((f"{prefix}{n}",), unit=unit) for n in inputs),
            tuple(Term(topic=f"{prefix}{n}", unit=unit) for n in inputs),
        )

    columns = tuple(Term((str(n - 1),)) for n in inputs if isinstance(n, int))
    if name == "values":
        return Layout(power=(columns,))
    return Layout(named("P", "W") + named("power", "W"), named("E", "Wh"), (("time",),))


def _glow(_name: str, _channels: Channels) -> Layout:
    return Layout(
        power=((Term(("power", "value"), unit="kW", unit_path=("power", "units")),),),
        energy=((Term(("energy", "import", "cumulative"), unit_path=("energy", "import", "units")),),),
        times=(("timestamp",),),
        main=("SENSOR/electricitymeter",),
        envelope="electricitymeter",
        only_readings=True,
        max_power_w=_HOME_METER_W,
    )


def _amsleser(_name: str, _channels: Channels) -> Layout:
    return Layout(
        power=(
            (Term(("data", "P")), Term(("data", "PO"), export=True)),
            (Term(("P",)), Term(("PO",), export=True)),
            (Term(topic="meter/import/active"), Term(topic="meter/export/active", export=True)),
        ),
        energy=(*_any_of("data.tPI", "tPI"), (Term(topic="meter/import/active/accumulated"),)),
        times=(("t",),),
        main=("", "power", "energy"),  # the last two in its Home Assistant mode
        keeps_parts=True,
    )


def _victron(_name: str, _channels: Channels) -> Layout:
    return Layout(
        power=((Term(("value",)),),),
        energy=((Term(("value",), "Ac/Energy/Forward"),),),
        main=("Ac/Power",),
        only_readings=True,
    )


_TASMOTA_FAMILY = Family(
    "+/{meter}",
    _TASMOTA.main,
    _tasmota,
    faster="run TelePeriod 10 in the device's console",
    status="LWT",
    prefixes=frozenset({"tele", "stat"}),
    factory_zone="+01:00",
)

FAMILIES: dict[Format, Family] = {
    "json": Family("meters/{meter}/reading", ("",), _json),
    "custom": Family("{meter}", ("",), lambda _name, _channels: Layout()),
    "tasmota": _TASMOTA_FAMILY,
    "tasmota_sml": replace(_TASMOTA_FAMILY, layout=_tasmota_sml),
    "shelly_gen1": Family(
        "shellies/{meter}",
        ("emeter/+/power", "emeter/+/total"),
        _shelly_gen1,
        faster="lower the device's mqtt_update_period",
        by_name=True,
        status="online",
        fixed_units=True,
    ),
    "shelly_gen2": Family(
        "{meter}",
        ("status/+", "events/rpc"),
        _shelly_gen2,
        faster="turn on generic status updates in the device's MQTT settings",
        status="online",
        fixed_units=True,
    ),
    "zigbee2mqtt": Family(
        "zigbee2mqtt/{meter}",
        ("",),
        _zigbee2mqtt,
        faster="shorten the device's reporting or polling interval in Zigbee2MQTT",
        status="availability",
        not_devices=frozenset({"bridge", "get", "set"}),
    ),
    "esphome": Family(
        "{meter}/sensor/+",
        ("state",),
        lambda name, _channels: sensor_layout(name, dsmr=True),
        faster="set update_interval: 5s on the sensor",
        by_name=True,
        sensors=True,
        status="../../status",
    ),
    "ha_statestream": Family(
        "+/sensor/+",
        ("state", "unit_of_measurement"),
        lambda name, _channels: replace(sensor_layout(name), unit_topic="unit_of_measurement"),
        faster="shorten the polling interval of the sensor's integration",
        by_name=True,
        sensors=True,
        hub_status="homeassistant/status",
        send_on_change=True,
    ),
    "dsmr_reader": Family(
        "{meter}",
        ("json", "reading/+"),
        _dsmr_reader,
        faster="lower the datalogger's sleep time in DSMR-reader",
        fixed_units=True,
    ),
    "emonhub": Family("emon/{meter}", ("",), _emonhub, by_name=True),
    "glow": Family("glow/{meter}", ("SENSOR/electricitymeter",), _glow, fixed_units=True),
    "amsleser": Family(
        "ams/{meter}",
        tuple(sorted(_amsleser("", ()).topics)),
        _amsleser,
        status="status",
        fixed_units=True,
    ),
    "victron": Family(
        "N/{meter}/grid/+",
        ("Ac/Power", "Ac/Energy/Forward"),
        _victron,
        fixed_units=True,
        keepalive="../../system/0/Serial",
    ),
}
