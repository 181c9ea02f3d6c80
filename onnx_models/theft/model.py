"""Load the theft model, and turn meters' days into verdicts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from onnx_models.manifest import Manifest, load_model, open_session
from onnx_models.theft import reasons
from onnx_models.theft.comparison import Features
from onnx_models.theft.days import MIN_DAYS, Days, History, histories, to_date, usable_days
from onnx_models.theft.gain import Gain, estimate_gain
from onnx_models.theft.suspicion import Evidence, Inquiry
from wattlens.arrays import Doubles, Floats, Ints
from wattlens.errors import WattlensError

NAME = "theft"
DEFAULT_FALSE_ALARM_RATE = 0.01
Detail = Literal["daily", "hourly"]

_SOUND_STEPS_DISCOUNT = 5
"""How much less a change of shape counts when fingerprints show that the meter's gain is right."""


class Calibration(BaseModel):
    """The share of honest meters, not trained on, that reached each of some rising log-odds."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    log_odds: tuple[float, ...] = Field(min_length=2)
    honest_share: tuple[float, ...] = Field(min_length=2)

    def chance(self, log_odds: Floats) -> Doubles:
        """Beyond either end the odds change as the model says, which keeps the order of extreme meters."""
        share = np.array(self.honest_share)
        inside = log_odds.astype(np.float64).clip(self.log_odds[0], self.log_odds[-1])
        rarity = np.interp(inside, self.log_odds, np.log((1 - share) / share)) + (log_odds - inside) / 2
        chance: Doubles = 1 / (1 + np.exp(rarity))
        return chance


class TheftManifest(Manifest):
    """`labels` says what a row of training was: a customer with a real label, or a simulated change."""

    labels: Literal["real", "simulated"]
    features: tuple[str, ...]
    calibration: dict[Detail, Calibration]


@dataclass(frozen=True, slots=True)
class Verdict:
    """One meter, as of its last usable day. A flag is a lead for inspection, never proof."""

    score: float  # 0.5 is as odd as 1 honest meter in 100, 0.9 as 1 in 900; NaN without enough days
    flagged: bool
    reason: str
    since: date | None = None
    lost_kwh: float = 0.0
    gain: float = math.nan  # for a fast meter: 0.8 reads 20% low


def feature_matrix(features: Features, names: Sequence[str]) -> Floats:
    """[rows, names], with NaN for the features that daily totals cannot give."""
    absent = np.full(len(features["days_after"]), np.nan, np.float32)
    return np.array([features.get(name, absent) for name in names], np.float32).T.copy()


class TheftModel:
    """Boosted trees and a small network over them, in one ONNX graph."""

    def __init__(self, manifest: TheftManifest, graph: bytes, output: str = "log_odds") -> None:
        """The graph's other output, `trees`, is what the trees say without the second layer."""
        self.manifest = manifest
        self._session = open_session(graph)
        self._output = output

    @classmethod
    def load(cls, folder: Path | None = None, *, or_shipped: bool = True) -> Self:
        """The model in `folder`. The shipped one stands in for no folder, or one with other models alone."""
        if or_shipped and folder and folder.is_dir() and not any(folder.glob(f"{NAME}.*")):
            folder = None
        model = cls(*load_model(folder, NAME, TheftManifest))
        model._try_out(folder)
        return model

    def log_odds(self, features: Features) -> Floats:
        matrix = feature_matrix(features, self.manifest.features)
        result: Floats = self._session.run([self._output], {"features": matrix})[0][:, 0]
        return result

    def weigh(self, evidence: Evidence) -> tuple[Doubles, Ints]:
        """For each meter, the share of honest ones that look as bad, and its change's first column."""
        found = evidence.weigh(self.log_odds)
        calibration = self.manifest.calibration["hourly" if evidence.by_hour else "daily"]
        return calibration.chance(found.log_odds), found.onset

    def score(self, days: Days, false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE) -> list[Verdict]:
        """A verdict for each meter."""
        return [
            verdict for _, chunk in days.chunks() for verdict in self._score_chunk(chunk, false_alarm_rate)
        ]

    def _score_chunk(self, days: Days, false_alarm_rate: float) -> list[Verdict]:
        verdicts: dict[int, Verdict] = {}
        for history in histories(days, by_hour="hourly" in self.manifest.calibration):
            inquiry = Inquiry(history)
            evidence = inquiry.of_customers() if self.manifest.labels == "real" else inquiry.of_changes()
            columns = (values.tolist() for values in (history.rows, *self.weigh(evidence)))
            for row, (meter, chance, onset) in enumerate(zip(*columns, strict=True)):
                steps, end = days.steps.get(meter), history.column[row, -1] + 1
                gain = None if steps is None else estimate_gain(steps[:end], history.calendar_kwh[row, :end])
                verdicts[meter] = _verdict(history, row, onset, chance, gain, false_alarm_rate)
        if short := [meter for meter in range(len(days)) if meter not in verdicts]:
            for meter, count in zip(short, usable_days(days.select(np.array(short))).tolist(), strict=True):
                verdicts[meter] = Verdict(math.nan, False, reasons.too_few_days(count))
        return [verdicts[meter] for meter in range(len(days))]

    def _try_out(self, folder: Path | None) -> None:
        """Refuse a model that this version cannot feed now, and not on the night that it is first needed."""
        days = Days.of_hours(0, np.ones((1, MIN_DAYS, 24), np.float32))
        unknown = set(self.manifest.features) - set(Inquiry(next(histories(days))).of_customers().features)
        inputs = [(found.name, found.shape[1:]) for found in self._session.get_inputs()]
        if unknown or inputs != [("features", [len(self.manifest.features)])]:
            raise WattlensError(
                f"the theft model in {folder} needs other features than this wattlens has; train it again"
            )


def _verdict(
    history: History, row: int, onset: int, chance: float, gain: Gain | None, rate: float
) -> Verdict:
    if gain and gain.is_sound:
        chance = chance * _SOUND_STEPS_DISCOUNT / (1 + chance * (_SOUND_STEPS_DISCOUNT - 1))
    by_steps = gain.chance if gain else 1
    chance = min(chance, by_steps)
    score = (
        DEFAULT_FALSE_ALARM_RATE * (1 - chance) / (DEFAULT_FALSE_ALARM_RATE * (1 - chance) + 0.99 * chance)
    )
    verdict = Verdict(score, chance <= rate, reasons.NOTHING_FOUND, gain=gain.gain if gain else math.nan)
    if not verdict.flagged:
        return verdict
    today = to_date(history.first_day + history.column[row, -1])
    if gain and by_steps <= rate:
        since = to_date(history.first_day + gain.onset)
        lost_kwh = float(np.nansum(history.calendar_kwh[row, gain.onset :])) * (1 / gain.gain - 1)
        reason = reasons.smaller_steps(gain.gain, since, today)
    else:
        since = to_date(history.first_day + history.column[row, onset])
        reason, lost_kwh = reasons.changed_use(history, row, onset, since, today)
    return replace(verdict, reason=reason, since=since, lost_kwh=lost_kwh)
