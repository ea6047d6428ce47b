"""Ways for the hand that keep clear of the scene: straight if possible, or else over the top."""

from collections.abc import Iterator

import numpy as np

from affordwire.scripted.choice import NoWayError, first_clear
from affordwire.scripted.grasping import Grasp
from affordwire.scripted.poses import UP, Point, Pose
from affordwire.scripted.preview import Preview
from affordwire.scripted.shapes import link_corners
from affordwire.sim.environment import Environment

HOVER = 0.06
"""Metres before its goal from which the hand comes in a straight line."""
OPEN_WIDTH = 0.078
ROOM = 0.012
"""The clearance that is wanted on the way, in metres."""
RISES = np.arange(0, 0.3, 0.04)


def route(environment: Environment, start: Pose, end: Pose) -> list[Pose]:
    """The waypoints that take an empty hand to `end`."""
    preview = Preview(environment)
    try:
        return first_clear(
            _routes(start, end), lambda way: preview.path_clearance([start, *way]), ROOM
        )
    except NoWayError:  # The arm is at a joint's limit. The controller may yet find its way.
        return [end]


def _routes(start: Pose, end: Pose) -> Iterator[list[Pose]]:
    yield [end]
    for exit_ in [], [start.backed_off(HOVER)]:
        leaving = exit_[0] if exit_ else start
        high = max(leaving.position[2], end.position[2])
        for height in high + RISES:
            rise = [leaving.at_height(height)] if height > leaving.position[2] else []
            over = [end.at_height(height)] if height > end.position[2] else []
            yield [*exit_, *rise, *over, end]


def hover_over(environment: Environment, body: int, hand: Pose) -> float:
    """The length of the straight line into a grasp, so that it starts clear of the body."""
    points = (link_corners(environment, body) - hand.position) @ hand.rotation
    near = np.hypot(*points[:, :2].T) < OPEN_WIDTH
    return max(HOVER, 0.035 - points[near, 2].min(initial=0))


def grasp_clearance(preview: Preview, grasp: Grasp, body: int) -> float:
    """The room round the open hand at a grasp of `body` and on the way in, in metres."""
    preview.open_fingers(OPEN_WIDTH)
    poses = grasp.pose.backed_off(HOVER), grasp.pose
    return min(preview.hand_clearance(pose, touched=body) for pose in poses)


def is_lined_up(pose: Pose, goal: Pose, outwards: Point = UP, length: float = np.inf) -> bool:
    """Whether `pose` is turned as `goal` is, and on the line of `length` metres into it."""
    shift, turn = np.split(goal.error(pose), 2)
    nearest = np.clip(shift @ outwards, 0, length) * outwards
    return bool(np.linalg.norm(shift - nearest) < 0.015 and np.linalg.norm(turn) < 0.2)
