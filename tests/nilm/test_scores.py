"""The scoring protocol."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onnx_models.nilm import Appliance
from trainer.nilm.scores import mean_score, score
from trainer.nilm.truth import is_on
from trainer.nilm.tuning import verdict

RULE = Appliance(on_w=50, pause_s=12, shortest_s=30)


def plain_rule(powers_w):
    spells = [(on, len(list(slots))) for on, slots in groupby(watts >= 50 for watts in powers_w)]
    bridged = [
        on or (slots <= 2 and 0 < at < len(spells) - 1)
        for at, (on, slots) in enumerate(spells)
        for _ in range(slots)
    ]
    runs = [list(slots) for _, slots in groupby(bridged)]
    return [on and len(run) >= 5 for run in runs for on in run]


@given(
    st.lists(st.lists(st.sampled_from([0, 49, 50, 900]), min_size=30, max_size=30), min_size=1, max_size=3)
)
def test_truth_bridges_pauses_and_then_drops_short_runs(rows_w):
    assert is_on(np.array(rows_w, np.float32), RULE).tolist() == [plain_rule(row_w) for row_w in rows_w]


def example():
    estimate_w, truth_w = np.array([100, 50, 0, 0.0]), np.array([200, 0, 100, 0.0])
    return score(estimate_w, estimate_w > 0, truth_w, truth_w > 0)


def test_scores_of_a_worked_example():
    assert vars(example()) == pytest.approx(
        {
            "accuracy": 0.5,
            "precision": 0.5,
            "recall": 0.5,
            "f1": 0.5,
            "mae_w": 62.5,
            "mre": 2.5 / 4,
            "always_off_mae_w": 75,
            "energy_ratio": 0.5,
        }
    )


def test_an_appliance_that_never_ran_and_was_never_claimed_has_no_f1():
    idle = score(np.zeros(4), np.zeros(4, bool), np.zeros(4), np.zeros(4, bool))
    assert np.isnan(idle.f1)
    assert mean_score([idle, example()]).f1 == 0.5


@pytest.mark.parametrize(
    ("change", "worse"), [({"mae_w": 70}, True), ({"f1": 0.4}, True), ({"mae_w": 30, "f1": 0.7}, False)]
)
def test_fine_tuning_says_when_it_made_things_worse(change, worse):
    assert ("WORSE" in verdict({"fridge": example()}, {"fridge": replace(example(), **change)})) == worse


def test_a_new_appliance_must_beat_always_off():
    assert "WORSE" in verdict({}, {"pump": replace(example(), mae_w=80)})
    assert "WORSE" not in verdict({}, {"pump": example()})
