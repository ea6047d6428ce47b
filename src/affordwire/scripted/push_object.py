"""The skill of sliding a flat dish over the table, with the fingertips inside its rim."""

import numpy as np

from affordwire.conventions import GRIPPER_CLOSED
from affordwire.scripted.arm import MAX_STEPS, Actions, Arm
from affordwire.scripted.choice import first_clear
from affordwire.scripted.grasping import TIPS_BELOW
from affordwire.scripted.height_map import height_map
from affordwire.scripted.poses import HAND_DOWN, UP, Point, Pose, level, rotation, unit
from affordwire.scripted.preview import Preview
from affordwire.scripted.routes import OPEN_WIDTH
from affordwire.scripted.shapes import link_corners
from affordwire.sim.environment import Environment
from affordwire.sim.robot import ROBOT_BODY
from affordwire.suites.variations.floor_plan import CUBE

FLAT = 0.03
"""Metres of height up to which a dish is too low to grasp well."""
LEAD = 0.035
"""Metres by which the hand's goal is ahead of it, on the line through the dish's centre."""
DETOURS = 0, 0.04, -0.04, 0.08, -0.08, 0.12, -0.12, 0.17, -0.17
"""Metres to the side of the straight line at which the way may bend."""
FARTHEST = 0.78
"""Metres from the robot's base at which the hand can still press down."""
PRESS = 0.005
"""Metres by which the hand's goal is below the dish."""
YAWS = np.radians([0, 45, -45, 90])


def is_for_pushing(environment: Environment, name: str, place: str) -> bool:
    """Whether an object is low and wider than the hand, and its place is on the same table."""
    corners = link_corners(environment, environment.body(name))
    *widths, height = np.ptp(corners, axis=0)
    on_table = environment.problem.owner(place) not in environment.stock.obj_body_id
    same_level = abs(corners[:, 2].min() - environment.stock.workspace_offset[2]) < 0.01
    return bool(height < FLAT and min(widths) > OPEN_WIDTH and on_table and same_level)


def push_object(arm: Arm, name: str, place: str) -> Actions:
    """Press on the middle of the object `name`, and slide it round other things to `place`."""
    environment, preview = arm.environment, Preview(arm.environment)
    body = environment.body(name)
    start = environment.position(name)
    (top,), _ = height_map(environment, start[None, :2], start[2] + FLAT)
    way = _way(environment, body, _end(environment, body, place))
    height = top + TIPS_BELOW - 0.006
    preview.open_fingers(0)

    def clearance(hand: Pose) -> float:
        points = np.vstack([np.linspace(start, way[0], 4), np.linspace(way[0], way[1], 4)])
        poses = (Pose(point, hand.rotation).at_height(height + 0.02) for point in points)
        return min(preview.hand_clearance(pose, touched=body) for pose in poses)

    hands = (Pose(start, rotation(yaw * UP) @ HAND_DOWN).at_height(height) for yaw in YAWS)
    arm.grip = GRIPPER_CLOSED
    yield from arm.reach(first_clear(hands, clearance, 0.01))
    for waypoint, tolerance in zip(way, (0.025, 0.015), strict=True):
        for _ in range(MAX_STEPS):
            position = environment.position(name)
            if np.linalg.norm(level(position - arm.position)) > 0.08:
                return
            if np.linalg.norm(level(waypoint - position)) < tolerance:
                break
            heading = unit(level(waypoint - position))
            goal = level(position) + ((arm.position - position) @ heading + LEAD) * heading
            # The hand rises as it draws back towards the robot, and would slip over the rim.
            yield arm.towards(goal + (height - PRESS - 2 * max(0, arm.position[2] - height)) * UP)
    yield from arm.move(arm.position + 0.08 * UP, tolerance=0.04)


def _end(environment: Environment, body: int, place: str) -> Point:
    """Of the place's middle and a spot towards each corner, the nearest with room to spare."""
    preview, start = Preview(environment), Pose.of(environment.data.body(body))
    middle, half_sides = environment.position(place), environment.model.site(place).size
    spots = (middle + share * level(half_sides * corner) for share in (0, 0.55) for corner in CUBE)

    def clearance(spot: Point) -> float:
        pose = Pose(spot, start.rotation).at_height(start.position[2] + 0.015)
        return preview.object_clearance(body, pose)

    return first_clear(
        sorted(spots, key=lambda spot: np.linalg.norm(spot - start.position)), clearance, 0.012
    )


def _way(environment: Environment, body: int, end: Point) -> list[Point]:
    """A bend and the end of the way on which the object meets least."""
    preview, start = Preview(environment), Pose.of(environment.data.body(body))
    line = level(end - start.position)
    end = start.position + line

    def clearance(bend: Point) -> float:
        points = np.vstack([np.linspace(start.position, bend, 8), np.linspace(bend, end, 8)])
        poses = (Pose(point + 0.008 * UP, start.rotation) for point in points)
        return sum(min(0, preview.object_clearance(body, pose)) for pose in poses)

    aside = np.cross(UP, unit(line))
    bends = (start.position + share * line + m * aside for m in DETOURS for share in (0.8, 0.5))
    base = environment.data.body(ROBOT_BODY).xpos
    bends = (bend for bend in bends if np.linalg.norm(level(bend - base)) < FARTHEST)
    return [first_clear(bends, clearance, 0), end]
