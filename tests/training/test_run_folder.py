"""A run's folder: others' files are safe in it, damage is mended, and it can be shared."""

import json
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from torch.testing import assert_close

import affordwire
from affordwire.config import resolve
from affordwire.errors import AffordwireError
from affordwire.model.checkpoint import read_tensors
from affordwire.model.head import EarlyReadout
from affordwire.training.loop import train
from benchmarks.policy.folders import shape_tiny, write_qwen
from tests.toy import tiny_config, write_dataset

STORED = Path(__file__).parents[1] / "stored/run"
CONFIG = tiny_config(steps=3, save_every=1, keep=2)
NEWEST = "checkpoints/step-000000002"


@pytest.fixture(scope="module")
def finished(data, tmp_path_factory):
    return train(CONFIG, data, tmp_path_factory.mktemp("finished")).parent


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".lock")
    return {file: file.read_bytes() for file in files}


def truncate(path):
    path.write_bytes(path.read_bytes()[:-100])


def zero_the_end(path):
    path.write_bytes(path.read_bytes()[:-4000] + bytes(4000))


def zero_all(path):
    path.write_bytes(bytes(path.stat().st_size))


@pytest.mark.parametrize(
    "name",
    [
        "metrics.jsonl",
        "config.json",
        "run.json",
        "model.safetensors",
        "checkpoints/step-000000001.safetensors",
        "tensorboard/events",
        "rollouts/step-000000001/notes.txt",
    ],
)
def test_someone_elses_file_is_left_as_it_is(data, tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text('{"step": 1, "loss": 2}\n')
    before = contents(tmp_path)
    with pytest.raises(AffordwireError, match=name.split("/")[0]):
        train(CONFIG, data, tmp_path)
    assert contents(tmp_path) == before


def test_another_runs_work_is_never_overwritten(data, run, tmp_path):
    before, other = contents(run), write_dataset(tmp_path / "other", seed=1).root
    train(CONFIG, data, run)
    with pytest.raises(AffordwireError, match="wiring was 'res-active', now 'base'"):
        train(tiny_config(steps=3, wiring="base"), data, run)
    with pytest.raises(AffordwireError, match="dataset was"):
        train(CONFIG, other, run)
    with FileLock(run / ".training.lock"), pytest.raises(AffordwireError, match="Another process"):
        train(CONFIG, data, run)
    assert contents(run) == before
    shutil.copy(train(tiny_config(steps=3, seed=1), data, tmp_path / "seed"), run)
    with pytest.raises(AffordwireError, match="not written by this run"):
        train(CONFIG, data, run)


def test_a_finished_run_keeps_its_logs_after_its_weights_are_moved_away(data, run):
    (run / "model.safetensors").unlink()
    shutil.rmtree(run / "checkpoints")
    before = contents(run)
    with pytest.raises(AffordwireError, match="seed was 42, now 1"):
        train(tiny_config(steps=3, seed=1), data, run)
    assert contents(run) == before


def test_a_run_that_never_began_does_not_block_its_folder(data, tmp_path):
    with pytest.raises(AffordwireError, match="nanoo does not exist"):
        train(tiny_config(backbone="nanoo"), data, tmp_path)
    assert train(tiny_config(steps=1), data, tmp_path).exists()


def test_by_default_a_finished_run_keeps_no_checkpoint_of_its_own(data, run):
    (run / "model.safetensors").unlink()
    (run / "checkpoints/step-000000001-averaged.safetensors").write_text("mine")
    train(tiny_config(steps=3), data, run)
    assert [path.read_text() for path in run.glob("checkpoints/*")] == ["mine"]


@pytest.mark.parametrize("damage", [truncate, zero_the_end, zero_all])
def test_damaged_final_weights_are_set_aside_and_made_again(data, run, finished, weights, damage):
    damage(run / "model.safetensors")
    damaged = (run / "model.safetensors").read_bytes()
    if damage is truncate:
        shutil.rmtree(run / "checkpoints")
    train(CONFIG, data, run)
    assert_close(weights(run), weights(finished), rtol=0, atol=0)
    assert (run / "model.safetensors.damaged-1").read_bytes() == damaged


@pytest.mark.parametrize(
    ("damage", "pattern"),
    [
        (truncate, "model/*"),
        (zero_the_end, "model/*"),
        (zero_the_end, "optimizer/*"),
        (Path.unlink, "optimizer/*"),
        (truncate, "checkpoint.json"),
        (Path.unlink, "checkpoint.json"),
    ],
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(
    data, run, finished, weights, capsys, damage, pattern
):
    (run / "model.safetensors").unlink()
    damage(next((run / NEWEST).glob(pattern)))
    if pattern == "model/*":
        with pytest.raises(AffordwireError, match="step-000000002 is damaged"):
            affordwire.load(run / NEWEST)
    train(CONFIG, data, run)
    assert "from step 1 of 3" in capsys.readouterr().err
    assert_close(weights(run), weights(finished), rtol=0, atol=0)
    assert_close(read_tensors(run / NEWEST), read_tensors(finished / NEWEST), rtol=0, atol=0)


@pytest.mark.parametrize("content", ["", "[]", '{"format_version": 2}', '{"model": '])
def test_a_damaged_record_is_restored_from_a_checkpoint(data, run, finished, content):
    (run / "run.json").write_text(content)
    with pytest.raises(AffordwireError, match="seed was 42, now 1"):
        train(tiny_config(steps=3, seed=1), data, run)
    train(CONFIG, data, run)
    assert (run / "run.json").read_text() == (finished / "run.json").read_text()


def test_a_run_of_a_later_format_asks_for_an_upgrade(data, run):
    (run / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(AffordwireError, match=r"format 99.*Upgrade"):
        train(CONFIG, data, run)


def test_a_checkpoint_of_many_files_resumes_and_others_can_read_it(
    data, tmp_path, finished, weights, monkeypatch
):
    monkeypatch.setattr("affordwire.model.shards.FILE_BYTES", 50_000)
    train(CONFIG, data, tmp_path).unlink()
    shards = list((tmp_path / NEWEST).glob("*/*"))
    assert len(shards) > 6
    assert {shard.stat().st_mode for shard in shards} == {(tmp_path / "run.json").stat().st_mode}
    train(CONFIG, data, tmp_path)
    assert_close(weights(tmp_path), weights(finished), rtol=0, atol=0)


def test_damaged_lines_of_metrics_are_set_aside(data, run, metrics):
    (run / "model.safetensors").unlink()
    first, *rest = (run / "metrics.jsonl").read_bytes().splitlines(keepends=True)
    damaged = b"".join([first, b"\0\0\xff}\n", b'{"step": 1, "loss": 1}\n', b"[]\n", *rest])
    (run / "metrics.jsonl").write_bytes(damaged)
    train(CONFIG, data, run)
    assert [line["step"] for line in metrics(run)] == [1, 2, 3]
    assert (run / "metrics.jsonl.damaged-1").read_bytes() == damaged


def test_a_run_holds_no_path_and_knows_its_backbone_by_content(data, tmp_path, weights):
    def config(folder):
        return tiny_config(backbone=str(folder), pretrained=False, steps=2, save_every=1, keep=1)

    folder, other, run = tmp_path / "a/qwen", tmp_path / "b/qwen", tmp_path / "run"
    write_qwen(folder, shape_tiny())
    train(config(folder), data, run)
    assert not [f for f, held in contents(run).items() if tmp_path.name.encode() in held]

    shutil.copytree(folder, other)
    (other / "config.json").write_text((folder / "config.json").read_text() + " ")
    with pytest.raises(AffordwireError, match="backbone_files was"):
        train(config(other), data, run)
    train(config(folder.rename(tmp_path / "moved")), data, run)
    whole = weights(run)
    (run / "model.safetensors").unlink()
    train(resolve("nano", run / "config.json"), data, run)
    assert_close(weights(run), whole, rtol=0, atol=0)


@pytest.mark.parametrize("zeroed", [False, True])
def test_a_run_of_format_1_resumes(tmp_path, weights, metrics, capsys, monkeypatch, zeroed):
    # The stored run went on without this matrix, so keep it at zero to compare with its end.
    monkeypatch.setattr(EarlyReadout, "reset_parameters", lambda self: self.weight.data.zero_())
    monkeypatch.setattr(EarlyReadout, "forward", lambda self, _: 0 * self.weight.sum())
    run = shutil.copytree(STORED / "unfinished", tmp_path / "run")
    if zeroed:  # Where the second moments lie, which format 1 has no checksum of.
        path = run / f"{NEWEST}.safetensors"
        content = bytearray(path.read_bytes())
        start = 8 + int.from_bytes(content[:8], "little")
        tensor = json.loads(content[8:start])["optimizer.exp_avg_sq.expert.places"]
        begin, end = tensor["data_offsets"]
        content[start + begin : start + end] = bytes(end - begin)
        path.write_bytes(content)
    train(resolve("nano", run / "config.json"), STORED / "dataset", run)
    assert f"from step {0 if zeroed else 2} of 4" in capsys.readouterr().err
    unbroken = read_tensors(STORED / "final.safetensors")
    assert_close({name: weights(run)[name] for name in unbroken}, unbroken, rtol=0, atol=1e-4)
    assert [line["step"] for line in metrics(run)] == [1, 2, 4]


def test_a_finished_run_of_format_1_stays_finished_and_loses_its_path(tmp_path):
    run = shutil.copytree(STORED / "unfinished", tmp_path / "run")
    shutil.copy(STORED / "final.safetensors", run / "model.safetensors")
    for name in "run.json", "config.json":
        text = (run / name).read_text()
        (run / name).write_text(text.replace('"backbone": "nano"', '"backbone": "/gone/qwen"'))
    train(resolve("nano", run / "config.json"), STORED / "dataset", run)
    assert affordwire.load(run).fingerprint == "d212f6419ba5399c"
    assert (run / f"{NEWEST}.safetensors").exists()
    assert not any(b"/gone" in held for held in contents(run).values())
