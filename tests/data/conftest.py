import gzip
import shutil
from pathlib import Path

import h5py
import pytest

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def edited(tmp_path):
    """Copy a demo file, and let a function change its `data` group."""

    def edit(source, change, name=None):
        path = tmp_path / (name or source.name)
        path.parent.mkdir(exist_ok=True)
        shutil.copy(source, path)
        with h5py.File(path, "r+") as file:
            change(file["data"])
        return path

    return edit


@pytest.fixture
def released(tmp_path):
    """A copy of three short demos, and of what the first release made of them.

    `demo_1` has actions out of range, and the gripper touches nothing in `demo_2`. The dataset
    `out-of-range` is lossless and holds all three. `in-range` holds `demo_0` as JPEG.
    """
    folder = tmp_path / "released"
    shutil.copytree(STORED / "dataset", folder)
    shutil.copy(STORED / "labels" / "labels.parquet", folder)
    (packed,) = (STORED / "demos").glob("*.gz")
    (folder / "demos").mkdir()
    (folder / "demos" / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    return folder
