"""Score a table of readings, and write the verdicts and the feeders' losses."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from onnx_models.theft.days import MIN_DAYS, Days, to_date
from onnx_models.theft.feeders import feeder_losses
from onnx_models.theft.fleet import to_days
from onnx_models.theft.model import DEFAULT_FALSE_ALARM_RATE, TheftModel, Verdict
from wattlens.errors import WattlensError
from wattlens.progress import progress
from wattlens.settings.theft import FeederSettings
from wattlens.tables.fleet import read_fleet
from wattlens.tables.options import TableOptions
from wattlens.tables.writer import check_output, write_table


def score_file(
    source: Path,
    out: Path,
    options: TableOptions,
    *,
    model_dir: Path | None = None,
    false_alarm_rate: float | None = None,
    config: Path | None = None,
) -> str:
    """Returns a summary. The settings in `config` fill in what is not given."""
    feeders: Sequence[FeederSettings] = ()
    losses_out = out.with_stem(f"{out.stem}_feeders")
    own_model = model_dir is not None
    check_output(out, source)
    if config:
        from wattlens.settings import load_settings

        settings = load_settings(config)
        feeders, model_dir = settings.feeders, model_dir or settings.agent.model_dir
        false_alarm_rate = false_alarm_rate or settings.theft.false_alarm_rate
        if "timezone" in settings.model_fields_set:  # the reader is warier of times with no stated zone
            options = replace(options, timezone=options.timezone or settings.timezone.key)
        check_output(losses_out, source)
    model = TheftModel.load(model_dir, or_shipped=not own_model)
    meters, days = _read(source, options)
    losses = _losses(source, meters, days, feeders)

    verdicts = _score(model, days, false_alarm_rate or DEFAULT_FALSE_ALARM_RATE)
    own = {feeder.meter for feeder in feeders}
    scored = {meter: verdict for meter, verdict in zip(meters, verdicts, strict=True) if meter not in own}
    _write_verdicts(out, scored)
    if losses:
        write_table(losses_out, losses)
    return _summary(list(scored.values()), out) + (f"\nFeeder losses are in {losses_out}" if losses else "")


def _read(source: Path, options: TableOptions) -> tuple[list[str], Days]:
    fleet = read_fleet(source, options, keep_fast=True)
    return fleet.meters, to_days(fleet)


def _score(model: TheftModel, days: Days, false_alarm_rate: float) -> list[Verdict]:
    """NumPy and ONNX Runtime release the interpreter's lock, so a second thread helps."""
    verdicts: list[Verdict] = []
    with ThreadPoolExecutor(2) as pool, progress("Scoring", len(days)) as bar:
        for found in pool.map(lambda rows: model.score(days.select(rows), false_alarm_rate), days.groups()):
            verdicts += found
            bar.update(len(found))
    return verdicts


def _write_verdicts(out: Path, scored: dict[str, Verdict]) -> None:
    verdicts = scored.values()
    write_table(
        out,
        {
            "meter": list(scored),
            "score": np.array([float(f"{verdict.score:.8g}") for verdict in verdicts]),
            "flagged": np.array([verdict.flagged for verdict in verdicts], bool),
            "reason": [verdict.reason for verdict in verdicts],
            "since": [verdict.since.isoformat() if verdict.since else "" for verdict in verdicts],
            "lost_kwh": np.array([verdict.lost_kwh for verdict in verdicts]).round(1),
            "gain": np.array([verdict.gain for verdict in verdicts]).round(3),
        },
    )


def _losses(
    source: Path, meters: list[str], days: Days, feeders: Sequence[FeederSettings]
) -> dict[str, list[object]]:
    row_of = {meter: row for row, meter in enumerate(meters)}
    columns: dict[str, list[object]] = {}
    for feeder in feeders:
        if feeder.meter not in row_of:
            continue
        if absent := [meter for meter in feeder.supplies if meter not in row_of]:
            raise WattlensError(
                f"{source} has feeder {feeder.meter!r} but not meter {absent[0]!r}, which it supplies; "
                "add that meter's readings, or correct `supplies`"
            )
        members = days.select(np.array([row_of[meter] for meter in (feeder.meter, *feeder.supplies)]))
        for day, balance in enumerate(feeder_losses(members, feeder.technical_loss_share), days.first_day):
            for name, value in {"meter": feeder.meter, "date": to_date(day).isoformat(), **balance}.items():
                columns.setdefault(name, []).append(value)
    if feeders and not columns:
        raise WattlensError(
            f"{source} has no readings of any feeder's own meter, such as {feeders[0].meter!r}"
        )
    return columns


def _summary(verdicts: list[Verdict], out: Path) -> str:
    unscored = sum(math.isnan(verdict.score) for verdict in verdicts)
    flagged = sum(verdict.flagged for verdict in verdicts)
    short = f", {unscored:,} without the {MIN_DAYS} usable days that a score needs" if unscored else ""
    return f"Wrote {out}: {flagged:,} of {len(verdicts):,} meters flagged{short}"
