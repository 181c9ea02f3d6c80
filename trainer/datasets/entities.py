"""A home as Home Assistant exports it: one history of the mains sensor and the smart plugs."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from trainer.datasets.home import Channel, Source, Wanted
from wattlens.grid import SLOT_MS, Stretch, to_grid
from wattlens.tables.history import entity_unit, hourly_means, with_repeats
from wattlens.tables.names import WATTS, words
from wattlens.tables.power import find_mains, read_power, refuse_counter
from wattlens.tables.readings import KNOWN, meter_ids
from wattlens.tables.rows import read_rows
from wattlens.tables.table import TableFile, listing

_MAINS = {"mains", "aggregate", "grid"}
_AFFIXES = re.compile(r"^\w+\.|(_(plug|active|current|power|consumption|k?w))+$")


def read_entities(file: TableFile, wanted: Wanted) -> Source:
    """An entity like `sensor.kettle_plug_power` is labelled `kettle`, unless its whole id is a label."""
    everything = TableFile(file.path, replace(file.options, sensor=None), known=KNOWN)
    entities = [each for each in meter_ids(everything) if not (entity_unit(each) or WATTS).is_energy]
    named = [each for each in entities if _MAINS.intersection(words(each))]
    if not (sensor := file.options.sensor or (named[0] if len(named) == 1 else None)):
        raise file.error(f"say which of {listing(entities)} is the mains, with --sensor")
    mains = read_power(file.path, replace(file.options, sensor=sensor))
    plugs = [
        Channel(
            each,
            each if wanted.appliance(each) else _AFFIXES.sub("", each),
            partial(_read_plug, file, each, int(mains.times_ms[-1]) + SLOT_MS),
        )
        for each in entities
        if each != sensor
    ]
    plugs = [each for each in plugs if wanted.appliance(each.label) or entity_unit(each.name)]
    return Source(file.path.stem, [Channel(sensor, "mains", mains.on_grid)], plugs)


def _read_plug(whole: TableFile, entity: str, end_ms: int) -> list[Stretch]:
    file = TableFile(whole.path, replace(whole.options, sensor=entity), known=KNOWN)
    unit = entity_unit(entity) or WATTS
    rows = read_rows(file, {find_mains(file): unit}, None, np.float64)
    first = hourly_means(rows.times_ms)
    times_ms, power_w = rows.times_ms[first:], rows.columns[0][first:] * unit.scale
    refuse_counter(file, entity, times_ms, power_w)
    times_ms, power_w = with_repeats(times_ms, power_w, end_ms=end_ms)
    return to_grid(times_ms, power_w.astype(np.float32))
