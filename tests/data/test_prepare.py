import subprocess
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from affordwire.conventions import Rendering
from affordwire.data.actions import executed
from affordwire.data.dataset import Dataset, DatasetSettings
from affordwire.data.demos import list_demos, read_demo
from affordwire.data.prepare import prepare
from affordwire.data.targets import find_targets
from affordwire.embodiment import PANDA
from affordwire.suites.tasks import find_tasks
from benchmarks.stock import Stock
from tests.processes import torchrun

SETTINGS = DatasetSettings(Rendering(96), jpeg_quality=None, frame_stride=12)


@pytest.fixture(scope="module")
def prepared(moka_file, tmp_path_factory):
    return prepare([moka_file], tmp_path_factory.mktemp("dataset"), SETTINGS, workers=1)


def compare_with_stock(dataset, file, episode):
    """Check an episode's samples against stock's view of the same states. Returns the images."""
    demo = read_demo(file, dataset.episodes[episode].demo)
    samples = np.flatnonzero(dataset.frames["episode"] == episode)
    steps = demo.kept[:: dataset.settings.frame_stride]
    with closing(Stock(file.task, dataset.settings.rendering.size)) as stock:
        stock.reset()
        stock.place_fixtures(demo.scene.model)
        for sample, step in zip(samples, steps, strict=True):
            stock.show(demo.states[step])
            assert abs(dataset.images([sample])[0] - stock.images().astype(int)).mean() < 0.1
            np.testing.assert_allclose(dataset.frames["state"][sample], stock.state(), atol=1e-5)
    np.testing.assert_allclose(dataset.chunks(samples, 1)[:, 0], demo.actions[steps], atol=1e-6)
    targets = find_targets(demo).pixels[steps]
    np.testing.assert_allclose(dataset.frames["targets"][samples], targets, rtol=1e-5)
    return dataset.images(samples).astype(int)


def test_frames_are_stocks_with_the_stove_lit(prepared, moka_file):
    images = compare_with_stock(prepared, *list_demos([moka_file]), episode=1)[:, 0]
    glowing = (images[..., 0] - images[..., 1:].max(axis=-1) > 80).sum(axis=(1, 2))
    assert glowing[0] == 0 and glowing.max() > 20


@pytest.mark.slow
def test_frames_of_a_human_demo_are_stocks(human_demos, tmp_path):
    path = human_demos / "libero_goal" / "turn_on_the_stove_demo.hdf5"
    dataset = prepare([path], tmp_path, replace(SETTINGS, per_task=1, frame_stride=26))
    assert len(compare_with_stock(dataset, *list_demos([path]), episode=0)) >= 3


def test_the_oracle_follows_the_offline_labels(prepared):
    apart = np.linalg.norm(prepared.frames["oracle"] - prepared.frames["targets"][:, 0], axis=1)
    assert np.median(apart) < 0.05
    assert np.ptp(prepared.frames["oracle"], axis=0).max() > 0.15


def test_a_copy_of_a_file_counts_once(prepared, moka_file, edited):
    copy = edited(moka_file, lambda _: None, "copy.hdf5")
    assert prepare([copy, moka_file], prepared.root, SETTINGS).fingerprint == prepared.fingerprint


@pytest.mark.slow
def test_two_ranks_make_the_same_dataset(prepared, moka_file, tmp_path):
    flags = ["--preset", "nano", "--frame-stride", "12", "--out", tmp_path]
    subprocess.run([*torchrun(2), "-m", "affordwire", "prepare", moka_file, *flags], check=True)
    shared = Dataset(tmp_path)
    assert shared.fingerprint == prepared.fingerprint
    np.testing.assert_array_equal(*(d.images(range(len(d))) for d in (shared, prepared)))


def test_the_controller_takes_executed_actions_as_it_takes_the_recorded_ones():
    recorded = np.random.default_rng(0).normal(0, 2, (12, 7))
    recorded[:, 6] = [0.3, 5, 1e-3, 0, 0, -0.2, -7, 0, 1, 187.5, -1, 0]
    ends = []
    with closing(Stock(find_tasks(["libero_goal"], [8])[0], size=None)) as stock:
        for actions in recorded, executed(recorded, PANDA):
            stock.start(0)
            for action in actions:
                stock.step(action)
            ends.append(stock.env.sim.data.qpos[:9].copy())
    np.testing.assert_allclose(*ends, atol=1e-9)
    assert executed(recorded, PANDA)[:, 6].tolist() == [1, 1, 1, 0, 0, -1, -1, 0, 1, 1, -1, 0]
