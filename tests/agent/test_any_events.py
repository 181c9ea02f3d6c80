"""An event that the core could not take would come back from the broker after every restart."""

import msgspec
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge_agent.core import Fleet, Home, Joined, Meter, Offline, Quiet, Sample
from tests.agent.offline import START_MS

STEPS_S = [0, 0.001, 6, 60, 299, 301, 900, 1300, 3600, 90_000, 200_000, 40_000_000]


@st.composite
def wild_events(draw):
    """Runs of readings, between which time leaps either way, with the other events among them."""
    random, time_ms = np.random.default_rng(draw(st.integers(0, 2**32))), START_MS
    events = [Joined("home", Home(draw(st.booleans())))]
    for _ in range(draw(st.integers(1, 12))):
        time_ms += round(1000 * random.choice(STEPS_S)) * int(random.choice([-1, 1]))
        step_ms, kind = round(1000 * random.choice(STEPS_S[:9])), random.integers(3)
        for _ in range(random.choice([1, 2, 12, 30])):
            time_ms += step_ms
            power_w = None if kind == 0 else float(random.choice([0, 500, -2000, 1e7]))
            energy_kwh = None if kind == 1 else time_ms / 3.6e6 * (random.random() > 0.1)
            events.append(Sample("home", time_ms, power_w, energy_kwh, random.random() < 0.05))
        others = [Quiet("home"), Quiet("home", online=True), Offline("home", START_MS + step_ms)]
        events += others[(pick := random.integers(6)) : pick + 1]
    return events, int(random.integers(len(events)))


@given(wild_events())
def test_any_events_give_the_same_windows_across_a_checkpoint_and_a_replay(case):
    events, cut = case
    unbroken, restarted = Fleet(300, 10), Fleet(300, 10)
    journal = []
    for number, event in enumerate(events):
        now_ms = START_MS + number * 1_000_000
        journal.append((unbroken.apply([event], now_ms), now_ms))
        if type(event) is Sample and (recent := unbroken.meters["home"].recent(event, 450)):
            assert recent.mains_w.shape == (450,)
    for number, (taken, now_ms) in enumerate(journal):
        restarted.apply(taken, now_ms)
        if number == cut:
            checkpoint = msgspec.msgpack.encode(restarted.meters["home"])
            restarted.meters["home"] = msgspec.msgpack.decode(checkpoint, type=Meter)
    assert restarted.windows == unbroken.windows
    assert all(window.counted.kwh >= 0 for window in unbroken.windows if window.counted)
