"""However a run is cut up, in time or across processes, it ends with the same weights."""

import os
import shutil
import signal

import pytest
from torch.testing import assert_close

from affordwire.training.loop import train
from affordwire.training.trainer import Trainer
from benchmarks.policy.folders import shape_tiny, write_qwen
from tests.toy import tiny_config, write_dataset

# Adam turns the rounding of a near-zero gradient into a step, so sums in another order differ by
# more than fp32's tolerance. A wrong share or weight gives differences a hundred times this.
REORDERED = {"rtol": 0, "atol": 3e-5}


def test_a_killed_run_resumes_to_the_same_weights(data, tmp_path, launch, weights, metrics):
    config, run = tiny_config(steps=40, save_every=5, keep=9, shift=2), tmp_path / "killed"
    process = launch(config, run, until=run / "checkpoints/step-000000010")
    process.kill()
    assert process.wait() == -signal.SIGKILL and not (run / "model.safetensors").exists()
    (run / "checkpoints/.partial-0.safetensors").write_bytes(b"half")
    with (run / "metrics.jsonl").open("a") as log:
        log.write('{"step": 12, "acti')
    train(config, data, run)
    train(config, data, tmp_path / "unbroken")
    assert_close(weights(run), weights(tmp_path / "unbroken"), rtol=0, atol=0)
    losses = [
        [(line["step"], line["action_loss"]) for line in metrics(folder)]
        for folder in (run, tmp_path / "unbroken")
    ]
    assert losses[0] == losses[1]
    assert not list(run.rglob(".partial*"))


@pytest.mark.parametrize(
    ("number", "exception"), [(signal.SIGTERM, SystemExit), (signal.SIGINT, KeyboardInterrupt)]
)
def test_a_signal_saves_the_step_under_way(data, tmp_path, weights, monkeypatch, number, exception):
    config, run, step = tiny_config(), tmp_path / "stopped", Trainer.step

    def interrupted(trainer, count, *batch):
        if count == 2:
            os.kill(os.getpid(), number)
        return step(trainer, count, *batch)

    with monkeypatch.context() as patch, pytest.raises(exception):
        patch.setattr(Trainer, "step", interrupted)
        train(config, data, run)
    assert [path.name for path in run.glob("checkpoints/*")] == ["step-000000003"]
    train(config, data, run)
    train(config, data, tmp_path / "unbroken")
    assert_close(weights(run), weights(tmp_path / "unbroken"), rtol=0, atol=0)


def test_accumulation_matches_one_batch(tmp_path, weights):
    data = write_dataset(tmp_path / "data", without_contact=[0, 3]).root
    train(tiny_config(micro_batch=8), data, tmp_path / "whole")
    train(tiny_config(micro_batch=3), data, tmp_path / "parts")
    assert_close(weights(tmp_path / "parts"), weights(tmp_path / "whole"), **REORDERED)


@pytest.mark.parametrize(
    ("parallel", "backbone"),
    [
        ("ddp", "nano"),
        ("fsdp", "nano"),
        ("ddp", "qwen"),
        ("fsdp", "qwen"),
    ],
)
@pytest.mark.slow
def test_a_run_passes_between_one_process_and_two(
    data, tmp_path, launch, weights, metrics, parallel, backbone
):
    settings = {"save_every": 3, "shift": 2, "keep": 1}
    if parallel == "fsdp":
        settings |= {"optimizer": "adamw", "state": "none"}
    if backbone == "qwen":
        write_qwen(tmp_path / "qwen", shape_tiny())
        settings |= {"backbone": str(tmp_path / "qwen"), "pretrained": False}
        settings |= {"activation_checkpointing": True, "backbone_learning_rate": 1e-5}
    one, two = tmp_path / "one", tmp_path / "two"
    train(tiny_config(**settings), data, one)
    # The two ranks pass over a damaged checkpoint, and continue from one of a single process.
    train(tiny_config(**settings | {"save_every": 1, "keep": 9}), data, two)
    shutil.rmtree(two / "checkpoints/step-000000002/model")
    for later in [*two.glob("checkpoints/*[345]"), two / "model.safetensors"]:
        shutil.move(later, tmp_path)
    config = tiny_config(**settings, parallel=parallel, micro_batch=2)
    launch(config, two, processes=2, as_slurm=parallel == "ddp")
    assert_close(weights(two), weights(one), **REORDERED)
    for name in "action_loss", "gradient_norm", "bridge_ratio":
        assert metrics(two)[-1][name] == pytest.approx(metrics(one)[-1][name], rel=1e-3)

    shards = list(two.glob("checkpoints/step-000000003/optimizer/*"))
    assert len(shards) == 2 and 0.7 < shards[0].stat().st_size / shards[1].stat().st_size < 1.4
    (two / "model.safetensors").unlink()
    train(tiny_config(**settings), data, two)
    assert_close(weights(two), weights(one), **REORDERED)


@pytest.mark.slow
@pytest.mark.parametrize("parallel", ["ddp", "fsdp"])
def test_two_processes_save_on_sigterm_and_resume(tmp_path, launch, weights, parallel):
    config = tiny_config(steps=40, parallel=parallel, optimizer="adamw", save_every=5, keep=9)
    run = tmp_path / "run"
    process = launch(config, run, 2, until=run / "checkpoints/step-000000005")
    process.terminate()
    process.wait(60)
    assert len(list(run.glob("checkpoints/*"))) == 2 and not (run / "model.safetensors").exists()
    launch(config, run, 2)
    launch(config, tmp_path / "unbroken", 2)
    assert_close(weights(run), weights(tmp_path / "unbroken"), rtol=0, atol=0)


@pytest.mark.slow
def test_compiled_training_matches_eager(data, tmp_path, weights):
    for mode in "on", "off":
        train(tiny_config(compile=mode), data, tmp_path / mode)
    assert_close(weights(tmp_path / "on"), weights(tmp_path / "off"), **REORDERED)
