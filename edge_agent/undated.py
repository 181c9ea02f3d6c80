"""Readings without a time of their own that waited at the broker, and so are of unknown age."""

from edge_agent.core import Sample


class Undated:
    """Keeps only each meter's newest values.

    Dated by their arrival, hours of power would fall in one slot, and a counter would seem to stand still
    through the outage and then leap.
    """

    def __init__(self) -> None:
        self._newest: dict[str, Sample] = {}

    def hold(self, sample: Sample) -> bool:
        """True if it takes an older reading's place."""
        if older := self._newest.get(sample.meter):
            sample = Sample(
                sample.meter,
                sample.time_ms,
                older.power_w if sample.power_w is None else sample.power_w,
                older.energy_kwh if sample.energy_kwh is None else sample.energy_kwh,
                older.counter_reset or sample.counter_reset,
            )
        self._newest[sample.meter] = sample
        return older is not None

    def drop(self, meter: str) -> None:
        self._newest.pop(meter, None)

    def release(self) -> list[Sample]:
        samples, self._newest = list(self._newest.values()), {}
        return samples
