"""Checkpoints, and the policy that a user gets from one."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import affordwire
from affordwire.conventions import Rendering
from affordwire.embodiment import PANDA
from affordwire.errors import AffordwireError
from affordwire.interface import Observation
from affordwire.model.checkpoint import (
    WEIGHTS,
    Provenance,
    write_checkpoint,
)
from affordwire.model.network import build
from affordwire.model.policy import TrainedPolicy
from affordwire.model.scaling import Scaling
from tests.toy import scene, tiny_config

ORIGIN = Provenance(Rendering(32), {"mujoco": "3.3.2"}, fingerprint="intact")
IMAGES = scene(np.random.default_rng(0), 32)[0]
SEEN = Observation(IMAGES, "pick up the bowl", np.arange(8) / 8, noise_key=(1, 2))


def save(folder, config, seed=0):
    network = build(config, seed)
    write_checkpoint(folder / WEIGHTS, network, ORIGIN, network.state_dict())
    return TrainedPolicy(network, ORIGIN, "cpu", "fp32")


def act(policy, seen=SEEN):
    return policy.act_batch([seen])[0].actions


@pytest.fixture
def policy(tmp_path):
    return save(tmp_path, tiny_config().model)


def test_a_checkpoint_loads_from_its_path_alone(model, tmp_path):
    config = model()
    if config.backbone != "nano":
        config = model(backbone=str(shutil.copytree(config.backbone, tmp_path / "gone")))
    original = save(tmp_path, config, seed=5)
    shutil.rmtree(tmp_path / "gone", ignore_errors=True)
    loaded = affordwire.load(tmp_path, "cpu", "fp32")
    assert np.array_equal(act(loaded), act(original))
    assert (loaded.rendering, loaded.simulator) == (ORIGIN.rendering, ORIGIN.simulator)


def test_bf16_acts_nearly_as_fp32_does(model, tmp_path):
    exact = act(save(tmp_path, model()))
    rounded = act(affordwire.load(tmp_path, "cpu", "bf16"))
    assert 0 < np.abs(exact - rounded)[:, :6].mean() < 0.01


def test_act_takes_frames_of_any_size_and_gives_heatmaps(policy):
    large = IMAGES.repeat(7, axis=1).repeat(7, axis=2)
    own, resized = (policy.act(frames, "go", SEEN.state) for frames in (IMAGES, list(large)))
    assert own.actions.shape == (8, 7)
    assert set(own.actions[:, 6]) <= {-1, 1}
    assert own.heatmaps.shape == (2, 16, 16)
    assert np.abs(resized.heatmaps / own.heatmaps - 1).mean() < 0.04


def test_the_noise_key_alone_decides_the_noise(policy):
    assert np.array_equal(act(policy), policy.act_batch([SEEN], heatmaps=True)[0].actions)
    assert not np.array_equal(act(policy), act(policy, replace(SEEN, noise_key=(1, 3))))
    fresh = replace(SEEN, noise_key=None)
    assert not np.array_equal(act(policy, fresh), act(policy, fresh))


def test_batch_mates_change_no_bit_of_an_action(policy):
    mates = [replace(SEEN, instruction=text) for text in ("go", "go " * 20)]
    first, second = (policy.act_batch([SEEN, mate])[0].actions for mate in mates)
    assert np.array_equal(first, second)


def test_weights_edited_in_memory_make_another_policy(policy):
    weight = policy.network.expert.places.data
    weight *= 2
    assert policy.fingerprint != "intact"
    weight /= 2
    assert policy.fingerprint == "intact"


def test_zeroing_the_bridge_gives_the_base_policy(policy, tmp_path):
    base = save(tmp_path, tiny_config(wiring="base").model)
    with policy.zero_bridge():
        assert np.array_equal(act(policy), act(base)) and policy.fingerprint != "intact"
    assert policy.fingerprint == "intact"
    assert not np.array_equal(act(policy), act(base))
    with pytest.raises(AffordwireError, match="no bridge"), base.zero_bridge():
        pass


def test_the_oracle_enters_as_a_third_image(tmp_path):
    policy = save(tmp_path, tiny_config(wiring="oracle-input").model)
    left, right = (act(policy, replace(SEEN, oracle=np.array([u, 0.5]))) for u in (0.2, 0.8))
    assert not np.array_equal(left, right)
    with pytest.raises(AffordwireError, match="oracle"):
        act(policy)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"images": IMAGES / 255}, "float64"),
        ({"images": IMAGES[0]}, r"shape \(32, 32, 3\)"),
        ({"images": IMAGES.transpose(0, 3, 1, 2)}, "side, side, 3"),
        ({"state": None}, "needs the robot's state"),
        ({"state": np.full(8, np.nan)}, "finite"),
        ({"instruction": " "}, "empty"),
        ({"instruction": "go " * 1_000_000}, "too long"),
    ],
)
def test_bad_observations_are_explained(policy, changes, cause):
    with pytest.raises(AffordwireError, match=cause):
        act(policy, replace(SEEN, **changes))


def test_scaling_spans_the_data_and_inverts():
    actions = np.random.default_rng(0).uniform(-0.3, 0.9, (50, 7)).astype(np.float32)
    actions[:, 3], actions[:, 6] = 0, np.sign(actions[:, 6])
    scaling = Scaling("position", PANDA)
    scaling.fit(actions, np.ones((1, 8), np.float32))
    scaled = scaling.to_network(torch.from_numpy(actions))
    torch.testing.assert_close(scaled[:, :3].abs().amax(0), torch.ones(3))
    np.testing.assert_allclose(scaling.to_simulator(scaled), actions, atol=1e-6)
    assert scaling.state(torch.ones(1, 8)).eq(0).all()
    assert scaling.to_simulator(torch.full((7,), torch.nan)).isnan().all()
