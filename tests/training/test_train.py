import errno
import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.testing import assert_close

import affordwire
from affordwire.config import PRESETS, resolve
from affordwire.data.dataset import Dataset
from affordwire.embodiment import Embodiment
from affordwire.errors import AffordwireError
from affordwire.evaluation.checks import closed_loop_check
from affordwire.interface import Observation
from affordwire.model.checkpoint import read_checkpoint
from affordwire.model.config import NanoConfig
from affordwire.model.network import build
from affordwire.training.loop import train
from affordwire.training.optimizers import Muon, schedule
from affordwire.training.start import require_large_enough_frames
from affordwire.training.trainer import Trainer
from tests.toy import INSTRUCTIONS, action_towards, scene, tiny_config, write_dataset


def test_a_policy_learns_where_to_look_and_which_way_to_move(tmp_path, metrics):
    write_dataset(tmp_path / "data", episodes=8, steps=200)
    sizes = {"nano": NanoConfig(64, 2, 16), "expert_width": 64, "head_width": 32, "chunk": 1}
    config = tiny_config(steps=250, batch_size=16, state="none", affordance_weight=30, **sizes)
    policy = affordwire.load(train(config, tmp_path / "data", tmp_path / "run"))
    first, *_, last = metrics(tmp_path / "run")
    assert last["peak_error_agentview"] < first["peak_error_agentview"] / 3

    random, moves, wanted = np.random.default_rng(1), [], []
    for trial in range(60):
        images, points = scene(random, 32)
        seen = Observation(images, INSTRUCTIONS[trial % 2], noise_key=(trial,))
        moves.extend(policy.act_batch([seen])[0].actions[0, :2])
        wanted.extend(action_towards(points[0, trial % 2])[:2])
    assert np.corrcoef(moves, wanted)[0, 1] > 0.4  # Chance is 0, give or take 0.1.


def test_a_run_keeps_its_config_logs_and_newest_checkpoints(data, tmp_path, metrics):
    config = tiny_config(steps=7, save_every=2, log_every=3, keep=2)
    train(config, data, tmp_path)
    kept = sorted(path.name for path in (tmp_path / "checkpoints").iterdir())
    assert kept == ["step-000000004", "step-000000006"]
    for name in kept[0], f"{kept[0]}.safetensors":
        assert read_checkpoint(tmp_path / "checkpoints" / name)[1].step == 4
    written = {file.suffix for file in (tmp_path / "checkpoints").rglob("*") if file.is_file()}
    assert written == {".safetensors", ".json"}  # No pickle.
    saved = resolve("paper", tmp_path / "config.json")
    assert replace(saved, data=config.data) == config
    lines = metrics(tmp_path)
    assert [line["step"] for line in lines] == [1, 2, 3, 4, 6, 7]
    assert {"affordance_loss", "bridge_ratio", "peak_error_wrist", "data_wait"} < set(lines[0])
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("action_loss")
    assert [point.value for point in board] == pytest.approx([x["action_loss"] for x in lines])


def test_the_affordance_loss_does_not_rescale_the_backbones_update(data, tmp_path, weights):
    for weight in 1, 1e4:
        config = tiny_config(steps=1, clip_norm=1e-6, affordance_weight=weight)
        train(config, data, tmp_path / str(weight))
    light, heavy = weights(tmp_path / "1"), weights(tmp_path / "10000.0")
    same = {name for name in light if torch.equal(light[name], heavy[name])}
    assert {name for name in light if not name.startswith("wiring.head")} <= same != set(light)


def test_the_schedule_rises_then_falls_to_four_percent():
    rates = [schedule(step, tiny_config(steps=2000).train) for step in range(2000)]
    assert (rates[0], rates[99], rates[1050]) == pytest.approx((0.01, 1, 0.52))
    assert rates[-1] == pytest.approx(0.04, abs=1e-4)


def test_muon_moves_as_pytorchs_own_does():
    torch.manual_seed(0)
    ours, theirs = (torch.zeros(40, 24, requires_grad=True) for _ in range(2))
    optimizers = [
        Muon([{"params": [ours], "lr": 0.1}], weight_decay=0.5),
        torch.optim.Muon([theirs], 0.1, 0.5, Muon.MOMENTUM, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(3):
        ours.grad = torch.randn(40, 24)
        theirs.grad = ours.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.03 * theirs.norm()  # Theirs rounds to bf16.


def test_three_values_beyond_the_controllers_limit_give_the_same_policy(tmp_path):
    for value in 1, 187.5:
        data = write_dataset(tmp_path / f"data-{value}", episodes=3, first_action=value).root
        train(tiny_config(steps=2), data, tmp_path / str(value))
    clipped, raw = (affordwire.load(tmp_path / name) for name in ("1", "187.5"))
    assert raw.fingerprint == clipped.fingerprint


def test_demos_without_a_contact_teach_the_head_nothing(tmp_path, metrics, weights):
    """Only the two held-out demos have labels."""
    data = write_dataset(tmp_path / "data", without_contact=range(4)).root
    config = tiny_config(steps=2, weight_decay=0)
    train(config, data, tmp_path / "run")
    assert [line["affordance_loss"] for line in metrics(tmp_path / "run")] == [0, 0]
    untrained = build(config.model, config.train.seed).wiring.head.output
    assert torch.equal(weights(tmp_path / "run")["wiring.head.output.bias"], untrained.bias)


def test_a_head_without_any_label_is_refused(tmp_path):
    data = write_dataset(tmp_path / "data", without_contact=range(6)).root
    with pytest.raises(AffordwireError, match=r"no contact labels.*`base`"):
        train(tiny_config(steps=2), data, tmp_path / "run")
    assert train(tiny_config(steps=2, wiring="base"), data, tmp_path / "run").is_file()


@pytest.mark.parametrize("wiring", ["res-active", "oracle-input"])
def test_another_robot_trains_loads_and_acts(tmp_path, metrics, wiring):
    robot = Embodiment(
        "three-eyes", ("left", "right", "top"), tuple("abcg"), tuple("vwxyz"), 50, gripper=(0, 255)
    )
    data = write_dataset(tmp_path / "data", embodiment=robot).root
    with pytest.raises(AffordwireError, match="--state full"):
        train(tiny_config(), data, tmp_path / "run")
    config = tiny_config(steps=2, state="full", shift=1, wiring=wiring)
    policy = affordwire.load(train(config, data, tmp_path / "run"))
    assert policy.embodiment == robot
    assert metrics(tmp_path / "run")[0]["action_loss"] < 5
    images = scene(np.random.default_rng(0), 32, views=3)[0]
    (seen,) = policy.act_batch([Observation(images, "go", np.zeros(5), np.ones(2))], heatmaps=True)
    assert seen.actions.shape == (8, 4) and set(seen.actions[:, 3]) <= {0, 255}
    if policy.has_head:
        assert len(seen.heatmaps) == 3 and "peak_error_top" in metrics(tmp_path / "run")[0]


@pytest.mark.parametrize(
    ("preset", "size", "needed"), [("paper", 96, 256), ("small", 128, 256), ("nano", 64, 96)]
)
def test_frames_that_are_too_small_for_the_preset_are_refused(tmp_path, preset, size, needed):
    data = write_dataset(tmp_path / "data", size=size, episodes=1, steps=1).root
    with pytest.raises(AffordwireError, match=f"frames of {size} px.*--size {needed}"):
        train(PRESETS[preset], data, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_every_preset_takes_frames_of_the_benchmarks_size(tmp_path):
    dataset = write_dataset(tmp_path, size=256, episodes=1, steps=1)
    for preset in PRESETS.values():
        assert require_large_enough_frames(preset.model, dataset) is None


def test_a_run_names_its_device_and_its_frames(data, tmp_path, capsys):
    train(tiny_config(steps=1), data, tmp_path)
    first = capsys.readouterr().err.splitlines()[0]
    assert "CPU" in first and "60 frames of 32 px at stride 1" in first


def test_rollouts_are_played_from_checkpoints_and_never_skipped(data, tmp_path, metrics):
    config = tiny_config(steps=4, rollout_every=2)
    with pytest.raises(AffordwireError, match="rollout_every is set"):
        train(config, data, tmp_path)
    train(config, data, tmp_path, check=lambda saved, _: read_checkpoint(saved)[1].step / 10)
    checks = [line for line in metrics(tmp_path) if "success_rate" in line]
    assert checks == [{"step": 2, "success_rate": 0.2}, {"step": 4, "success_rate": 0.4}]


def test_weights_and_biases_without_a_login_fails_before_the_model_loads(
    data, tmp_path, monkeypatch
):
    wandb = pytest.importorskip("wandb")

    def refuse(**_):
        raise wandb.errors.UsageError("No API key configured.")

    monkeypatch.setattr(wandb, "init", refuse)
    with pytest.raises(AffordwireError, match=r"No API key.*wandb login"):
        train(tiny_config(wandb="toy", backbone="never-looked-for"), data, tmp_path)


def test_a_non_finite_loss_stops_the_run_at_its_last_good_checkpoint(data, tmp_path, monkeypatch):
    step = Trainer.step

    def poisoned(trainer, number, inputs, supervision):
        if number == 2:
            supervision.actions[0] = torch.inf
        return step(trainer, number, inputs, supervision)

    monkeypatch.setattr(Trainer, "step", poisoned)
    with pytest.raises(AffordwireError, match="stopped being finite by step 4"):
        train(tiny_config(save_every=2), data, tmp_path)
    (left,) = tmp_path.glob("checkpoints/*")
    assert left.name == "step-000000002" and not (tmp_path / "model.safetensors").exists()
    assert all(p.isfinite().all() for p in affordwire.load(left).network.parameters())


def test_a_full_disk_loses_no_finished_checkpoint(data, tmp_path, monkeypatch, weights):
    config, run, fsync = tiny_config(save_every=2, keep=1), tmp_path / "run", os.fsync

    def full(descriptor):
        if any(run.glob("checkpoints/step-*")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", full)
        train(config, data, run)
    assert [path.name for path in run.glob("checkpoints/*")] == ["step-000000002"]
    train(config, data, run)
    train(config, data, tmp_path / "unbroken")
    assert_close(weights(run), weights(tmp_path / "unbroken"), rtol=0, atol=0)


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="reads Linux's /proc")
def test_memory_stays_flat_over_a_long_run(data, tmp_path, monkeypatch):
    step, resident = Trainer.step, []

    def watched(*arguments):
        resident.append(int(Path("/proc/self/statm").read_text().split()[1]) * 4096)
        return step(*arguments)

    monkeypatch.setattr(Trainer, "step", watched)
    train(tiny_config(steps=3000, save_every=100, measure_every=100, shift=2), data, tmp_path)
    assert max(resident[2500:]) - max(resident[500:1000]) < 8e6


@pytest.mark.slow
def test_weights_and_biases_gets_the_metrics(data, tmp_path, monkeypatch):
    pytest.importorskip("wandb")
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    train(tiny_config(wandb="toy"), data, tmp_path)
    (log,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    assert b"affordance_loss" in log.read_bytes()


@pytest.mark.slow
def test_closed_loop_checks_play_fresh_scenes(tmp_path, metrics):
    task = "libero_goal", "turn_on_the_stove"
    root = write_dataset(tmp_path / "data", draft=True, task=task).root
    train(
        tiny_config(steps=3, rollout_every=2, rollout_trials=1),
        root,
        tmp_path / "run",
        check=closed_loop_check(Dataset(root), 1),
    )
    checks = [line for line in metrics(tmp_path / "run") if "success_rate" in line]
    assert checks == [{"step": 2, "success_rate": 0}]
    (episode,) = (tmp_path / "run/rollouts/step-000000002/episodes.jsonl").read_text().splitlines()
    assert json.loads(episode)["task"] == "turn_on_the_stove"
