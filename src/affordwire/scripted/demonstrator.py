"""A scripted demonstrator. It reads the task's goal, and can pick and place and turn a knob."""

from collections.abc import Iterator
from dataclasses import dataclass

import mujoco
import numpy as np
from jaxtyping import Float

from affordwire.conventions import GRIPPER_CLOSED, GRIPPER_OPEN
from affordwire.errors import AffordwireError
from affordwire.scripted.grasping import choose_grasp, heights
from affordwire.sim.controller import ACTION_SCALE
from affordwire.sim.environment import Environment
from affordwire.sim.oracle import PLACING, plan
from affordwire.sim.robot import FINGERS, GRIP_SITE
from affordwire.sim.world import World

Actions = Iterator[Float[np.ndarray, "7"]]

GAIN = 1.1
HOVER, CLEARANCE = 0.06, 0.045
"""Metres above a grasp from which the hand comes straight down, and above what it carries over."""
WANDER = 0.015
"""Spread of the waypoints, so that demos also show the way back from beside the straight path."""
PATIENCE = 50
UP = np.array([0, 0, 1.0])
AROUND = np.mgrid[-1:2, -1:2].reshape(2, -1).T
YAWS = np.radians(np.arange(-90, 91, 15))


@dataclass(frozen=True)
class Recording:
    states: Float[np.ndarray, "frame state"]
    actions: Float[np.ndarray, "frame 7"]


class _Stuck(Exception):
    """This scene defeats the script."""


def check_scriptable(environment: Environment) -> None:
    for verb, *names in environment.goal:
        if verb not in (*PLACING, "turnon") or environment.has_drawer(names[-1]):
            raise AffordwireError(
                f"{environment.task.name} needs a drawer, a door or switching off. The scripted "
                "demonstrator only picks, places and turns the stove on: choose other --tasks."
            )


def demonstrate(world: World, random: np.random.Generator) -> Recording | None:
    """Act in a world that has just started. None unless the goal holds in the last state."""
    states, actions = [], []
    try:
        for action in _Script(world.environment, random).run():
            states.append(world.snapshot())
            actions.append(action)
            held = world.environment.succeeded()
            world.step(action)
    except _Stuck:
        return None
    succeeded = bool(states) and held and len(states) <= world.task.max_steps
    return Recording(np.array(states), np.array(actions)) if succeeded else None


class _Script:
    def __init__(self, environment: Environment, random: np.random.Generator) -> None:
        self._environment, self._random = environment, random
        self._model, self._data = environment.model, environment.data
        self._hand = self._data.site(GRIP_SITE)
        self._upright = self._hand.xmat.reshape(3, 3).round()
        self._yaw, self._grip = 0.0, GRIPPER_OPEN

    def run(self) -> Actions:
        for verb, subject, *place in plan(self._environment):
            if not self._environment.holds([verb, subject, *place]):
                yield from self._place(subject, place[0]) if place else self._turn_on(subject)

    def _turn_on(self, stove: str) -> Actions:
        knob = self._environment.moving_part(stove)
        yield from self._take(knob, YAWS[abs(YAWS) < 0.8])
        axis, start = self._hand.xpos.copy(), self._yaw
        turn = self._data.xaxis[self._model.body_jntadr[knob], 2]
        for angle in np.arange(0.07, 1, 0.07):
            self._yaw = start + turn * (angle + 0.1)
            yield self._towards(axis)
        yield from self._let_go()

    def _place(self, thing: str, place: str) -> Actions:
        body = self._environment.body(thing)
        floor = heights(self._model, self._data, self._data.xpos[None, body, :2], body)[0][0]
        yield from self._take(body, YAWS)
        hang, start = self._hand.xpos[2] - floor, self._hand.xpos.copy()
        spot = self._environment.position(place)[:2]
        path = np.linspace(self._data.xpos[body, :2], spot, 20)[:, None] + 0.035 * AROUND
        tops = heights(self._model, self._data, path.reshape(-1, 2), body)[0].reshape(20, -1)
        cruise = tops.max() + hang + CLEARANCE
        rest = heights(self._model, self._data, spot + 0.015 * AROUND, body)[0].max() + hang

        def over(height: float) -> Float[np.ndarray, "3"]:
            return np.array([*(spot + self._hand.xpos[:2] - self._data.xpos[body, :2]), height])

        yield from self._move(np.array([*start[:2], cruise + 0.02]), 0.05)
        yield from self._move(over(cruise) + self._wander(), 0.03)
        yield from self._move(over(max(tops[-1].max() + hang + 0.015, rest + 0.03)), 0.015)
        yield from self._move(over(rest + 0.002), 0.012)
        yield from self._let_go()

    def _take(self, body: int, yaws: np.ndarray) -> Actions:
        grasp = choose_grasp(self._model, self._data, body, yaws)
        if grasp is None:
            raise _Stuck
        self._yaw = grasp.yaw
        above = grasp.position + HOVER * UP
        yield from self._move(above + 0.03 * UP + self._wander(), 0.045)
        yield from self._move(above - 0.02 * UP, 0.015)
        yield from self._move(grasp.position, 0.008)
        self._grip = GRIPPER_CLOSED
        for step in range(PATIENCE):
            closed = step > 3 and abs(self._data.qvel[FINGERS]).sum() < 0.02
            yield self._towards(grasp.position)
            if closed:
                return

    def _let_go(self) -> Actions:
        self._grip, here = GRIPPER_OPEN, self._hand.xpos.copy()
        for _ in range(4):
            yield self._towards(here)
        yield from self._move(here + 0.11 * UP, 0.04)

    def _move(self, goal: np.ndarray, tolerance: float) -> Actions:
        """Head for `goal` until the hand is there, or something holds it back."""
        path = []
        for step in range(PATIENCE):
            action = self._towards(goal)
            path.append(self._hand.xpos.copy())
            arrived = np.linalg.norm(goal - path[-1]) < tolerance
            blocked = step > 2 and np.linalg.norm(path[-1] - path[-3]) < 0.0025
            if (arrived or blocked) and abs(action[5]) < 0.3:
                return
            yield action

    def _towards(self, goal: np.ndarray) -> Float[np.ndarray, "7"]:
        cosine, sine = np.cos(self._yaw), np.sin(self._yaw)
        wanted = np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]]) @ self._upright
        quaternion, turn = np.empty(4), np.empty(3)
        mujoco.mju_mat2Quat(quaternion, (wanted @ self._hand.xmat.reshape(3, 3).T).ravel())
        mujoco.mju_quat2Vel(turn, quaternion, 1)
        shift, turn = np.split(
            GAIN * np.array([*(goal - self._hand.xpos), *turn]) / ACTION_SCALE, 2
        )
        return np.array([*shift / max(1, abs(shift).max()), *turn.clip(-0.5, 0.5), self._grip])

    def _wander(self) -> Float[np.ndarray, "3"]:
        return self._random.normal(0, WANDER, 3) * [1, 1, 0.3]
