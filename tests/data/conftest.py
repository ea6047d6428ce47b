import gzip
import shutil
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest

from affordwire.data import maker, plan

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


@pytest.fixture
def short_file(released):
    """Those three demos, of putting the bowl on the plate."""
    return next((released / "demos").iterdir())


@pytest.fixture
def painted(monkeypatch):
    """Stand in for the renderer with frames that follow from the pose. Lists the frames drawn."""
    drawn = []

    class Cameras:
        def __init__(self, model, rendering):
            self.shape = 2, rendering.size, rendering.size, 3

        def render(self, scene):
            drawn.append(zlib.crc32(scene.data.qpos))
            return np.random.default_rng(drawn[-1]).integers(0, 256, self.shape, np.uint8)

        def close(self):
            pass

    monkeypatch.setattr(maker, "Cameras", Cameras)
    monkeypatch.setattr(plan, "describe_renderer", lambda: "paint")
    monkeypatch.setattr(plan, "assets_fingerprint", lambda: "stock")
    return drawn
