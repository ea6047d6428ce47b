import subprocess
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from affordwire.conventions import Rendering
from affordwire.data import dataset as dataset_module
from affordwire.data.dataset import Dataset, DatasetSettings
from affordwire.data.demos import list_demos, noops, read_demo
from affordwire.data.prepare import prepare
from affordwire.data.targets import find_targets
from affordwire.errors import AffordwireError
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
    steps = np.flatnonzero(~noops(demo.actions))[:: dataset.settings.frame_stride]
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


def test_frames_of_a_human_demo_are_stocks(human_demos, tmp_path):
    path = human_demos / "libero_goal" / "turn_on_the_stove_demo.hdf5"
    dataset = prepare([path], tmp_path, replace(SETTINGS, per_task=1, frame_stride=26))
    assert len(compare_with_stock(dataset, *list_demos([path]), episode=0)) >= 3


def test_the_oracle_follows_the_offline_labels(prepared):
    apart = np.linalg.norm(prepared.frames["oracle"] - prepared.frames["targets"][:, 0], axis=1)
    assert np.median(apart) < 0.05
    assert np.ptp(prepared.frames["oracle"], axis=0).max() > 0.15


def test_a_full_disk_loses_nothing_and_the_rest_resumes(prepared, moka_file, tmp_path, monkeypatch):
    write, written = dataset_module.write_episode, []

    def fail_the_second_time(root, settings, info, **arrays):
        written.append(info.demo)
        if len(written) == 2:
            raise OSError("No space left on device")
        write(root, settings, info, **arrays)

    monkeypatch.setattr(dataset_module, "write_episode", fail_the_second_time)
    with pytest.raises(OSError, match="No space"):
        prepare([moka_file], tmp_path, SETTINGS, workers=1)
    with pytest.raises(AffordwireError, match="not a finished dataset"):
        Dataset(tmp_path)
    resumed = prepare([moka_file], tmp_path, SETTINGS, workers=1)
    assert written == ["demo_0", "demo_1", "demo_1"]
    assert resumed.fingerprint == prepared.fingerprint
    np.testing.assert_array_equal(*(d.images(range(len(d))) for d in (resumed, prepared)))


def test_other_settings_or_demos_are_refused(prepared, moka_file, butter_file):
    with pytest.raises(AffordwireError, match="frame_stride was 12, now 3"):
        prepare([moka_file], prepared.root, replace(SETTINGS, frame_stride=3))
    with pytest.raises(AffordwireError, match="demos was"):
        prepare([moka_file, butter_file], prepared.root, SETTINGS)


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


def test_an_idle_demo_is_left_out_and_an_unknown_goal_has_no_oracle(moka_file, edited, tmp_path):
    def change(data):
        data["demo_0/actions"][:, :6] = 0
        data.attrs["bddl_file_name"] = "lost.bddl"

    settings = DatasetSettings(Rendering(32, draft=True), jpeg_quality=90, frame_stride=50)
    dataset = prepare([edited(moka_file, change)], tmp_path / "dataset", settings)
    assert [(episode.task, episode.demo) for episode in dataset.episodes] == [("lost", "demo_1")]
    assert np.isnan(dataset.frames["oracle"]).all()
    assert np.isfinite(dataset.frames["targets"][:, 0]).all()
