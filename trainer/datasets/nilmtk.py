"""NILMTK's HDF5 layout: `building<N>/elec/meter<M>`, described by pickled metadata."""

import io
import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin  # noqa: F401  (registers Blosc, which NILMTK compresses with)

from trainer.datasets.home import Channel, Source
from wattlens.errors import WattlensError
from wattlens.grid import SLOT_MS, Stretch, to_grid
from wattlens.tables.names import squash, words

_POWERS = [("power", "active"), ("power", "apparent")]
_PART_ROWS = 2_000_000
_TICKS_PER_S = {b"datetime64[s]": 1, b"datetime64[ms]": 10**3, b"datetime64[us]": 10**6}


class _PlainData(pickle.Unpickler):
    """Reads dicts, lists, text and numbers. It imports and calls nothing that a file names."""

    def find_class(self, module: str, name: str) -> type:
        # Metadata holds dates too. They are not needed, so any such object becomes an inert stand-in.
        return type("Unread", (), dict.fromkeys(("__init__", "__setstate__"), lambda *_, **__: None))


def read_nilmtk(path: Path) -> list[Source]:
    """One home for each building."""
    with _opened(path) as store:
        about = _attribute(store, "metadata") if "metadata" in store.attrs else {}
        numbers = sorted(int(found[1]) for name in store if (found := re.fullmatch(r"building(\d+)", name)))
        if not numbers:
            raise WattlensError(f"{path} is not in NILMTK's layout: it has no group such as building1")
        data_set = squash(about.get("name") or "") or path.stem
        return [
            _building(path, store[f"building{number}"], f"{data_set}_{number}", about.get("timezone"))
            for number in numbers
        ]


def _building(path: Path, group: Any, name: str, timezone: str | None) -> Source:
    about = _attribute(group, "metadata")
    meters = {
        int(number): meter
        for number, meter in about["elec_meters"].items()
        if f"elec/meter{number}" in group and not meter.get("disabled")
    }
    # Of the appliances that share a meter, it stands for the dominant one, or else the first.
    labels: dict[int, str] = {}
    for appliance in sorted(
        about.get("appliances") or [], key=lambda each: not each.get("dominant_appliance")
    ):
        for number in appliance.get("meters", []):
            labels.setdefault(int(number), "_".join(words(appliance["type"])))
    site = [number for number, meter in sorted(meters.items()) if meter.get("site_meter")]
    if not site:
        raise WattlensError(f"{path}: {group.name[1:]} has no site meter, so no mains readings")

    def channel(number: int) -> Channel:
        label = labels.get(number, "unknown")
        return Channel(
            f"{label}_ch{number}", label, partial(_read_meter, path, f"{group.name}/elec/meter{number}")
        )

    # Site meters of one model measure a phase each. One of another model measures the same mains again.
    phases = [
        number for number in site if meters[number].get("device_model") == meters[site[0]].get("device_model")
    ]
    others = [channel(number) for number in meters if number not in site]
    return Source(name, list(map(channel, phases)), others, about.get("timezone") or timezone)


def _read_meter(path: Path, key: str) -> list[Stretch]:
    with _opened(path) as store:
        table = store[f"{key}/table"]
        columns = {
            tuple(column): (block, at)
            for block in table.dtype.names[1:]
            for at, column in enumerate(_attribute(table, f"{block}_kind"))
        }
        if not (power := next((columns[each] for each in _POWERS if each in columns), None)):
            raise WattlensError(f"{path}: {key[1:]} has neither active nor apparent power")
        ticks = _TICKS_PER_S.get(bytes(table.attrs["index_kind"]), 10**9)
        stretches, start = [], 0
        # In parts, as years at 1 s would not fit in memory. Each starts at the last slot of the one before.
        while start < len(table):
            rows = table.fields(["index", power[0]])[start : start + _PART_ROWS]
            times_ms = rows["index"] * 1000 if ticks == 1 else rows["index"] // (ticks // 1000)
            stretches += to_grid(times_ms, rows[power[0]][:, power[1]])
            last_slot_row = int((times_ms // SLOT_MS == times_ms[-1] // SLOT_MS).argmax())
            start += last_slot_row if len(rows) == _PART_ROWS and last_slot_row else len(rows)
    return stretches


def _attribute(node: Any, name: str) -> Any:
    return _PlainData(io.BytesIO(bytes(node.attrs[name])), encoding="latin-1").load()


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with h5py.File(path, "r") as store:
            yield store
    except (
        OSError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        EOFError,
        pickle.PickleError,
    ) as error:
        raise WattlensError(f"{path} is damaged, or is not in NILMTK's layout: {error!r}") from error
