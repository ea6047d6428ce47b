"""Finding a demo by its actions needs no LeRobot, so it is tested on all the human demos here."""

import h5py
import numpy as np
import pytest

from affordwire.data.demos import list_demos
from affordwire.data.lerobot.matching import DemoIndex


@pytest.mark.slow
def test_each_human_demo_is_found_by_its_actions_alone(human_demos):
    files = list_demos([human_demos / "libero_goal", human_demos / "libero_object"])
    index, expected, found = DemoIndex(files), [], []
    for file in files:
        with h5py.File(file.path) as stored:
            for name, demo in stored["data"].items():
                match = index.find(demo["actions"][:].astype(np.float32))
                expected.append((file.path, name, len(demo["actions"])))
                found.append((match.file.path, match.demo, len(match.frames)))
    assert found == expected and len(found) >= 940
