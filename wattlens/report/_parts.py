"""A home's import as parts that stack: each appliance, the rest, and what could not be split."""

import numpy as np

from wattlens.arrays import Doubles
from wattlens.colours import APPLIANCE_COLOURS, colour_of
from wattlens.results import Rows

UNSPLIT = "mains"  # from readings too slow to show appliances
_BOTTOM_UP = list(dict.fromkeys([UNSPLIT, "other", "fridge", *reversed(APPLIANCE_COLOURS)]))


def split(rows: Rows, suffix: str) -> dict[str, Doubles]:
    """The parts of `energy` or `power` rows. In a home that generates, they can exceed its import."""
    names = {column.removesuffix(suffix) for column in rows.columns if column.endswith(suffix)}
    parts = {name: rows.numbers(name + suffix) for name in names - {"mains", "export", "other"}}
    appliances = np.reshape(list(parts.values()), (len(parts), len(rows)))
    imported = rows.numbers("mains" + suffix).clip(min=0)
    unsplit = np.isnan(appliances).all(axis=0)
    parts["other"] = np.where(unsplit, np.nan, imported - np.nansum(appliances, axis=0)).clip(min=0)
    parts[UNSPLIT] = np.where(unsplit, imported, np.nan)
    return {name: parts[name] for name in sorted(parts, key=stacking) if not np.isnan(parts[name]).all()}


def stacking(name: str) -> tuple[int, str]:
    """Sort key: steady loads at the bottom of a stack, and brief ones on top."""
    return _BOTTOM_UP.index(name) if name in _BOTTOM_UP else len(_BOTTOM_UP), name


def styled(name: str) -> dict[str, str]:
    """A part's label and colour."""
    if name == UNSPLIT:
        return {"label": "Not split by appliance", "colour": "#8DB5B1"}
    label = "Everything else" if name == "other" else name.replace("_", " ").capitalize()
    return {"label": label, "colour": colour_of(name)}
