"""The skill of turning a stove on or off."""

import numpy as np

from affordwire.scripted.arm import Actions, Arm
from affordwire.scripted.choice import first_clear
from affordwire.scripted.grasping import YAWS, find_grasps
from affordwire.scripted.joints import Joint
from affordwire.scripted.poses import rotation
from affordwire.scripted.preview import Preview
from affordwire.scripted.routes import grasp_clearance

ON, OFF = 1.0, -0.35
"""The knob's angle to turn to, in radians. It lags behind the hand, and stops at about zero."""
STEP = 0.07
"""Radians for each control step."""
LEAD = 0.1
"""Radians by which the hand's goal is ahead of the knob."""


def turn_on(arm: Arm, stove: str) -> Actions:
    return _turn_knob(arm, stove, ON)


def turn_off(arm: Arm, stove: str) -> Actions:
    return _turn_knob(arm, stove, OFF)


def _turn_knob(arm: Arm, stove: str, angle: float) -> Actions:
    """Grasp the knob at a yaw that leaves the wrist room, and turn it to `angle`."""
    knob, preview = Joint(arm.environment, stove), Preview(arm.environment)
    yaws = YAWS[abs(YAWS) < 0.8] + knob.axis[2] * round(knob.value, 1)
    grasps = find_grasps(arm.environment, knob.body, yaws=yaws)
    grasp = first_clear(grasps, lambda one: grasp_clearance(preview, one, knob.body), 0)
    yield from arm.grasp(knob.body, grasp)
    centre, change = arm.position, angle - knob.value
    for turned in np.arange(STEP, abs(change), STEP):
        arm.rotation = rotation(np.sign(change) * (turned + LEAD) * knob.axis) @ grasp.pose.rotation
        yield arm.towards(centre)
    yield from arm.release()
