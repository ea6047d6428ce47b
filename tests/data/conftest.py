import shutil

import h5py
import pytest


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
