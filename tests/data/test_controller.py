"""`prepare` takes only actions that LIBERO's controller turns into the recorded motion."""

import json

import numpy as np
import pytest

from affordwire.conventions import Rendering
from affordwire.data.controller import require_followed
from affordwire.data.dataset import DatasetSettings
from affordwire.data.demos import list_demos, read_demo
from affordwire.data.labels import label
from affordwire.data.prepare import prepare
from affordwire.errors import AffordwireError
from affordwire.scripted.record import record_demos
from affordwire.sim.installation import package_folder
from affordwire.suites.tasks import find_tasks

SETTINGS = DatasetSettings(Rendering(16), jpeg_quality=None, frame_stride=40)
OSC_POSE = package_folder("robosuite") / "controllers/config/osc_pose.json"


def actions_of(change):
    def edit(data):
        demo = data["demo_0"]
        motion, rotation, grip = np.split(demo["actions"][:], [3, 6], axis=1)
        motion, grip = change(motion, grip, demo["obs/ee_pos"][:])
        demo["actions"][:] = np.hstack([motion, rotation, grip])

    return edit


def declared(attribute, rate=20, **changes):
    """The controller as `collect_demonstration.py` (env_info) or `create_dataset.py` notes it."""
    settings = {"controller_configs": json.loads(OSC_POSE.read_text()) | changes}
    if attribute == "env_args":
        settings = {"env_kwargs": settings | {"control_freq": rate}}
    return lambda data: data.attrs.update({attribute: json.dumps(settings)})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (actions_of(lambda motion, grip, hand: (motion, (grip + 1) / 2)), "-1 for open"),
        (actions_of(lambda motion, grip, hand: (motion, (1 - grip) / 2)), "-1 for open"),
        (actions_of(lambda motion, grip, hand: (motion, -grip)), "-1 for open"),
        (actions_of(lambda motion, grip, hand: (hand + 0.05 * motion, grip)), "absolute poses"),
        (actions_of(lambda motion, grip, hand: (motion * [1, -1, -1], grip)), "world's axes"),
        (actions_of(lambda motion, grip, hand: (motion * [1, -1, 1], grip)), "world's axes"),
        (actions_of(lambda motion, grip, hand: (motion * 0.05, grip)), "not metres"),
        (declared("env_info", type="IK_POSE"), "`type` at IK_POSE"),
        (declared("env_info", output_max=[0.02] * 3 + [0.5] * 3), "`output_max`"),
        (declared("env_args", control_delta=False), "`control_delta`"),
        (declared("env_args", rate=10), "`control_freq` at 10"),
    ],
)
def test_other_actions_are_labelled_but_not_trained_on(
    butter_file, edited, tmp_path, painted, change, cause
):
    path = edited(butter_file, change)
    with pytest.raises(AffordwireError, match=cause):
        prepare([path], tmp_path / "out", SETTINGS, 1)
    assert not painted
    assert not label([path], tmp_path / "l.parquet", 1).without_contact


@pytest.mark.parametrize(
    "change",
    [
        declared("env_info"),
        declared("env_args"),
        actions_of(lambda motion, grip, hand: (motion * 150, grip * 0.3)),
        actions_of(lambda motion, grip, hand: (motion, grip * (np.arange(len(grip)) % 2)[:, None])),
    ],
)
def test_liberos_actions_are_taken(butter_file, edited, tmp_path, painted, change):
    assert len(prepare([edited(butter_file, change)], tmp_path / "out", SETTINGS, 1).episodes) == 1


@pytest.mark.slow
def test_a_hand_that_a_knob_deflects_still_follows_its_actions(tmp_path):
    """In the last of these, the quick start's demos, the knob drags the hand for most steps."""
    (file,) = list_demos(record_demos(find_tasks(["libero_goal"], [7]), 13, tmp_path, workers=1))
    for name in file.names:
        require_followed(read_demo(file, name), name)
    assert len(file.names) == 13
