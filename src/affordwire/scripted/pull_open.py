"""The skill of opening a drawer or a door by its handle."""

from functools import cache

import numpy as np

from affordwire.scripted.arm import Actions, Arm
from affordwire.scripted.choice import NoWayError, first_clear
from affordwire.scripted.grasping import Grasp, find_grasps
from affordwire.scripted.joints import Joint
from affordwire.scripted.poses import tilt
from affordwire.scripted.preview import Preview
from affordwire.scripted.routes import grasp_clearance
from affordwire.sim.oracle import handle_point

TILTS = np.radians([0, 45, 60, 75, 90])
DRAWER_SHARE, DOOR_SHARE = 0.96, 0.72
"""How much of its range each is opened."""
HANDLE_RADIUS, HANDLE_WIDTH = 0.03, 0.035
GOOD_GRASP, POOR_GRASP = 0.02, 0.07
"""The highest costs of the grasps that are tried first, and of those tried at all."""


def pull_open(arm: Arm, name: str) -> Actions:
    """Grasp the handle of the region or fixture `name`, as upright as the hand fits, and pull."""
    environment, preview = arm.environment, Preview(arm.environment)
    joint = Joint(environment, name)
    wide_open = joint.open * (DRAWER_SHARE if joint.slides else DOOR_SHARE)
    handle = handle_point(environment, joint.body)
    outwards = joint.heading(handle, wide_open)

    @cache
    def grasps_at(angle: float) -> list[Grasp]:
        view = tilt(outwards, angle)
        found = find_grasps(environment, joint.body, view, near=handle, radius=HANDLE_RADIUS)
        return [grasp for grasp in found if grasp.width < HANDLE_WIDTH]

    def clearance(grasp: Grasp) -> float:
        at_grasp = grasp_clearance(preview, grasp, joint.body)
        preview.open_fingers(grasp.width)
        return min(at_grasp, joint.clearance(preview, grasp.pose, wide_open, turning=True))

    def best(most_cost: float) -> Grasp:
        grasps = (grasp for angle in TILTS for grasp in grasps_at(angle) if grasp.cost < most_cost)
        return first_clear(grasps, clearance, 0.002)

    try:
        grasp = best(GOOD_GRASP)
    except NoWayError:
        grasp = best(POOR_GRASP)
    yield from arm.grasp(joint.body, grasp)
    yield from joint.drive(arm, grasp.pose, wide_open, turning=True)
    yield from arm.release(-0.08 * arm.rotation[:, 2])
