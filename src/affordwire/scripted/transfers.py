"""Choosing a grasp and a placement together, so that the hand fits at both."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np

from affordwire.scripted.arm import Arm
from affordwire.scripted.choice import first_clear
from affordwire.scripted.grasping import Grasp, find_grasps
from affordwire.scripted.joints import Joint
from affordwire.scripted.placements import Destination, Placement
from affordwire.scripted.poses import (
    UP,
    Point,
    Pose,
    angle_from_vertical,
    level,
    rotation_vector,
    tilt,
    unit,
)
from affordwire.scripted.preview import Preview
from affordwire.scripted.routes import OPEN_WIDTH, grasp_clearance
from affordwire.scripted.shapes import link_corners
from affordwire.sim.environment import Environment
from affordwire.sim.robot import ROBOT_BODY

TILTS = np.radians([0, 30, 45, 60, 80])
DROPS = 0.002, 0.008, 0.02, 0.035, 0.05, 0.07, 0.09, 0.11, 0.13, 0.155, 0.18
"""Metres above its rest at which an object is let go, if the hand cannot follow it down."""
ROOM = 0.003
MOST_GRASPS, MOST_TRANSFERS = 16, 1500
DEEP, OVERHEAD = 0.03, 0.12
"""Metres of height from which a dish is a bowl, and from which a drawer is in the wrist's way."""
STRETCHED = 0.765
"""Metres from the base at which the elbow can straighten, and then not bend back."""
TIPPED, ALIGNED, OFF_CENTRE = 0.7, 0.95, 0.02
"""Radians, a cosine and metres."""
STEEPEST = np.radians(95)


@dataclass(frozen=True)
class Transfer:
    grasp: Grasp
    placement: Placement
    """With the pose at which the object is let go."""


def plan_transfer(arm: Arm, name: str, place: str) -> Transfer:
    """The plainest way to take an object to its place. If it is held, the grasp stays.

    Raises:
        NoWayError: If the object fits nowhere, or the hand cannot take it there.
    """
    environment, preview = arm.environment, Preview(arm.environment)
    body = environment.body(name)
    start = Pose.of(environment.data.body(body))
    to_robot = environment.data.body(ROBOT_BODY).xpos - start.position

    # Fingers that open inside a loose bowl would lift it.
    is_loose = place in dict(environment.problem.objects)
    is_bowl = is_loose and np.ptp(link_corners(environment, environment.body(place))[:, 2]) > DEEP

    is_wide = np.ptp(link_corners(environment, body), axis=0)[:2].min() > OPEN_WIDTH

    def is_far(grasp: Grasp) -> bool:
        way = grasp.pose.position - start.position - to_robot
        return bool(np.linalg.norm(level(way)) > STRETCHED)

    @cache
    def grasps_from(*lean: float) -> list[Grasp]:
        grasps = find_grasps(environment, body, tilt(np.array(lean), math.hypot(*lean)))
        return sorted(grasps, key=is_far)

    def grasps_for(placement: Placement) -> Iterator[Grasp]:
        if arm.held == body:
            yield Grasp(arm.pose, arm.width)
            return
        axis = _natural_axis(environment, place, start, placement)
        axis = axis * np.sign(axis @ to_robot)
        leans = _leans(start, placement, to_robot)
        is_high = environment.position(place)[2] - start.position[2] > OVERHEAD
        if is_high and is_wide and environment.has_drawer(place):  # It may overhang the rim.
            leans.insert(0, TILTS[2] * Joint(environment, place).outwards)
        for lean in leans:
            grasps = _natural_first(grasps_from(*lean.round(3)), start, axis)[:MOST_GRASPS]
            yield from (one for one in grasps if grasp_clearance(preview, one, body) > -0.002)

    def clearance(transfer: Transfer) -> float:
        hand = transfer.placement.pose @ start.inverse() @ transfer.grasp.pose
        if angle_from_vertical(-hand.rotation[:, 2]) > STEEPEST:
            return -np.inf
        preview.open_fingers(OPEN_WIDTH if is_bowl else transfer.grasp.width + 0.01)
        room = preview.hand_clearance(hand, touched=body)
        for metres in 0.03, 0.06, 0.12:
            if room >= ROOM:
                outside = hand.shifted(metres * transfer.placement.entry)
                room = min(room, preview.hand_clearance(outside, touched=body))
        return room

    options = (
        transfer
        for placements in Destination(environment, name, place).placements()
        for transfer in _transfers(placements, grasps_for)
    )
    return first_clear(islice(options, MOST_TRANSFERS), clearance, ROOM)


def _transfers(
    placements: Sequence[Placement], grasps_for: Callable[[Placement], Iterator[Grasp]]
) -> Iterator[Transfer]:
    for grasp in grasps_for(placements[0]):
        for placement in placements:
            for drop in (drop for drop in DROPS if drop <= placement.highest_drop):
                yield Transfer(grasp, replace(placement, pose=placement.pose.shifted(drop * UP)))


def _natural_axis(environment: Environment, place: str, start: Pose, placement: Placement) -> Point:
    """The line along which the fingers had best close, or zero if any will do.

    That is along a drawer's front, which then keeps clear of the palm, or the axis about which the
    object will be tipped. Like scenes so get one grasp, where a policy would average several.
    """
    tipping = level(rotation_vector(placement.pose.rotation @ start.rotation.T))
    if np.linalg.norm(tipping) > TIPPED:
        return unit(tipping)
    if environment.has_drawer(place):
        return np.cross(UP, Joint(environment, place).axis)
    return np.zeros(3)


def _natural_first(grasps: list[Grasp], start: Pose, axis: Point) -> list[Grasp]:
    """Those that close along `axis` first, and of those the ones on the object's far side."""

    def rank(grasp: Grasp) -> tuple[bool, bool]:
        is_near = (grasp.pose.position - start.position) @ axis > OFF_CENTRE
        return bool(grasp.pose.rotation[:, 0] @ axis < ALIGNED), bool(is_near)

    return sorted(grasps, key=rank)


def _leans(start: Pose, placement: Placement, to_robot: Point) -> list[Point]:
    """The side that the hand leans to at the grasp, times the angle. The least leaning first.

    It leans to the side of the object that will face the way in, and else towards the robot.
    """
    turn = placement.pose.rotation @ start.rotation.T
    side = level(turn.T @ placement.entry)
    side = unit(side if np.linalg.norm(side) > 0.3 else level(to_robot))

    def worst_lean(angle: float) -> float:
        return max(angle, angle_from_vertical(turn @ tilt(side, angle) @ UP))

    return [angle * side for angle in sorted(TILTS, key=worst_lean)]
