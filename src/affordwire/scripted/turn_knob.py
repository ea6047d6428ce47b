"""The skill of turning a stove on."""

import numpy as np

from affordwire.scripted.arm import YAWS, Actions, Arm

ANGLES = np.arange(0.07, 1, 0.07)
"""The knob's angle at each control step, in radians."""
LEAD = 0.1
"""Radians by which the hand's goal is ahead of the knob."""


def turn_knob(arm: Arm, stove: str) -> Actions:
    """Grasp the knob of `stove`, at a yaw that leaves the wrist room, and turn it."""
    model, data = arm.environment.model, arm.environment.data
    knob = arm.environment.moving_part(stove)
    yield from arm.grasp(knob, YAWS[abs(YAWS) < 0.8])
    centre, start = arm.position, arm.yaw
    direction = data.xaxis[model.body_jntadr[knob], 2]
    for angle in ANGLES:
        arm.yaw = start + direction * (angle + LEAD)
        yield arm.towards(centre)
    yield from arm.release()
