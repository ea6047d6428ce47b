"""The motions that all skills share: moving to a waypoint, grasping and releasing."""

from collections.abc import Iterator

import mujoco
import numpy as np
from jaxtyping import Float

from affordwire.conventions import GRIPPER_CLOSED, GRIPPER_OPEN
from affordwire.scripted.grasping import choose_grasp
from affordwire.sim.controller import ACTION_SCALE
from affordwire.sim.environment import Environment
from affordwire.sim.robot import FINGERS, GRIP_SITE

Actions = Iterator[Float[np.ndarray, "7"]]
"""A motion. The world must make one step with each action before the next is asked for."""
Point = Float[np.ndarray, "3"]
"""Metres, in the world frame."""

GAIN = 1.1
HOVER = 0.06
"""Metres above a grasp from which the hand comes straight down."""
WAYPOINT_NOISE = 0.015
"""In metres. With it, demos also show the way back from beside the straight path."""
MAX_STEPS = 50
"""Control steps after which one motion is given up."""
UP = np.array([0, 0, 1.0])
YAWS = np.radians(np.arange(-90, 91, 15))


class Arm:
    """Proportional control of a hand that points straight down.

    Attributes:
        yaw: The hand's wanted turn about the vertical, in radians.
        grip: The gripper's command.
    """

    def __init__(self, environment: Environment, random: np.random.Generator) -> None:
        self.environment, self._random = environment, random
        self._hand = environment.data.site(GRIP_SITE)
        self._upright = self._hand.xmat.reshape(3, 3).round()
        self.yaw, self.grip = 0.0, GRIPPER_OPEN

    @property
    def position(self) -> Point:
        """Where the point between the fingertips is now."""
        return self._hand.xpos.copy()

    def grasp(self, body: int, yaws: Float[np.ndarray, " yaw"] = YAWS) -> Actions:
        """Come down on `body` at the best of `yaws`, and close the fingers until they stop."""
        model, data = self.environment.model, self.environment.data
        grasp = choose_grasp(model, data, body, yaws)
        self.yaw = grasp.yaw
        above = grasp.position + HOVER * UP
        yield from self.move(above + 0.03 * UP + self.noise(), tolerance=0.045)
        yield from self.move(above - 0.02 * UP, tolerance=0.015)
        yield from self.move(grasp.position, tolerance=0.008)
        self.grip = GRIPPER_CLOSED
        for step in range(MAX_STEPS):
            closed = step > 3 and abs(data.qvel[FINGERS]).sum() < 0.02
            yield self.towards(grasp.position)
            if closed:
                return

    def release(self) -> Actions:
        """Open the fingers, and withdraw upwards."""
        self.grip, here = GRIPPER_OPEN, self.position
        for _ in range(4):
            yield self.towards(here)
        yield from self.move(here + 0.11 * UP, tolerance=0.04)

    def move(self, goal: Point, tolerance: float) -> Actions:
        """Head for `goal` until the hand is within `tolerance` metres, or is held back."""
        path = []
        for step in range(MAX_STEPS):
            action = self.towards(goal)
            path.append(self.position)
            arrived = np.linalg.norm(goal - path[-1]) < tolerance
            blocked = step > 2 and np.linalg.norm(path[-1] - path[-3]) < 0.0025
            turned = abs(action[5]) < 0.3
            if (arrived or blocked) and turned:
                return
            yield action

    def towards(self, goal: Point) -> Float[np.ndarray, "7"]:
        """One action towards `goal` and the wanted yaw."""
        cosine, sine = np.cos(self.yaw), np.sin(self.yaw)
        wanted = np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]]) @ self._upright
        quaternion, turn = np.empty(4), np.empty(3)
        mujoco.mju_mat2Quat(quaternion, (wanted @ self._hand.xmat.reshape(3, 3).T).ravel())
        mujoco.mju_quat2Vel(turn, quaternion, 1)
        change = GAIN * np.concatenate([goal - self._hand.xpos, turn]) / ACTION_SCALE
        shift = change[:3] / max(1, abs(change[:3]).max())
        return np.concatenate([shift, change[3:].clip(-0.5, 0.5), [self.grip]])

    def noise(self) -> Point:
        """A random offset for a waypoint."""
        return self._random.normal(0, WAYPOINT_NOISE, 3) * [1, 1, 0.3]
