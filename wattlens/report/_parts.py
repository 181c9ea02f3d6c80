"""A home's import as parts that stack: each appliance, the rest, and what could not be split. Export too."""

from typing import Any

import numpy as np

from wattlens.arrays import Doubles
from wattlens.colours import APPLIANCE_COLOURS, colour_of
from wattlens.results import Rows

OTHER, EXPORT = "other", "export"
UNSPLIT = "mains"  # from readings too slow to show appliances
_BOTTOM_UP = list(dict.fromkeys([EXPORT, UNSPLIT, OTHER, "fridge", *reversed(APPLIANCE_COLOURS)]))
_LABELS = {UNSPLIT: "Not split by appliance", OTHER: "Everything else", EXPORT: "Exported"}
_COLOURS = {UNSPLIT: "#8DB5B1", EXPORT: "#E3CF4A"}


def split(rows: Rows, suffix: str) -> dict[str, Doubles]:
    """The parts that `energy` or `power` rows have. In a home that generates, they can exceed its import."""
    names = {column.removesuffix(suffix) for column in rows.columns if column.endswith(suffix)}
    parts = {name: rows.numbers(name + suffix) for name in sorted(names - _LABELS.keys())}
    appliances = np.reshape(list(parts.values()), (len(parts), len(rows)))
    mains = rows.numbers("mains" + suffix)
    unsplit = np.isnan(appliances).all(axis=0)
    parts[OTHER] = np.where(unsplit, np.nan, mains - np.nansum(appliances, axis=0)).clip(min=0)
    parts[UNSPLIT] = np.where(unsplit, mains.clip(min=0), np.nan)
    exported = rows.numbers(EXPORT + suffix) if EXPORT in names else -mains
    parts[EXPORT] = np.where(exported > 0, exported, np.nan)
    return {name: values for name, values in parts.items() if not np.isnan(values).all()}


def stacking(name: str) -> tuple[int, str]:
    """Sort key: steady loads at the bottom of a stack, and brief ones on top."""
    return _BOTTOM_UP.index(name) if name in _BOTTOM_UP else len(_BOTTOM_UP), name


def styled(name: str) -> dict[str, Any]:
    """A part's name and label, its colour, and the side of the axis that it is drawn on."""
    return {
        "name": name,
        "label": _LABELS.get(name) or name.replace("_", " ").capitalize(),
        "colour": _COLOURS.get(name) or colour_of(name),
        "sign": -1 if name == EXPORT else 1,
    }
