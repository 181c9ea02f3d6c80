"""The disaggregation model's manifest."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from onnx_models.manifest import Manifest
from wattlens.settings._section import Section

BLOCK_SLOTS = 150
AHEAD_SLOTS = 150

ApplianceName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,39}$")]


class Appliance(Section):
    """When an appliance counts as on: at or above `on_w`, with pauses bridged and then short runs dropped."""

    on_w: float = Field(gt=0)
    pause_s: float = Field(default=0, ge=0)
    shortest_s: float = Field(default=12, ge=0)
    # The network's probability above which the appliance is reported as on.
    threshold: float = Field(default=0.5, gt=0, lt=1)


class NilmManifest(Manifest):
    """A window is the past, then one block that gets answers, then the slots ahead of that block."""

    appliances: dict[ApplianceName, Appliance] = Field(min_length=1)
    window_slots: int = Field(gt=BLOCK_SLOTS + AHEAD_SLOTS, le=14_400)
    block_slots: Literal[150] = 150
    # How far the block's first slot sees ahead; its last sees half as far.
    look_ahead_s: Literal[1800] = 1800
    # What the trainer needs to rebuild the network, and each round of its training.
    network: dict[str, int | bool] = {}
    training: list[dict[str, int | list[str]]] = []
