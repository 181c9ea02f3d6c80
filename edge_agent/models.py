"""The models that the agent runs, and how they are asked about a meter's home."""

from collections.abc import Sequence
from datetime import UTC, tzinfo
from functools import cache

import numpy as np

from edge_agent.core import Home
from onnx_models.nilm import NilmModel
from onnx_models.theft import TheftModel
from wattlens.arrays import Bools
from wattlens.errors import WattlensError
from wattlens.settings import Settings
from wattlens.settings.meters import parse_zone

_parse_zone = cache(parse_zone)


class Models:
    """Those in `agent.model_dir`, or the shipped ones. Raises WattlensError if any is unfit."""

    def __init__(self, settings: Settings) -> None:
        folder = settings.agent.model_dir
        if folder and not folder.is_dir():
            raise WattlensError(f"agent.model_dir {folder} is not a folder")
        self.nilm = NilmModel.load(folder if folder and any(folder.glob("nilm.*")) else None)
        _try_out(self.nilm)
        self.theft = TheftModel.load(folder)
        for meter in settings.meters:
            self.nilm.present(meter.appliances)
        self._timezone = settings.timezone

    def zone(self, home: Home) -> tzinfo:
        return _parse_zone(home.timezone) if home.timezone else self._timezone

    def describe(self, homes: Sequence[Home]) -> tuple[list[tzinfo], Bools]:
        """The zones and the `present` mask that the disaggregation model takes."""
        names = self.nilm.appliances
        present = [[home.appliances is None or name in home.appliances for name in names] for home in homes]
        return [self.zone(home) for home in homes], np.array(present)


def _try_out(model: NilmModel) -> None:
    """A graph can load and still not run. That must show before the agent depends on it."""
    windows_w = np.full((2, model.manifest.window_slots), 500, np.float32)
    windows_w[:, : model.past_slots // 2] = np.nan
    try:
        answers = model.raw(windows_w, np.zeros(2, np.int64), [None, UTC])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise WattlensError(f"the nilm model does not run: {error}") from error
    if not np.isfinite(answers).all():
        raise WattlensError("the nilm model gives answers that are not numbers")
