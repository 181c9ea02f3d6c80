"""One colour per appliance, for the report and the Grafana dashboards alike."""

import zlib

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
APPLIANCE_COLOURS = {
    "kettle": "#D55E00",
    "fridge": "#56B4E9",
    "washing_machine": "#009E73",
    "microwave": "#E69F00",
    "dishwasher": "#0072B2",
    "other": "#B8BEC6",
}
_SPARE = ("#CC79A7", "#7B52AB", "#8C6D31", "#999933", "#882255", "#44AA99")


def colour_of(appliance: str) -> str:
    """An appliance's colour. One that a user defined gets a spare, always the same."""
    return APPLIANCE_COLOURS.get(appliance) or _SPARE[zlib.crc32(appliance.encode()) % len(_SPARE)]
