import json
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from affordwire.conventions import Rendering
from affordwire.data.dataset import Dataset, DatasetSettings, EpisodeInfo, finish, write_episode
from affordwire.data.episodes import Origin, read_table
from affordwire.embodiment import PANDA, Embodiment
from affordwire.errors import AffordwireError
from tests.data import damage
from tests.toy import write_dataset

SETTINGS = DatasetSettings(Rendering(8), jpeg_quality=None, frame_stride=2)
ROVER = Embodiment("rover", ("front",), ("left", "right"), ("x", "y", "heading"), 10)


def write(root, key, embodiment=ROVER, **changes):
    random, views = np.random.default_rng(0), len(embodiment.cameras)
    arrays = {
        "images": random.integers(0, 256, (3, views, 8, 8, 3), np.uint8),
        "actions": 5 * random.normal(size=(5, len(embodiment.actions))),
        "states": random.normal(size=(5, len(embodiment.state))),
        "targets": random.random((5, views, 2)),
        "oracle": random.random((5, 2)),
    } | changes
    info = EpisodeInfo(key, "suite", "task", "go", "source", "demo_0")
    write_episode(root, SETTINGS, info, embodiment=embodiment, **arrays)
    return info, arrays


def read_all(root):
    dataset = Dataset(root)
    return dataset.images(range(len(dataset)))


@pytest.mark.parametrize("robot", [ROVER, replace(ROVER, cameras=("a", "b", "c"), state=())])
def test_another_robot_is_read_back_as_written(tmp_path, robot):
    info, arrays = write(tmp_path, "a", robot)
    finish(tmp_path, SETTINGS, [info], {}, robot)
    dataset = Dataset(tmp_path)
    assert dataset.embodiment == robot
    np.testing.assert_array_equal(dataset.images([0, 1, 2]), arrays["images"])
    np.testing.assert_allclose(dataset.chunks([1], 4)[0], arrays["actions"][[2, 3, 4, 4]], 1e-6)
    np.testing.assert_allclose(dataset.frames["state"], arrays["states"][::2], 1e-6)
    np.testing.assert_allclose(dataset.frames["targets"], arrays["targets"][::2], 1e-6)


def test_jpeg_frames_are_close_to_the_lossless_ones(tmp_path):
    exact, jpeg = (write_dataset(tmp_path / str(q), 64, 1, 3, q).images([2, 0]) for q in (None, 90))
    assert 0 < abs(exact.astype(int) - jpeg).mean() < 1.5


def test_reading_holds_no_frames_in_memory(tmp_path):
    root = write_dataset(tmp_path, size=64, episodes=4, steps=200).root
    tracemalloc.start()
    dataset = Dataset(root)
    for sample in range(len(dataset)):
        dataset.images([sample])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1e6  # The frames take 20 MB.


def test_arrays_of_another_robot_are_refused(tmp_path):
    with pytest.raises(AffordwireError, match=r"actions have shape \(5, 7\).*need \(5, 2\)"):
        write(tmp_path, "a", actions=np.zeros((5, 7)))
    info, _ = write(tmp_path, "a")
    with pytest.raises(AffordwireError, match="the robot libero-panda"):
        finish(tmp_path, SETTINGS, [info], {})


@pytest.mark.parametrize("other", [Origin("a GPU"), Origin(assets="x"), Origin(label_version=9)])
def test_episodes_made_differently_are_not_mixed(tmp_path, other):
    infos = [write(tmp_path, "a")[0], write(tmp_path, "b", origin=other)[0]]
    with pytest.raises(AffordwireError, match="one renderer, one version of the labels"):
        finish(tmp_path, SETTINGS, infos, {}, ROVER)


def test_the_fingerprint_tells_renderers_and_scenes_apart(tmp_path):
    def fingerprint(key, renderer):
        info, _ = write(tmp_path, key, origin=Origin(renderer))
        return finish(tmp_path, SETTINGS, [info], {}, ROVER).fingerprint

    assert len({fingerprint("a", "x"), fingerprint("a", "y"), fingerprint("b", "x")}) == 3


def test_actions_beyond_the_limit_make_the_same_dataset_as_those_at_it(tmp_path):
    wild, tame = (write_dataset(tmp_path / str(a), first_action=a) for a in (187.5, 1))
    assert wild.actions.max() == 1
    assert wild.fingerprint == tame.fingerprint


def test_format_1_opens_whole_and_keeps_its_fingerprint(released):
    dataset = Dataset(released / "in-range")
    assert dataset.fingerprint == "a41f4f7199140c09"
    assert (dataset.embodiment, dataset.renderer, dataset.label_version) == (PANDA, None, 1)
    np.testing.assert_array_equal(dataset.actions, np.load(dataset.root / "actions.npy"))
    lossless = Dataset(released / "out-of-range").images([0, 1, 2])
    assert abs(dataset.images([0, 1, 2]).astype(int) - lossless).mean() < 4
    stored = (released / "out-of-range/episodes" / f"{dataset.episodes[0].key}.frames").read_bytes()
    assert lossless.tobytes() == stored


def test_format_1_gives_executed_actions_under_a_new_fingerprint(released):
    root = released / "out-of-range"
    dataset, recorded = Dataset(root), np.load(root / "actions.npy")
    assert recorded.max() == 187.5 and 0.3 in recorded[:, 6]
    np.testing.assert_array_equal(dataset.actions[:, :6], recorded[:, :6].clip(-1, 1))
    np.testing.assert_array_equal(dataset.actions[:, 6], np.sign(recorded[:, 6]))
    assert abs(dataset.chunks(range(len(dataset)), 8)).max() == 1
    assert dataset.fingerprint != json.loads((root / "dataset.json").read_text())["fingerprint"]
    unlabelled = np.isnan(dataset.frames["targets"]).all(axis=(1, 2))
    np.testing.assert_array_equal(unlabelled, dataset.frames["episode"] == 2)


BROKEN = damage.truncate, damage.empty, damage.zero, damage.remove
EDITS = [
    lambda record: record["episodes"].pop(),
    lambda record: record["episodes"][0].update(instruction="do something else"),
    lambda record: record["episodes"][0].pop("task"),
    lambda record: record["settings"].update(frame_stride=5),
    lambda record: record["settings"].update(colour="red"),
    lambda record: record.pop("simulator"),
    lambda record: record.pop("format_version"),
    lambda record: record.update(note="mine"),
    lambda record: record.update(episodes=None),
]
IN_ANY_FORMAT = [
    *(("episodes/*.frames", harm) for harm in BROKEN),
    *(("frames.npy", harm) for harm in (*BROKEN, damage.flip_a_bit, damage.reverse_rows)),
    *(("actions.npy", harm) for harm in (*BROKEN, damage.flip_a_bit, damage.reverse_rows)),
    *(("dataset.json", harm) for harm in (*BROKEN, *map(damage.edit_json, EDITS))),
    ("dataset.json", lambda path: path.write_text("[]")),
]


@pytest.mark.parametrize(
    ("pattern", "harm"),
    [
        *IN_ANY_FORMAT,
        ("episodes/*.frames", damage.flip_a_bit),
        ("episodes/*.frames", damage.swap),
        ("checksums.npy", damage.remove),
        ("dataset.json", damage.edit_json(lambda record: record["episodes"].reverse())),
        ("dataset.json", damage.edit_json(lambda record: record.pop("checksum"))),
    ],
)
def test_damage_is_noticed_and_named(tmp_path, pattern, harm):
    path = min(write_dataset(tmp_path, size=8, episodes=2, steps=3).root.glob(pattern))
    harm(path)
    with pytest.raises(AffordwireError, match=f"{path.name}.*affordwire prepare"):
        read_all(tmp_path)


@pytest.mark.parametrize(("pattern", "harm"), IN_ANY_FORMAT)
@pytest.mark.parametrize("name", ["in-range", "out-of-range"])
def test_damage_to_format_1_is_noticed(released, name, pattern, harm):
    harm(min((released / name).glob(pattern)))
    with pytest.raises(AffordwireError, match="affordwire prepare"):
        read_all(released / name)


@pytest.mark.parametrize("name", ["episodes/a.npz", "frames.npy", "dataset.json"])
def test_a_changed_byte_is_refused_or_changes_nothing(tmp_path, name):
    def read():
        if name.endswith(".npz"):
            table = read_table(tmp_path, SETTINGS, "a")
            return table.frames.tobytes(), table.actions.tobytes(), table.origin
        dataset = Dataset(tmp_path)
        return dataset.frames.tobytes(), dataset.episodes, dataset.settings, dataset.embodiment

    finish(tmp_path, SETTINGS, [write(tmp_path, "a")[0]], {}, ROVER)
    whole, content, refused = read(), (tmp_path / name).read_bytes(), 0
    random = np.random.default_rng(0)
    for _ in range(200):
        changed = bytearray(content)
        changed[random.integers(len(content))] ^= 1 << random.integers(8)
        (tmp_path / name).write_bytes(changed)
        try:
            assert read() == whole
        except AffordwireError:
            refused += 1
    assert refused > 100


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "dataset.json").write_text('{"format_version": 3}')
    with pytest.raises(AffordwireError, match=r"format 3.*Upgrade"):
        Dataset(tmp_path)


def test_reading_needs_neither_the_simulator_nor_torch(released):
    code = (
        "import sys; from affordwire.data.dataset import Dataset; Dataset(sys.argv[1]).images([0]);"
        "assert not {'torch', 'mujoco', 'h5py', 'pyarrow'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code, released / "in-range"], check=True)
