"""`--init-from`."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import affordwire
from affordwire.conventions import Rendering
from affordwire.data.dataset import Dataset
from affordwire.embodiment import PANDA
from affordwire.errors import AffordwireError
from affordwire.model.checkpoint import Provenance, write_checkpoint
from affordwire.model.config import WIRINGS
from affordwire.model.network import build
from affordwire.model.scaling import Scaling
from affordwire.training.loop import train
from affordwire.training.warm_start import warm_start
from tests.model.test_checkpoint import edit
from tests.toy import tiny_config, write_dataset

STATES = np.random.default_rng(0).normal(size=(50, 8)).astype(np.float32)


def write_origin(path, wiring, dataset):
    """A checkpoint in which no weight is as it starts."""
    network = build(tiny_config(wiring=wiring).model, seed=9)
    network.scaling.fit(dataset.actions, dataset.frames["state"])
    for parameter in network.parameters():
        parameter.data += 0.01
    write_checkpoint(path, network, Provenance(Rendering(32), {}), network.state_dict())
    return network.state_dict()


def actions_within(low, high):
    actions = np.random.default_rng(0).uniform(low, high, (50, 7)).astype(np.float32)
    actions[:2] = [[low], [high]]
    actions[:, 6] = np.resize([-1, 1], 50)
    return actions


def scaling_of(actions):
    scaling = Scaling("full", PANDA)
    scaling.fit(actions, STATES)
    return scaling


@pytest.mark.parametrize("theirs", WIRINGS)
def test_a_bridge_starts_as_its_name_says_after_any_origin(data, tmp_path, theirs):
    dataset, path = Dataset(data), tmp_path / "origin"
    origin = write_origin(path, theirs, dataset)
    for ours in WIRINGS:
        config = tiny_config(wiring=ours).model
        if (ours == "oracle-input") != (theirs == "oracle-input"):
            with pytest.raises(AffordwireError, match=f"`wiring` is {theirs}"):
                warm_start(config, 0, path, dataset)
            continue
        new = build(config, 0).state_dict()
        continues = ours == theirs or {ours, theirs} == {"res-active", "no-stop-grad"}
        for name, tensor in warm_start(config, 0, path, dataset).state_dict().items():
            is_new = name not in origin or (name == "wiring.bridge.weight" and not continues)
            assert_close(tensor, (new if is_new else origin)[name], rtol=0, atol=1e-6)


@pytest.mark.parametrize("theirs", [(-0.08, 0.083), (0, 0), (0.2, 0.3), (-1, 187.5)])
@pytest.mark.parametrize("ours", [(-0.1, 0.267), (-1, 1), (0, 0.01)])
def test_every_new_action_can_be_predicted_at_a_scale_that_can_be_learnt(theirs, ours):
    scaling, actions = scaling_of(actions_within(*theirs)), actions_within(*ours)
    scaling.cover(actions, STATES)
    scaled = scaling.to_network(torch.from_numpy(actions))
    np.testing.assert_allclose(scaling.to_simulator(scaled), actions, atol=1e-6)
    assert scaled.abs().max() <= 5 and scaling.action_radius.max() <= 2


def test_the_origins_predictions_keep_their_meaning():
    before, after = (scaling_of(actions_within(-0.08, 0.083)) for _ in range(2))
    after.cover(actions_within(-0.1, 0.267), STATES + 1)
    predicted, state = torch.linspace(-1, 1, 70).view(10, 7), torch.from_numpy(STATES)
    assert torch.equal(after.to_simulator(predicted), before.to_simulator(predicted))
    assert torch.equal(after.state(state), before.state(state))
    assert_close(after.to_simulator(torch.full((7,), 99.0))[:6], torch.full((6,), 0.267))


def test_a_state_that_never_moved_in_the_origins_data_is_not_blown_up():
    scaling = Scaling("full", PANDA)
    scaling.fit(actions_within(-1, 1), 0 * STATES)
    scaling.cover(actions_within(-1, 1), STATES)
    assert scaling.state(torch.from_numpy(STATES)).abs().max() < 5


def test_a_run_starts_from_a_checkpoint_and_knows_it_by_its_tensors(data, tmp_path, weights):
    base = train(tiny_config(wiring="base", steps=2, save_every=1, keep=1), data, tmp_path / "base")
    wider = write_dataset(tmp_path / "wider", first_action=1).root
    config, run = tiny_config(backbone_learning_rate=0, seed=1, steps=1), tmp_path / "wired"
    train(config, wider, run, init_from=base)
    before, after = weights(base.parent), weights(run)
    assert all(torch.equal(before[n], after[n]) for n in before if n.startswith("backbone"))
    highest = after["scaling.action_bounds"][1] * after["scaling.action_radius"]
    assert (highest + after["scaling.action_centre"])[0] == pytest.approx(1)

    averaged = edit(base, tmp_path / "mean", lambda _, tensors: tensors["expert.places"].mul_(0.5))
    for origin in averaged, base.parent / "checkpoints/step-000000001":
        with pytest.raises(AffordwireError, match="init_from was"):
            train(config, wider, run, init_from=origin)
    known = affordwire.load(base).fingerprint
    base.unlink()
    with pytest.raises(AffordwireError, match=f"does not exist.*--init-from {known}"):
        train(config, wider, run, init_from=base)
    assert train(config, wider, run, init_from=known) == run / "model.safetensors"


def test_another_architecture_or_robot_is_refused(data, tmp_path):
    dataset, path = Dataset(data), tmp_path / "origin"
    write_origin(path, "base", dataset)
    for changes in {"expert_width": 64}, {"attention_size": 8}:
        with pytest.raises(AffordwireError, match=f"another architecture.*{next(iter(changes))}"):
            warm_start(tiny_config(**changes).model, 0, path, dataset)
    faster = write_dataset(tmp_path / "data", embodiment=replace(PANDA, control_hz=50))
    with pytest.raises(AffordwireError, match=r"another robot.*control_hz was 20"):
        warm_start(tiny_config().model, 0, path, faster)
