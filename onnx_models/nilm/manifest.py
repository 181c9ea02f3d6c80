"""The disaggregation model's manifest."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from onnx_models.manifest import Manifest
from wattlens.grid import INTERVAL_SLOTS
from wattlens.results import NOT_APPLIANCES
from wattlens.settings import Section

BLOCK_SLOTS = INTERVAL_SLOTS
AHEAD_SLOTS = 150


def _not_taken(name: str) -> str:
    if name in NOT_APPLIANCES:
        raise ValueError(f"results already have a field for {name}; choose another name")
    return name


ApplianceName = Annotated[
    str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,39}$"), AfterValidator(_not_taken)
]


class Appliance(Section):
    """When an appliance counts as on: at or above `on_w`, with pauses bridged and then short runs dropped."""

    on_w: float = Field(gt=0)
    pause_s: float = Field(default=0, ge=0)
    shortest_s: float = Field(default=12, ge=0)
    # The network's probability above which the appliance is reported as on.
    threshold: float = Field(default=0.5, gt=0, lt=1)


class Round(Section):
    """One training. A fine-tuned model lists those of the model that it started from, too."""

    homes: list[str]
    traces: int
    seed: int
    steps: int
    batch_windows: int


class NilmManifest(Manifest):
    """A window is the past, then one block that gets answers, then the slots ahead of that block."""

    appliances: dict[ApplianceName, Appliance] = Field(min_length=1)
    window_slots: int = Field(gt=BLOCK_SLOTS + AHEAD_SLOTS, le=7200)
    block_slots: Literal[150] = 150
    # How far the block's first slot sees ahead; its last sees half as far.
    look_ahead_s: Literal[1800] = 1800
    # What the trainer needs to rebuild the network.
    network: dict[str, int | bool] = Field(default_factory=dict)
    training: tuple[Round, ...] = ()
