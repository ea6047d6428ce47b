"""Checking that a demo's actions are LIBERO's, so that a policy which copies them repeats the demo.

Labels come from the states alone. Only a training set needs these checks.
"""

from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np
from jaxtyping import Float
from numpy.linalg import norm

from affordwire.conventions import CONTROL_HZ, GRIPPER_OPEN
from affordwire.data.attributes import json_field
from affordwire.data.demos import Demo
from affordwire.errors import AffordwireError
from affordwire.sim.robot import FINGERS, GRIP_SITE, ROBOT_BODY

Translations = Float[np.ndarray, "step 3"]

CONTROLLER: dict[str, Any] = {
    "control_freq": CONTROL_HZ,
    "type": "OSC_POSE",
    "control_delta": True,
    "input_max": 1,
    "output_max": [0.05, 0.05, 0.05, 0.5, 0.5, 0.5],
}
"""robosuite's settings that give an action its meaning, with LIBERO's values."""
MOVING_METRES, MOVING_STEPS = 0.001, 10
"""The hand is judged in steps of this length in which it touches nothing, if this many."""
FOLLOWING_COSINE = 0.4
"""The least median cosine between the commanded motion and the hand's."""
AXIS_METRES, OPPOSITE_COSINE = 0.05, -0.7
"""An axis is reversed if the hand goes this far along it, this much against the commands."""
MOST_METRES = 0.06
"""The most that a command of 1 may move the hand in a step. LIBERO's moves it about 0.012."""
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
    motions, commands = free_motion(demo)
    if len(motions) >= MOVING_STEPS and not follows(motions, commands):
        raise AffordwireError(
            f"the hand in {name} does not move as its actions say. Store changes of pose in the "
            "world's axes, from -1 to 1 as LIBERO's controller takes them, and not metres or "
            "absolute poses."
        )
    if opens_unasked(demo):
        raise AffordwireError(
            f"the fingers in {name} open while its actions do not open them. Store the gripper's "
            "command as -1 for open and 1 for closed."
        )


def free_motion(demo: Demo) -> tuple[Translations, Translations]:
    """The hand's translations and their commands, where it moves and no contact deflects it."""
    model, data = demo.scene.model, demo.scene.data
    of_robot = model.body_rootid[model.geom_bodyid] == model.body(ROBOT_BODY).id
    hand, path, touching = data.site(GRIP_SITE).xpos, [], []
    for state in demo.states:
        demo.scene.restore(state)
        mujoco.mj_collision(model, data)
        path.append(hand.copy())
        touching.append((of_robot[data.contact.geom].sum(axis=1) == 1).any())
    motions, commands = np.diff(path, axis=0), demo.actions[:-1, :3]
    free = ~np.logical_or(touching[:-1], touching[1:])
    judged = free & (norm(motions, axis=1) > MOVING_METRES) & commands.any(axis=1)
    return motions[judged], commands[judged]


def follows(motions: Translations, commands: Translations) -> bool:
    """Whether the hand goes the commanded way, along each axis, and no farther than it could."""
    products = motions * commands
    distances, strengths = norm([motions, commands], axis=-1)
    opposed = products.sum(axis=0) < OPPOSITE_COSINE * norm([motions, commands], axis=1).prod(0)
    return bool(
        np.median(products.sum(axis=1) / (distances * strengths)) >= FOLLOWING_COSINE
        and not (opposed & (abs(motions).sum(axis=0) > AXIS_METRES)).any()
        and np.median(distances / strengths) < MOST_METRES
    )


def opens_unasked(demo: Demo) -> bool:
    """Whether the fingers open under other commands than "open", as with commands of 0 and 1."""
    left, right = demo.states[:, 1:][:, FINGERS].T
    commands = demo.actions[:-1, -1][np.diff(left - right) > OPENING_METRES]
    return len(commands) >= OPENING_STEPS and (commands == GRIPPER_OPEN).mean() < ASKED_SHARE
