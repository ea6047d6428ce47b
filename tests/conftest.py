import os
from pathlib import Path

import pytest
from hypothesis import settings

from affordwire.scripted.record import record_demos
from affordwire.sim.graphics import load_triton_first
from affordwire.suites.tasks import find_tasks

# pytest runs a process on each core, so each keeps to one thread.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("LP_NUM_THREADS", "0")

load_triton_first()  # Some tests open GL contexts of their own.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def human_demos():
    """A folder with libero_goal/, libero_object/ and raw/. Tests that need it skip without it."""
    default = Path(__file__).parents[2] / "shared" / "demos"
    folder = Path(os.environ.get("AFFORDWIRE_TEST_DEMOS", default))
    if not folder.is_dir():
        pytest.skip("no human demos: set AFFORDWIRE_TEST_DEMOS")
    return folder


@pytest.fixture(scope="session")
def moka_file(tmp_path_factory):
    """Scripted demos of the task in the paper's Fig. 2: turn on the stove, put the pot on it."""
    return record_demos(find_tasks(["libero_10"], [2]), 2, tmp_path_factory.mktemp("moka"))[0]


@pytest.fixture(scope="session")
def butter_file(tmp_path_factory):
    """A task without movable fixtures."""
    return record_demos(find_tasks(["libero_object"], [6]), 1, tmp_path_factory.mktemp("butter"))[0]
