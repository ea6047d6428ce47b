"""Demo files as people have them: each gives the clean file's labels, or one clear message."""

import json
import re
import shutil

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest

from affordwire.cli import main
from affordwire.data.labels import label
from affordwire.suites.tasks import find_tasks


def labels(path, out):
    label([path], out, workers=1)
    return pq.read_table(out).drop_columns(["source", "demo"])


def rewrite_scene(pattern, replacement):
    def change(data):
        for demo in data.values():
            demo.attrs["model_file"], count = re.subn(
                pattern, replacement, demo.attrs["model_file"]
            )
            assert count

    return change


def replace_array(name, change):
    def edit(data):
        array = change(data[name][:])
        del data[name]
        data[name] = array

    return edit


def strip_everything(data):
    data.attrs.clear()
    for demo in data.values():
        demo.attrs.clear()


def windows_paths(data):
    def moved(match):
        return 'file="C:\\Users\\Zoë\\LIBERO\\assets\\' + match[1].replace("/", "\\") + '"'

    rewrite_scene(r'file="[^"]*/assets/([^"]*)"', moved)(data)
    data.attrs["bddl_file_name"] = "C:\\" + data.attrs["bddl_file_name"].replace("/", "\\")


def byte_strings(data):
    for group in data, *data.values():
        for name, value in group.attrs.items():
            if isinstance(value, str):
                group.attrs[name] = np.bytes_(value.encode())


def with_images(data):
    data["demo_0/obs/agentview_rgb"] = np.zeros((len(data["demo_0/states"]), 8, 8, 3), np.uint8)


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (windows_paths, None),
        (
            rewrite_scene(
                r'file="[^"]*/assets/', 'file="/Users/a/workspace/chiliocosm/assets/x/../'
            ),
            None,
        ),
        (byte_strings, None),
        (with_images, None),
        (lambda data: data.attrs.clear(), None),
        (strip_everything, None),
        (lambda data: data.move("demo_0", "demo_17"), "mes démos/copy (2).H5"),
        (lambda data: data.attrs.pop("bddl_file_name"), "renamed.hdf5"),
    ],
)
def test_files_that_work(butter_file, edited, tmp_path, change, name):
    clean = labels(butter_file, tmp_path / "clean.parquet")
    path = edited(butter_file, change, name)
    path.with_name(f"._{path.name}").write_text("what macOS leaves on a memory stick")
    assert labels(path.parent, tmp_path / "edited.parquet").equals(clean)


def test_a_custom_task_is_read_from_the_bddl_beside_it(butter_file, edited, tmp_path):
    path = edited(
        butter_file, lambda data: data.attrs.modify("bddl_file_name", "/home/x/mine.bddl")
    )
    shutil.copy(find_tasks(["libero_object"], [6])[0].bddl, tmp_path / "mine.bddl")
    assert set(labels(path, tmp_path / "l.parquet")["task"].to_pylist()) == {"mine"}


def refusal(path, tmp_path):
    with pytest.raises(SystemExit) as stop:
        main(["label", str(path), "--out", str(tmp_path / "l.parquet")])
    assert str(path) in stop.value.code
    assert "\n" not in stop.value.code
    assert not (tmp_path / "l.parquet").exists()
    return stop.value.code


def not_libero(data):
    data.attrs.clear()
    data.attrs["env_args"] = json.dumps({"env_name": "Lift"})


def endless(data):
    del data["demo_0/states"]
    data.create_dataset("demo_0/states", (10**9, 50), float, chunks=True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (not_libero, "robosuite demos of Lift"),
        (strip_everything, "fixtures whose places differ"),
        (rewrite_scene("link3.stl", "lost.stl"), "lost.stl.*AFFORDWIRE_ASSETS"),
        (rewrite_scene("</mujoco>", ""), "scene is damaged"),
        (replace_array("demo_1/states", lambda s: s[:, :-1]), "demo_1 have .* numbers"),
        (replace_array("demo_1/states", lambda s: np.where(s > 1.9, np.nan, s)), "demo_1 hold NaN"),
        (replace_array("demo_0/actions", lambda a: a[:-1]), "one action of 7"),
        (replace_array("demo_1/states", lambda s: s * (s[:, :1] < 2)), "demo_1 are all zero"),
        (lambda data: data.pop("demo_0/states"), "no `states`"),
        (lambda data: data.clear(), "no demos"),
        (endless, "limit of 10000"),
    ],
)
def test_damaged_demos(moka_file, edited, tmp_path, change, cause):
    assert re.search(cause, refusal(edited(moka_file, change), tmp_path))


def test_a_file_that_tells_nothing_of_its_task(butter_file, edited, tmp_path):
    path = edited(butter_file, lambda data: data.attrs.clear(), "demo.hdf5")
    assert "Rename it" in refusal(path, tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.hdf5", b"version https://git-lfs.github.com/spec/v1\noid sha256:0", "git lfs pull"),
        ("a.hdf5", b"<html>", "not an HDF5 file"),
        ("a.hdf5", b"", "empty"),
        ("meta/info.json", b"{}", "LeRobot"),
        ("1.0.0/libero-train.tfrecord-00000-of-00016", b"x", "RLDS"),
        ("notes.txt", b"x", "no .hdf5 files"),
    ],
)
def test_things_that_are_not_demos(tmp_path, name, content, cause):
    path = tmp_path / "given" / name
    path.parent.mkdir(parents=True)
    path.write_bytes(content)
    assert cause in refusal(tmp_path / "given", tmp_path)


def test_a_truncated_file_and_a_foreign_one(butter_file, tmp_path):
    path = tmp_path / "a.hdf5"
    path.write_bytes(butter_file.read_bytes()[:50_000])
    assert "truncated" in refusal(path, tmp_path)
    h5py.File(path, "w").close()
    assert "no `data` group" in refusal(path, tmp_path)
