"""Packs each meter's 15-minute interval into two small blobs, one for `energy` and one for `power`."""

import logging
import zlib
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np

from wattlens.arrays import Doubles, Ints
from wattlens.results import INTERVAL_S, SLOT_S, Intervals, Rows

_log = logging.getLogger(__name__)

BLOCK_MEASUREMENTS = ("energy", "power")
Block = tuple[str, int, str, bytes]
"""The meter, the interval's start in seconds, the layout ("STEP_S APPLIANCE...") and the data."""

_UNKNOWN = np.iinfo(np.int32).min
_MAX_DECIWATTS = 2e9


def pack(
    intervals: Intervals, power_step_s: int | None, cost: Doubles | None = None
) -> dict[str, list[Block]]:
    """The blocks of each measurement. `power` is averaged over its step, or with None left out."""

    def blocks(step_s: int, data: Sequence[bytes]) -> list[Block]:
        layout = " ".join([str(step_s), *intervals.appliances])
        rows = zip(intervals.meters, intervals.start_s.tolist(), data, strict=True)
        return [(meter, start_s, layout, blob) for meter, start_s, blob in rows if blob]

    if not len(intervals.meters):
        return {}
    packed = {"energy": blocks(INTERVAL_S, _pack_energy(intervals, cost))}
    if power_step_s:
        packed["power"] = blocks(power_step_s, _pack_power(intervals, power_step_s))
    return packed


def unpack(measurement: str, blocks: Sequence[Block]) -> Iterator[Rows]:
    """The blocks' rows. After `meter` comes a field that every row has."""
    for layout, run in groupby(blocks if measurement == "energy" else _inflate(blocks), itemgetter(2)):
        meters, start_s, _, data = zip(*run, strict=True)
        step_s, *appliances = layout.split(" ")
        offsets_s = np.arange(0, INTERVAL_S, int(step_s))
        time_ms = (np.array(start_s)[:, None] + offsets_s).ravel() * 1000
        fields = (_unpack_energy if measurement == "energy" else _unpack_power)(data, appliances)
        rows = Rows(time_ms, {"meter": np.repeat(np.array(meters, object), len(offsets_s)), **fields})
        yield rows if measurement == "energy" else rows.take(~np.isnan(fields["mains_w"]))


def _pack_energy(intervals: Intervals, cost: Doubles | None) -> list[bytes]:
    cost = np.full(len(intervals.meters), np.nan) if cost is None else cost
    columns = [intervals.coverage, intervals.mains_kwh, intervals.export_kwh, cost, intervals.appliance_kwh()]
    table = np.column_stack(columns).round(9).astype("<f8")
    table[:, 0] = np.nan_to_num(table[:, 0])
    table[np.isinf(table)] = np.nan
    return [row.tobytes() for row in table]


def _unpack_energy(data: Sequence[bytes], appliances: list[str]) -> dict[str, Doubles]:
    table = np.frombuffer(b"".join(data), "<f8").reshape(len(data), -1).T.copy()
    other_kwh = (table[1] - np.nansum(table[4:], axis=0)).round(9)
    other_kwh[np.abs(other_kwh) < 1e-6] = 0  # float32 noise, when the appliances are the whole load
    names = [
        "coverage",
        "mains_kwh",
        "export_kwh",
        "cost",
        *(f"{name}_kwh" for name in appliances),
        "other_kwh",
    ]
    return dict(zip(names, [*table, other_kwh], strict=True))


def _pack_power(intervals: Intervals, step_s: int) -> list[bytes]:
    """Tenths of a watt, as differences from slot to slot, in byte planes, deflated."""
    power_w = np.concatenate([intervals.mains_w[:, None], intervals.appliance_w], axis=1, dtype=np.float64)
    known = np.isfinite(power_w) & np.isfinite(power_w[:, :1])
    power_w[~known] = 0
    if step_s > SLOT_S:
        by_step = (*power_w.shape[:2], -1, step_s // SLOT_S)
        counts = known.reshape(by_step).sum(axis=3)
        power_w, known = power_w.reshape(by_step).sum(axis=3) / np.maximum(counts[:, :1], 1), counts > 0
    values = np.where(known, _to_deciwatts(power_w), _UNKNOWN).astype("<i4")
    steps = np.diff(values, axis=2, prepend=np.int32(0))
    zigzag = (steps << 1) ^ (steps >> 31)  # keeps the high bytes of small falls at zero
    planes = zigzag.view(np.uint8).reshape(*values.shape, 4).transpose(0, 1, 3, 2)
    has_power = np.any(known[:, 0], axis=1).tolist()
    return [zlib.compress(p.tobytes()) if has else b"" for p, has in zip(planes, has_power, strict=True)]


def _to_deciwatts(power_w: Doubles) -> Ints:
    """Round so that appliances which fitted inside the mains still do."""
    values: Ints = np.rint(np.clip(power_w * 10, -_MAX_DECIWATTS, _MAX_DECIWATTS)).astype(np.int64)
    excess = values[:, 1:].sum(axis=1) - values[:, 0]
    fitted = power_w[:, 1:].sum(axis=1) <= power_w[:, 0] + 0.01
    block, slot = np.nonzero(fitted & (excess > 0))
    while len(block):
        values[block, 1 + values[block, 1:, slot].argmax(axis=1), slot] -= 1
        excess[block, slot] -= 1
        block, slot = np.nonzero(fitted & (excess > 0))
    return values


def _inflate(blocks: Sequence[Block]) -> Iterator[Block]:
    """A block that a worn card has damaged costs its 15 minutes, and must not hold up those behind it."""
    for meter, start_s, layout, data in blocks:
        try:
            yield meter, start_s, layout, zlib.decompress(data)
        except zlib.error:
            _log.warning("the stored power of %s from %d s is damaged, and was skipped", meter, start_s)


def _unpack_power(data: Sequence[bytes], appliances: list[str]) -> dict[str, Doubles]:
    planes = np.frombuffer(b"".join(data), np.uint8)
    planes = planes.reshape(len(data), 1 + len(appliances), 4, -1)
    zigzag = np.ascontiguousarray(planes.transpose(1, 0, 3, 2)).view("<u4")[..., 0]
    steps = ((zigzag >> 1) ^ -(zigzag & 1)).view(np.int32)
    values = steps.cumsum(axis=2, dtype=np.int32).reshape(len(steps), -1)
    deciwatts = np.where(values == _UNKNOWN, np.nan, values)
    other = deciwatts[0] - np.nansum(deciwatts[1:], axis=0)
    names = ["mains", *appliances, "other"]
    return {f"{name}_w": column / 10 for name, column in zip(names, [*deciwatts, other], strict=True)}
