"""The skill of closing a drawer or a door."""

from itertools import product

import numpy as np

from affordwire.conventions import GRIPPER_CLOSED
from affordwire.scripted.arm import Actions, Arm
from affordwire.scripted.choice import first_clear
from affordwire.scripted.height_map import height_map
from affordwire.scripted.joints import Joint
from affordwire.scripted.poses import HAND_DOWN, UP, Point, Pose, level, rotation, tilt
from affordwire.scripted.preview import Preview
from affordwire.scripted.routes import HOVER
from affordwire.scripted.shapes import link_corners
from affordwire.sim.environment import Environment

TILTS = np.radians([0, 30, 45, 60, 75])
YAWS = np.radians([0, 90, -90])
BELOW_TOP, FINGER, RUN_UP = 0.012, 0.012, 0.025
"""Metres: from the panel's top edge to the grip site, from there to the panel, and before it."""
ROOM, GRAZE_COST = 0.002, 0.02
SHUT = 0.003
"""How near to the end of its range a joint is pushed."""


def push_shut(arm: Arm, name: str) -> Actions:
    """Push the front of the region or fixture `name` with closed fingers, near its top edge."""
    joint, preview = Joint(arm.environment, name), Preview(arm.environment)
    spot = _spot_to_push(arm.environment, joint)
    outwards = -joint.heading(spot, joint.shut)
    preview.open_fingers(0)

    def hand_at(angle: float, yaw: float) -> Pose:
        turn = tilt(outwards, angle) @ rotation(yaw * UP) @ HAND_DOWN
        return Pose(spot + FINGER * outwards, turn)

    def clearance(way: tuple[float, float]) -> float:
        hand, (angle, yaw) = hand_at(*way), way
        before = hand.shifted(RUN_UP * outwards)
        on_the_way = min(preview.hand_clearance(before.backed_off(m)) for m in (HOVER, 0))
        room = min(on_the_way, joint.clearance(preview, hand, joint.shut, turning=False))
        # If every way grazes something, like scenes should still get the same one.
        return room - (room < ROOM) * GRAZE_COST * (abs(angle - TILTS[2]) > 0 or yaw < 0)

    hand = hand_at(*first_clear(product(TILTS, YAWS), clearance, ROOM))
    arm.grip = GRIPPER_CLOSED
    yield from arm.reach(hand.shifted(RUN_UP * outwards))
    yield from joint.drive(arm, hand, joint.shut + SHUT * np.sign(joint.open), turning=False)
    away = joint.heading(arm.position, joint.open)
    yield from arm.move(arm.position + 0.05 * (away + UP), tolerance=0.04)


def _spot_to_push(environment: Environment, joint: Joint) -> Point:
    """A point on the outside of the panel: in a drawer's middle, or towards a door's free edge."""
    corners = link_corners(environment, joint.body)
    inside = (corners.min(axis=0) + corners.max(axis=0)) / 2
    if not joint.slides:
        inside += 0.3 * level(inside - joint.anchor)
    inside[2] = corners[:, 2].max() - BELOW_TOP
    view = tilt(-joint.heading(inside, joint.shut), np.pi / 2)
    place = (inside @ view)[:2]
    (depth,), _ = height_map(environment, place[None], (corners @ view)[:, 2].max(), view)
    return view @ [*place, depth]
