import json
import tracemalloc

import numpy as np
import pytest
import torch

from affordwire.data.dataset import Dataset
from affordwire.errors import AffordwireError
from affordwire.model.network import build
from affordwire.training.batches import Batches
from tests.toy import scene, tiny_config, write_dataset


def batches(data, share=slice(None), **changes):
    config = tiny_config(**changes)
    return Batches(Dataset(data), build(config.model), config.train, share)


def test_an_epoch_sees_each_training_frame_once_and_no_held_out_one(data):
    stream = batches(data, steps=5)
    states = torch.cat([inputs.state for inputs, _ in stream.stream(0, threads=2)])
    frames = stream.dataset.frames
    assert set(frames["episode"][stream.held_out]) == {4, 5}
    assert sorted(states[:, 0].tolist()) == sorted(frames["state"][frames["episode"] < 4, 0])


def test_shares_and_wirings_see_the_same_batch(data):
    whole = batches(data, shift=3).at(7)
    half = batches(data, slice(4, 8), shift=3, wiring="oracle-input").at(7)
    for full, part in zip([*whole[0], *whole[1]], [*half[0], *half[1]], strict=True):
        assert torch.equal(full[4:], part)


def test_oracle_input_refuses_a_demo_without_an_oracle(tmp_path):
    write_dataset(tmp_path)
    frames = np.load(tmp_path / "frames.npy", mmap_mode="r+")
    frames["oracle"][frames["episode"] == 2] = np.nan
    batches(tmp_path)
    with pytest.raises(AffordwireError, match="d2 has no oracle"):
        batches(tmp_path, wiring="oracle-input")


def test_labels_move_with_their_frames(data):
    (still, before), (moved, after) = (batches(data, shift=shift).at(0) for shift in (0, 3))
    moves = ((after.targets - before.targets) * 32).round().int()
    assert moves.abs().max() == 3
    torch.testing.assert_close(moved.oracle, after.targets[:, 0])
    for place in np.ndindex(8, 2):
        right, down = moves[place].tolist()
        expected = still.images[place].roll((down, right), dims=(0, 1))
        assert torch.equal(moved.images[place][3:-3, 3:-3], expected[3:-3, 3:-3])


def test_flow_times_lean_towards_noise(data):
    time = batches(data, noise_draws=500).at(0)[1].time
    assert time.mean() == pytest.approx(0.4, abs=0.02)
    assert 0 <= time.min() <= time.max() <= 1


def test_a_chunk_repeats_its_episodes_last_action(data):
    dataset = Dataset(data)
    (chunk,) = dataset.chunks(np.array([17]), 5)
    assert np.array_equal(chunk, dataset.actions[[17, 18, 19, 19, 19]])


@pytest.mark.parametrize(("quality", "error"), [(None, 0), (90, 2)])
def test_frames_come_back_as_they_were_written(tmp_path, quality, error):
    dataset = write_dataset(tmp_path, size=64, episodes=1, steps=3, jpeg_quality=quality)
    random = np.random.default_rng(0)
    written = np.stack([scene(random, 64)[0] for _ in range(3)])
    assert np.abs(dataset.images([2, 0]) - written[[2, 0]].astype(int)).mean() <= error


def test_reading_holds_no_frames_in_memory(tmp_path):
    root = write_dataset(tmp_path, size=64, episodes=4, steps=200).root
    tracemalloc.start()
    dataset = Dataset(root)
    for sample in range(len(dataset)):
        dataset.images([sample])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1e6  # The frames take 20 MB.


def test_unusable_datasets_are_explained(tmp_path):
    with pytest.raises(AffordwireError, match="not a finished dataset"):
        Dataset(tmp_path)
    dataset = write_dataset(tmp_path)
    (tmp_path / "episodes/e0.frames").write_bytes(b"cut")
    with pytest.raises(AffordwireError, match=r"e0\.frames is damaged"):
        dataset.images([0])
    (tmp_path / "frames.npy").unlink()
    (tmp_path / "frames.npy").write_bytes(b"cut")
    with pytest.raises(AffordwireError, match=r"frames\.npy is damaged"):
        Dataset(tmp_path)
    (tmp_path / "dataset.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(AffordwireError, match="format 2"):
        Dataset(tmp_path)
