"""Finds the recordings under the paths given, and reads each by its layout."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from trainer.datasets import refit
from trainer.datasets.channels import LABELS, read_channels
from trainer.datasets.entities import read_entities
from trainer.datasets.home import Home, Source, Wanted, build_home
from trainer.datasets.nilmtk import read_nilmtk
from trainer.datasets.patterns import value_for
from trainer.datasets.plain import home_name, read_plain, refit_house
from trainer.datasets.traces import Trace, read_trace_file
from wattlens.errors import WattlensError
from wattlens.tables.history import is_history
from wattlens.tables.options import NO_OPTIONS, TableOptions
from wattlens.tables.readings import KNOWN
from wattlens.tables.table import TableFile

_TABLES = (".csv", ".tsv", ".parquet", ".pq")
_HDF5 = (".h5", ".hdf5")


def read_homes(
    paths: Iterable[Path],
    appliances: Mapping[str, Sequence[str]],
    *,
    timezone: Mapping[str, str] | str | None = None,
    step_s: Mapping[str, float] | float | None = None,
    others: bool = False,
    table: TableOptions = NO_OPTIONS,
) -> Iterator[Home]:
    """Read homes one at a time, from files, homes' folders and folders of either.

    `appliances` gives each appliance's labels in data sets, besides its own name. `timezone` and `step_s`
    are one value, or values by pattern of a home's or its file's name. A zone defaults to the data set's
    own, or else UTC; a step is used only for tables without times.
    """
    wanted = Wanted(appliances, others=others)

    def options_for(path: Path, name: str, usual: str | None) -> TableOptions:
        return replace(table, timezone=value_for((name, path.name), timezone) or table.timezone or usual)

    def sources(path: Path) -> list[Source]:
        if path.is_dir():
            return [read_channels(path)]
        if path.suffix.lower() in _HDF5 and path.exists():
            return read_nilmtk(path)
        file = TableFile(path, table, known=(*KNOWN, *appliances))
        name = home_name(file)
        file.options = options_for(path, name, refit.TIMEZONE if refit_house(file) else None)
        if is_history(file):
            return [read_entities(file, wanted)]
        return [read_plain(file, wanted, value_for((name, path.name), step_s))]

    for path in _found(paths, (*_TABLES, *_HDF5)):
        # A generator, so that a table's rows are freed before the next is read.
        yield from (
            build_home(each, wanted, options_for(path, each.name, each.timezone).zone)
            for each in sources(path)
        )


def read_traces(
    paths: Iterable[Path],
    appliances: Mapping[str, Sequence[str]] | None = None,
    *,
    table: TableOptions = NO_OPTIONS,
) -> Iterator[Trace]:
    """Read tables of appliances alone. A trace's kind is its appliance, or else its column's name."""
    wanted = Wanted(appliances or {}, others=True)
    for path in _found(paths, _TABLES):
        yield from read_trace_file(TableFile(path, table, known=("timestamp", "device")), wanted)


def _found(paths: Iterable[Path], suffixes: Sequence[str]) -> list[Path]:
    found = []
    for path in map(Path, paths):
        if not (inside := _recordings(path, suffixes) if path.is_dir() else [path]):
            raise WattlensError(
                f"{path} holds no recordings: expected {', '.join(suffixes)} files, "
                f"or {LABELS} with channel_N.dat files"
            )
        found += inside
    return list({path.resolve(): path for path in found}.values())


def _recordings(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    if (folder / LABELS).exists():
        return [folder] if any(folder.glob("channel_*.dat")) else []
    found = []
    for path in sorted(folder.glob("[!.]*")):
        if path.is_dir():
            found += _recordings(path, suffixes)
        elif path.suffix.lower() in suffixes:
            found.append(path)
    return found
