"""The `small` and `paper` presets, from training steps to an episode in the simulator."""

import json
from dataclasses import replace

import numpy as np
import pytest

import affordwire
from affordwire.config import PRESETS
from affordwire.conventions import Rendering
from affordwire.model.checkpoint import Provenance
from affordwire.model.policy import TrainedPolicy
from affordwire.training.loop import train
from benchmarks.policy.__main__ import main as benchmark
from benchmarks.policy.folders import INSTRUCTION, shape_2b
from benchmarks.policy.setup import paper_pair
from tests.toy import write_dataset


def train_and_play(folder, preset, **model):
    from affordwire.sim.world import World
    from affordwire.suites.tasks import find_tasks

    config = PRESETS[preset]
    config = replace(
        config,
        model=replace(config.model, **model),
        train=replace(config.train, steps=2, batch_size=1, held_out=0),
    )
    write_dataset(folder / "data", size=256, episodes=1, steps=1, jpeg_quality=90)
    policy = affordwire.load(train(config, folder / "data", folder / "run"))
    lines = (folder / "run" / "metrics.jsonl").read_text().splitlines()
    first, second = (json.loads(line)["affordance_loss"] for line in lines)
    assert second < first

    (task,) = find_tasks(["libero_goal"], [8])
    world = World(task, policy.rendering)
    world.start_trial(0, seed=7)
    start = world.state()
    for _ in range(2):
        prediction = policy.act(world.images(), task.instruction)
        for action in prediction.actions:
            world.step(action)
    assert prediction.heatmaps.shape[-1] >= 128
    assert np.linalg.norm(world.state()[:2] - start[:2]) > 1e-3
    world.close()


def test_paper_trains_and_plays_with_a_small_random_qwen_from_a_hub_folder(folders, tmp_path):
    sizes = {"expert_width": 64, "expert_mlp": 64, "head_width": 32}
    train_and_play(tmp_path, "paper", backbone=str(folders["qwen"]), **sizes)


@pytest.mark.slow
def test_small_trains_and_plays_with_real_smolvlm2_weights(tmp_path):
    train_and_play(tmp_path, "small")


@pytest.mark.slow
def test_paper_computes_a_chunk_at_full_size(tmp_path):
    network, _ = paper_pair(tmp_path, shape_2b())
    policy = TrainedPolicy(network, Provenance(Rendering(256), {}))
    images = np.random.default_rng(0).integers(0, 256, (2, 256, 256, 3), np.uint8)
    prediction = policy.act(images, INSTRUCTION)
    assert policy.parameter_count > 2.5e9
    assert prediction.actions.shape == (8, 7) and prediction.actions[:, :6].std() > 0.1
    assert prediction.heatmaps.shape == (2, 128, 128) and np.isfinite(prediction.heatmaps).all()


@pytest.mark.slow
def test_the_benchmark_runs(capsys):
    benchmark(parts=("acting", "training"), tiny=True)
    printed = capsys.readouterr().out
    assert "Action chunk" in printed and "samples/s" in printed
