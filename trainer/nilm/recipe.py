"""The trainer's settings."""

from fnmatch import fnmatch

from pydantic import Field

from onnx_models.nilm import Appliance
from onnx_models.nilm.manifest import ApplianceName
from trainer.nilm.network import Shape
from wattlens.settings import Section


class LabelledAppliance(Appliance):
    # What data sets call it, besides its own name. Channels that match are summed.
    labels: tuple[str, ...] = ()


BUILT_IN = {
    "kettle": LabelledAppliance(on_w=1000, pause_s=0, shortest_s=12),
    "fridge": LabelledAppliance(
        on_w=50, pause_s=12, shortest_s=60, labels=("refrigerator", "fridge_freezer", "freezer")
    ),
    "washing_machine": LabelledAppliance(on_w=20, pause_s=600, shortest_s=900, labels=("washer_dryer",)),
    "microwave": LabelledAppliance(on_w=200, pause_s=30, shortest_s=12),
    "dishwasher": LabelledAppliance(
        on_w=10, pause_s=1800, shortest_s=1800, labels=("dish_washer", "dishwaser")
    ),
}


class Recipe(Section):
    seed: int = 0
    steps: int = Field(default=20_000, gt=0)
    batch_windows: int = Field(default=32, gt=0)
    learning_rate: float = Field(default=0.004, gt=0)
    weight_decay: float = Field(default=0.05, ge=0)
    # Stop after this much CPU time instead of after `steps`, to compare networks at equal cost.
    cpu_s: float | None = Field(default=None, gt=0)
    network: Shape = Shape()
    composite_loss: bool = True
    drawn_per_kept: float = Field(default=2, ge=1, le=10)
    real_share: float = Field(default=0.35, ge=0, le=1)
    real_gain: float = Field(default=1.15, ge=1)
    overlay: float = Field(default=0.5, ge=0, le=1)
    clock_dropout: float = Field(default=0.5, ge=0, le=1)
    # With --from: the share of each home's days, at its end, that is scored and not trained on.
    held_out_share: float = Field(default=0.3, ge=0, lt=1)
    low_voltage_homes: tuple[str, ...] = ("redd*", "ampds*")
    appliances: dict[ApplianceName, LabelledAppliance] = BUILT_IN

    @property
    def rules(self) -> dict[str, Appliance]:
        return {
            name: Appliance(**each.model_dump(exclude={"labels"})) for name, each in self.appliances.items()
        }

    @property
    def labels(self) -> dict[str, tuple[str, ...]]:
        return {name: each.labels for name, each in self.appliances.items()}

    def is_low_voltage(self, home: str) -> bool:
        return any(fnmatch(home, pattern) for pattern in self.low_voltage_homes)
