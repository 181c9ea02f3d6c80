"""When a meter counts as quiet, and what the agent's own absence means."""

import time

from edge_agent.core import Fleet, Home, Joined, Offline, Quiet
from edge_agent.silence import Silence


def fleet_of(**homes):
    fleet = Fleet(300, 10)
    fleet.apply([Joined(name, home) for name, home in homes.items()], 0)
    return fleet


def test_each_meter_is_quiet_once_after_an_hour_of_listening_without_it(tmp_path):
    silence = Silence(fleet_of(gone=Home(), heard=Home()), 3600, tmp_path)
    assert silence.listened(3599, ()) == []
    silence.note([Joined("heard", Home())])
    assert silence.listened(1, ()) == [Quiet("gone")]
    assert silence.listened(3599, ()) == [Quiet("heard")]
    assert silence.listened(9999, ()) == []


def test_a_send_on_change_meter_that_is_online_is_carried_on_each_hour(tmp_path):
    silence = Silence(fleet_of(plug=Home(on_change=True)), 3600, tmp_path)
    assert [silence.listened(3600, {"plug"}) for _ in range(2)] == [[Quiet("plug", online=True)]] * 2


def test_a_long_absence_ends_a_send_on_change_hold_where_it_began_and_a_restart_does_not(tmp_path):
    fleet, now_ms = fleet_of(plug=Home(on_change=True), clamp=Home()), time.time_ns() // 1_000_000
    before = Silence(fleet, 3600, tmp_path)
    before.after_outage(now_ms)
    before.listened(1, ())
    assert Silence(fleet, 3600, tmp_path).after_outage(now_ms + 120_000) == []
    (ended,) = Silence(fleet, 3600, tmp_path).after_outage(now_ms + 3_600_000)
    assert ended == Offline("plug", ended.at_ms)
    assert abs(ended.at_ms - now_ms) < 60_000
