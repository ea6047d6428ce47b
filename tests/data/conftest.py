import shutil

import h5py
import pytest

from affordwire.data.scripted import record_demos
from affordwire.sim.tasks import find_tasks


@pytest.fixture(scope="session")
def moka_file(tmp_path_factory):
    """Scripted demos of the task in the paper's Fig. 2: turn on the stove, put the pot on it."""
    return record_demos(find_tasks(["libero_10"], [2]), 2, tmp_path_factory.mktemp("moka"))[0]


@pytest.fixture(scope="session")
def butter_file(tmp_path_factory):
    """A task without movable fixtures."""
    return record_demos(find_tasks(["libero_object"], [6]), 1, tmp_path_factory.mktemp("butter"))[0]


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
