import numpy as np
import pytest
import torch

from affordwire.data.dataset import Dataset
from affordwire.errors import AffordwireError
from affordwire.model.network import build
from affordwire.training.batches import Batches
from tests.toy import tiny_config, write_dataset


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


def test_shuffling_gives_each_frame_the_label_of_another_and_changes_nothing_else(data):
    def epoch(**changes):
        steps = list(batches(data, steps=5, **changes).stream(0, threads=1))
        return (torch.cat(column) for column in zip(*(a + b for a, b in steps), strict=True))

    *same, labels, _, _ = epoch()
    *others, shuffled, _, _ = epoch(shuffle_labels=True)
    assert all(map(torch.equal, same, others))
    assert torch.equal(labels.sort(0).values, shuffled.sort(0).values)
    assert (labels == shuffled).float().mean() < 0.2


def test_oracle_input_refuses_a_demo_without_an_oracle(tmp_path):
    write_dataset(tmp_path, without_oracle=[2])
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
