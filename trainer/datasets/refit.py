"""What REFIT's numbered columns measure.

From the appliance list in the data set's readme (Murray, Stankovic and Stankovic, 2017; CC BY 4.0).
A plug whose appliance changed or was shared, or is not known, is `unknown`.
"""

import re
from pathlib import Path

TIMEZONE = "Europe/London"

_HOUSES = {
    1: "fridge freezer freezer tumble_dryer washing_machine dishwasher computer tv heater",
    2: "fridge_freezer washing_machine dishwasher tv microwave toaster hifi kettle fan",
    3: "toaster fridge_freezer freezer tumble_dryer dishwasher washing_machine tv microwave kettle",
    4: "fridge freezer fridge_freezer washing_machine washing_machine computer tv microwave kettle",
    5: "fridge_freezer tumble_dryer washing_machine dishwasher computer tv microwave kettle toaster",
    6: "freezer washing_machine dishwasher computer tv microwave kettle toaster computer",
    7: "fridge freezer freezer tumble_dryer washing_machine dishwasher tv toaster kettle",
    8: "fridge freezer tumble_dryer washing_machine toaster computer tv microwave kettle",
    9: "fridge_freezer washer_dryer washing_machine dishwasher tv microwave kettle hifi heater",
    10: "unknown unknown freezer fridge_freezer washing_machine dishwasher tv microwave food_mixer",
    11: "fridge fridge_freezer washing_machine dishwasher computer microwave kettle router hifi",
    12: "fridge_freezer tv microwave kettle toaster tv unknown unknown unknown",
    13: "tv unknown washing_machine dishwasher tumble_dryer tv computer microwave kettle",
    15: "fridge_freezer tumble_dryer washing_machine dishwasher computer tv microwave kettle toaster",
    16: "fridge_freezer fridge_freezer heater heater washing_machine dishwasher computer tv dehumidifier",
    17: "freezer fridge_freezer tumble_dryer washing_machine computer tv microwave kettle outlets",
    18: "fridge freezer fridge_freezer washer_dryer washing_machine dishwasher computer tv microwave",
    19: "fridge_freezer washing_machine tv microwave kettle toaster bread_maker lamp hifi",
    20: "fridge freezer tumble_dryer washing_machine dishwasher computer tv microwave kettle",
    21: "fridge_freezer tumble_dryer washing_machine dishwasher food_mixer tv unknown vivarium pond_pump",
}


def house_number(path: Path) -> int | None:
    """The house of a file named as REFIT names them: `House_2.csv` or `CLEAN_House2.csv`."""
    found = re.search(r"house[_ ]?(\d+)", path.stem, re.IGNORECASE)
    return int(found[1]) if found and int(found[1]) in _HOUSES else None


def labels(house: int) -> dict[str, str]:
    """Labels by squashed column name."""
    return {f"appliance{at}": label for at, label in enumerate(_HOUSES[house].split(), start=1)}
