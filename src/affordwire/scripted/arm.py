"""The motions that all skills share: moving to a waypoint, reaching, grasping and releasing."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from affordwire.conventions import GRIPPER_CLOSED, GRIPPER_OPEN
from affordwire.scripted.choice import first_clear
from affordwire.scripted.grasping import Grasp, find_grasps
from affordwire.scripted.poses import HAND_DOWN, UP, Point, Pose
from affordwire.scripted.preview import Preview
from affordwire.scripted.routes import (
    HOVER,
    OPEN_WIDTH,
    grasp_clearance,
    hover_over,
    is_lined_up,
    route,
)
from affordwire.sim.controller import ACTION_SCALE
from affordwire.sim.environment import Environment
from affordwire.sim.oracle import held_body
from affordwire.sim.robot import FINGERS, GRIP_SITE

Actions = Iterator[Float[np.ndarray, "7"]]
"""A motion. The world must make one step with each action before the next is asked for."""

GAIN = 1.1
FASTEST = np.array([1, 1, 1, 0.8, 0.8, 0.8])
"""The largest action. A larger one is scaled as a whole, so the hand keeps to a straight line."""
WAYPOINT_NOISE = 0.015
"""In metres. With it, demos also show the way back from beside the straight path."""
OPENING_STEPS = 10
MAX_STEPS = 60
"""Control steps after which one motion is given up."""


class Arm:
    """Proportional control of the hand, from whatever state it is in.

    Attributes:
        rotation: The hand's wanted rotation.
        grip: The gripper's command.
    """

    def __init__(self, environment: Environment, random: np.random.Generator) -> None:
        self.environment, self._random = environment, random
        self._hand = environment.data.site(GRIP_SITE)
        self.rotation = self.pose.rotation if self.held else HAND_DOWN
        self.grip = GRIPPER_CLOSED if self.held else GRIPPER_OPEN

    @property
    def position(self) -> Point:
        """Where the point between the fingertips is now."""
        return self._hand.xpos.copy()

    @property
    def pose(self) -> Pose:
        return Pose.of(self._hand)

    @property
    def held(self) -> int | None:
        """The root body of what the fingers squeeze."""
        return held_body(self.environment)

    @property
    def width(self) -> float:
        """Metres between the fingers."""
        return float(np.ptp(self.environment.data.qpos[FINGERS]))

    def grasp(self, body: int, grasp: Grasp | None = None) -> Actions:
        """Reach for `body`, by default from above, and close the fingers until they stop."""
        if grasp is None:
            preview, grasps = Preview(self.environment), find_grasps(self.environment, body)
            grasp = first_clear(grasps, lambda one: grasp_clearance(preview, one, body), 0)
        self.grip = GRIPPER_OPEN
        yield from self.reach(grasp.pose, hover_over(self.environment, body, grasp.pose))
        self.grip = GRIPPER_CLOSED
        for step in range(MAX_STEPS):
            closed = step > 3 and abs(self.environment.data.qvel[FINGERS]).sum() < 0.02
            yield self.towards(grasp.pose.position)
            if closed:
                return

    def reach(self, goal: Pose, hover: float = HOVER) -> Actions:
        """Go round what is in the way, and cover the last `hover` metres as the fingers point."""
        opening = self.grip == GRIPPER_OPEN and self.width < 0.8 * OPEN_WIDTH
        if opening or not is_lined_up(self.pose, goal, -goal.rotation[:, 2], hover):
            *detour, last = route(self.environment, self.pose, goal.backed_off(hover + 0.03))
            for waypoint in detour:
                yield from self.move(waypoint, tolerance=0.03)
            yield from self.move(last, tolerance=0.045, noisy=not detour)
            yield from self.move(goal.backed_off(hover - 0.02), tolerance=0.015)
        yield from self.move(goal, tolerance=0.008)

    def release(self, way_out: Point = 0.11 * UP) -> Actions:
        """Open the fingers, and withdraw by `way_out`."""
        self.grip, here = GRIPPER_OPEN, self.position
        wide_enough = min(self.width + 0.015, OPEN_WIDTH - 0.004)
        for _ in range(OPENING_STEPS):
            yield self.towards(here)
            if self.width > wide_enough:
                break
        yield from self.move(here + way_out, tolerance=0.04)

    def move(self, goal: Pose | Point, tolerance: float, noisy: bool = False) -> Actions:
        """Head for `goal` until the hand is within `tolerance` metres, or is held back."""
        if isinstance(goal, Pose):
            self.rotation, goal = goal.rotation, goal.position
        if noisy:
            goal = goal + self._random.normal(0, WAYPOINT_NOISE, 3) * [1, 1, 0.3]
        path = []
        for step in range(MAX_STEPS):
            path.append(self.pose)
            shift, turn = _sizes(path[-1].error(Pose(goal, self.rotation)))
            if shift < tolerance and turn < 0.06 + 4 * tolerance:
                return
            if step > 2 and (_sizes(path[-1].error(path[-3])) < [0.0025, 0.02]).all():
                return
            yield self.towards(goal)

    def towards(self, goal: Point) -> Float[np.ndarray, "7"]:
        """One action towards `goal` and the wanted rotation."""
        change = GAIN * self.pose.error(Pose(goal, self.rotation)) / ACTION_SCALE
        return np.append(change / max(1, abs(change / FASTEST).max()), self.grip)


def _sizes(error: Float[np.ndarray, "6"]) -> Float[np.ndarray, "2"]:
    """Metres and radians."""
    return np.linalg.norm(error.reshape(2, 3), axis=1)
