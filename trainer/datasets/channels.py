"""UK-DALE's and REDD's layout: a folder with `labels.dat`, and `channel_N.dat` for each meter."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from trainer.datasets.home import Channel, Source
from wattlens.errors import WattlensError
from wattlens.grid import Stretch, to_grid
from wattlens.tables.names import squash

LABELS = "labels.dat"
# The two data sets differ in what they call the mains, and REDD has a channel for each of two phases.
_DATA_SETS = {("aggregate",): ("ukdale", "Europe/London"), ("mains", "mains"): ("redd", "America/New_York")}


def read_channels(folder: Path) -> Source:
    """A labelled channel without a file is left out, unless it is the mains."""
    labels = _read_labels(folder / LABELS)
    paths = {number: folder / f"channel_{number}.dat" for number in labels}
    mains = [number for number, label in labels.items() if squash(label) in ("aggregate", "mains")]
    if not mains:
        raise WattlensError(f"{folder / LABELS} labels no channel `mains` or `aggregate`")
    if missing := [paths[number].name for number in mains if not paths[number].exists()]:
        raise WattlensError(f"{folder} lacks its mains readings: {' and '.join(missing)}")
    channels = {
        number: Channel(f"{label}_ch{number}", label, partial(_read_channel, paths[number]))
        for number, label in labels.items()
        if paths[number].exists()
    }
    name = folder.resolve().name
    data_set, timezone = _DATA_SETS.get(tuple(labels[number] for number in mains), (None, None))
    if data_set and (house := re.fullmatch(r"house_(\d+)", name)):
        name = f"{data_set}_{house[1]}"
    else:
        timezone = None
    return Source(name, [channels.pop(number) for number in mains], list(channels.values()), timezone)


def _read_labels(path: Path) -> dict[int, str]:
    labels = {}
    for at, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), start=1):
        if found := re.fullmatch(r"\s*(\d+)\s+(\S.*?)\s*", line):
            labels[int(found[1])] = found[2]
        elif line.strip():
            raise WattlensError(f"{path}, line {at}: expected a channel's number and label, like `1 mains`")
    return labels


def _read_channel(path: Path) -> list[Stretch]:
    if not path.stat().st_size:
        return []
    try:
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(column_names=["time_s", "power_w"], use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=" "),
            pyarrow.csv.ConvertOptions(column_types={"time_s": pa.float64(), "power_w": pa.float32()}),
        )
    except pa.ArrowInvalid as error:
        raise WattlensError(
            f"{path}: each line must be epoch seconds, a space and watts ({error})"
        ) from error
    times_s, power_w = (column.to_numpy() for column in table.columns)
    del table
    if (wrong := ~((times_s >= 0) & (times_s < 2**32))).any():
        raise WattlensError(f"{path}: {times_s[wrong.argmax()]:.0f} is not a time in epoch seconds")
    return to_grid(np.rint(times_s * 1000).astype(np.int64), power_w)
