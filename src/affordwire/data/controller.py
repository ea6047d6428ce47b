"""Checking that a demo's actions are LIBERO's, so that a policy which copies them repeats the demo.

Labels come from the states alone. Only a training set needs these checks.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

from affordwire.conventions import CONTROL_HZ, GRIPPER_OPEN
from affordwire.data.attributes import json_field
from affordwire.data.demos import Demo
from affordwire.errors import AffordwireError
from affordwire.sim.robot import FINGERS, GRIP_SITE

CONTROLLER: dict[str, Any] = {
    "control_freq": CONTROL_HZ,
    "type": "OSC_POSE",
    "control_delta": True,
    "input_max": 1,
    "output_max": [0.05, 0.05, 0.05, 0.5, 0.5, 0.5],
}
"""robosuite's settings that give an action its meaning, with LIBERO's values."""
MOVING_METRES, MOVING_STEPS = 0.001, 10
"""The hand's direction is judged in steps of this length, if there are this many."""
FOLLOWING_COSINE = 0.5
"""The least median cosine between the commanded motion and the hand's."""
OPENING_METRES, OPENING_STEPS = 0.002, 4
"""The gripper's commands are judged in steps that part the fingers this far, if this many."""
ASKED_SHARE = 0.2
"""The least share of those steps that say "open". A contact can force the fingers apart too."""


def require_controller(attributes: Mapping[str, Any]) -> None:
    """Raise if a file's attributes say that it was recorded with another controller or rate."""
    environment = json_field(attributes, "env_args", "env_kwargs", kind=dict)
    declared = {
        "control_freq": environment.get("control_freq"),
        **json_field(attributes, "env_info", "controller_configs", kind=dict),
        **json_field(attributes, "env_args", "env_kwargs", "controller_configs", kind=dict),
    }
    for name, expected in CONTROLLER.items():
        value = declared.get(name)
        if value is not None and set(np.ravel(value)) != set(np.ravel(expected)):
            raise AffordwireError(
                f"it was recorded with the controller's `{name}` at {value}, and LIBERO's is "
                f"{expected}, so its actions would move the robot otherwise. Record it again."
            )


def require_followed(demo: Demo, name: str) -> None:
    """Raise if the robot's motion in the demo's states contradicts its actions."""
    if hand_agreement(demo) < FOLLOWING_COSINE:
        raise AffordwireError(
            f"the hand in {name} does not move as its actions say. Store changes of pose in the "
            "world's axes, as LIBERO's controller takes them, and not absolute poses."
        )
    if opens_unasked(demo):
        raise AffordwireError(
            f"the fingers in {name} open while its actions do not open them. Store the gripper's "
            "command as -1 for open and 1 for closed."
        )


def hand_agreement(demo: Demo) -> float:
    """The median cosine between each commanded translation and the hand's. 1 if it hardly moves."""
    motions, commands = np.diff(_hand_path(demo), axis=0), demo.actions[:-1, :3]
    distances, strengths = np.linalg.norm([motions, commands], axis=-1)
    moving = (distances > MOVING_METRES) & (strengths > 0)
    if moving.sum() < MOVING_STEPS:
        return 1.0
    products = (motions * commands).sum(axis=1)
    return float(np.median(products[moving] / (distances * strengths)[moving]))


def opens_unasked(demo: Demo) -> bool:
    """Whether the fingers open under other commands than "open", as with commands of 0 and 1."""
    left, right = demo.states[:, 1:][:, FINGERS].T
    commands = demo.actions[:-1, -1][np.diff(left - right) > OPENING_METRES]
    return len(commands) >= OPENING_STEPS and (commands == GRIPPER_OPEN).mean() < ASKED_SHARE


def _hand_path(demo: Demo) -> Float[np.ndarray, "frame 3"]:
    hand = demo.scene.data.site(GRIP_SITE).xpos
    path = np.empty((len(demo.states), 3))
    for position, state in zip(path, demo.states, strict=True):
        demo.scene.restore(state)
        position[:] = hand
    return path
