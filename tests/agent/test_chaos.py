from tests.agent.chaos import trial


def test_kills_outages_and_junk_change_no_result(tmp_path):
    outcome = trial(tmp_path, kills=6, meters=2)
    assert len(outcome.mishaps) == 4
    assert len(outcome.calm["energy"]) == 2 * 99
    assert len(outcome.calm["theft"]) == 2
    assert len(outcome.calm["cycle"]) > 10
    assert outcome.differences() == {"power": 0, "energy": 0, "cycle": 0, "theft": 0}
