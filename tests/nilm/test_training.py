"""The network, its training windows and its checkpoints."""

import numpy as np
import pytest
import torch

from onnx_models.nilm import NilmModel
from tests.nilm.homes import simulated_home
from trainer.nilm import fit as fitting
from trainer.nilm.baselines import BertShaped, Seq2Point
from trainer.nilm.export import load_weights
from trainer.nilm.job import load_start
from trainer.nilm.loss import loss
from trainer.nilm.network import BLOCK, Network, ProgressiveNetwork, Shape
from trainer.nilm.recipe import Recipe
from trainer.nilm.tuning import last_days, without
from trainer.nilm.windows import Windows
from wattlens.errors import WattlensError

SMALL = Shape(window_slots=600, state_layers=2)
RECIPE = Recipe(steps=6, batch_windows=4, network=SMALL)


@pytest.fixture(scope="module")
def home():
    return simulated_home(1)


@pytest.fixture(scope="module")
def batch(home):
    return [
        torch.from_numpy(part) for part in Windows([home], [], Recipe(steps=10, batch_windows=16)).batch(0)
    ]


def small_network():
    torch.manual_seed(0)
    return ProgressiveNetwork(SMALL, 5)


def test_a_stopped_training_resumes_to_the_same_weights(home, tmp_path, monkeypatch):
    unbroken, stopped, resumed = small_network(), small_network(), small_network()
    fitting.fit(unbroken, Windows([home], [], RECIPE), RECIPE)

    class Stopping(Windows):
        def batch(self, step):
            if step == 3:
                raise KeyboardInterrupt
            return super().batch(step)

    class Resuming(Windows):
        def batch(self, step):
            assert step >= 3
            return super().batch(step)

    checkpoint = fitting.Checkpoint(tmp_path / "checkpoint.npz", "one")
    monkeypatch.setattr(fitting, "_CHECKPOINT_EVERY_S", 0)
    with pytest.raises(KeyboardInterrupt):
        fitting.fit(stopped, Stopping([home], [], RECIPE), RECIPE, checkpoint)
    fitting.fit(resumed, Resuming([home], [], RECIPE), RECIPE, checkpoint)
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict())
    assert not torch.equal(resumed.context.weight, stopped.context.weight)
    with pytest.raises(WattlensError, match="other settings or data"):
        fitting.fit(resumed, Windows([home], [], RECIPE), RECIPE, checkpoint._replace(fingerprint="two"))


def test_a_missing_label_teaches_nothing(batch):
    mains_w, clock, power_w, on, labelled = batch
    answer, scale_w = ProgressiveNetwork(Shape(), 5)(mains_w, clock), torch.full((5, 1), 500.0)
    masked, other_w, other_on = labelled.clone(), power_w.clone(), on.clone()
    masked[:, 1], other_w[:, 1], other_on[:, 1] = False, 999, ~on[:, 1]

    def both(mask):
        return [
            loss(answer, *truth, mask, scale_w, True).item() for truth in ((power_w, on), (other_w, other_on))
        ]

    assert both(masked)[0] == pytest.approx(both(masked)[1])
    assert both(labelled)[0] != pytest.approx(both(labelled)[1])


def test_answering_the_block_alone_changes_nothing(batch):
    network = ProgressiveNetwork(Shape(), 5)
    torch.testing.assert_close(
        network.block(*batch[:2]), Network.block(network, *batch[:2]), atol=0.01, rtol=1e-4
    )


def test_the_shipped_weights_come_back_from_onnx_with_room_for_another_appliance(batch):
    shipped = load_start("shipped")
    network = ProgressiveNetwork(Shape(**shipped.manifest.network), 6)
    network.adopt(load_weights(shipped.graph))
    expected, _ = NilmModel.load().raw(batch[0].numpy(), np.zeros(16, np.int64), [None] * 16)
    found = network(batch[0], torch.zeros(16, 4)).logit[:, :5, BLOCK].sigmoid()
    np.testing.assert_allclose(found.detach(), expected, atol=1e-3)


@pytest.mark.parametrize("peer", [BertShaped, Seq2Point])
def test_the_peers_answer_the_same_block(batch, peer):
    assert [each.shape for each in peer(5).block(batch[0][:2], batch[1][:2])] == [(2, 5, 150)] * 2


def test_held_out_days_are_whole_and_unseen():
    home = simulated_home(2, days=7)
    held = last_days(home, 0.3)
    assert held.tolist() == [False] * 5 * 14_400 + [True] * 2 * 14_400
    seen = without(home, held)
    assert {len(each) for each in (seen.mains_w, *seen.appliance_w.values())} == {5 * 14_400}
    with pytest.raises(WattlensError, match="fine-tuning needs 2"):
        last_days(simulated_home(2, days=1), 0.3)
