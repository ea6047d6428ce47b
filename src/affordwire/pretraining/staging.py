"""Posing a task's scene as it could look at some moment of an episode, without simulating."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import mujoco
import numpy as np

from affordwire.pretraining.wording import goal_points
from affordwire.scripted.agenda import Condition, ordered_goal
from affordwire.scripted.grasping import find_grasps
from affordwire.scripted.joints import Joint
from affordwire.scripted.placements import Destination
from affordwire.scripted.poses import HAND_DOWN, UP, Point, Pose, rotation
from affordwire.scripted.preview import Preview
from affordwire.scripted.routes import OPEN_WIDTH
from affordwire.sim.environment import Environment
from affordwire.sim.problem import PLACING
from affordwire.suites.variations import LEVELS
from affordwire.suites.variations.floor_plan import FloorPlan
from affordwire.suites.variations.layout import arrangements

UNMOVED, AT_HOME, HOLDING, JOINT_MOVED = 0.12, 0.12, 0.4, 0.5
"""Shares of frames: objects in their usual places, the arm at its start, and so on."""
LAYOUTS_PER_LEVEL = 6
SPREADS = 0.015, 0.16
"""The least and the greatest spread of the hand round the thing that it is near, in metres."""
HAND_TRIES, OVERLAP = 6, 0.01
GRASPS = 5


class Stage:
    """Poses an environment again and again, from the settled start that it holds now."""

    def __init__(self, environment: Environment, random: np.random.Generator) -> None:
        self._environment, self._random = environment, random
        self._data, self._preview = environment.data, Preview(environment)
        self._start = environment.data.qpos.copy()
        self._plan = FloorPlan(environment)
        self._layouts = self._arrange()
        self._holds: dict[str, list[tuple[Pose, float]]] = {}
        """For each object to carry, some poses in the hand's frame, each with the grip's width."""
        self._rests: dict[str, Pose] = {}
        """For each object to carry, its pose when placed, from its place's position."""
        for verb, name, *place in environment.goal:
            if verb in PLACING:
                self._study(name, place[0])

    def pose(self) -> None:
        """A new layout, with some of the goal done and the hand near what comes next."""
        environment, random = self._environment, self._random
        self._data.qpos = self._start
        self._update()
        if random.random() > UNMOVED and next(self._layouts, False):
            for name in self._plan.objects:
                self._free_joint(name)[:2] = self._plan.position(name)
        self._move_joints()
        goal = ordered_goal(environment)
        if random.random() < AT_HOME:
            return
        done = random.integers(len(goal))
        for verb, name, *place in goal[:done]:
            if verb in PLACING and name in self._rests:
                self._preview.data.qpos = self._data.qpos
                rest = self._rests[name].shifted(environment.position(place[0]))
                self._preview.put(environment.body(name), rest)
                self._take_preview()
        self._move_hand(goal[done])

    def _study(self, name: str, place: str) -> None:
        environment, body = self._environment, self._environment.body(name)
        start = Pose.of(self._data.body(body))
        grasps = find_grasps(environment, body)[:GRASPS]
        self._holds[name] = [(grasp.pose.inverse() @ start, grasp.width) for grasp in grasps]
        with suppress(StopIteration):
            best, *_ = next(Destination(environment, name, place).placements())
            self._rests[name] = best.pose.shifted(-environment.position(place))

    def _arrange(self) -> Iterator[bool]:
        """Layouts of every level, until the scene proves too crowded for one."""
        found = True
        while found:
            level, found = int(self._random.choice(LEVELS)), False
            self._plan.shifts = {name: np.zeros(2) for name in self._plan.shifts}
            layouts = arrangements(self._environment, self._plan, level, self._random)
            for _ in islice(layouts, LAYOUTS_PER_LEVEL):
                found = True
                yield found

    def _move_joints(self) -> None:
        environment = self._environment
        for verb, *names in environment.goal:
            movable = verb != "on" and environment.moving_part(names[-1])
            if movable and self._random.random() < JOINT_MOVED:
                joint = Joint(environment, names[-1])
                share = np.clip(self._random.uniform(-0.2, 1.4), 0, 1)
                self._data.joint(joint.id).qpos = joint.shut + share * (joint.open - joint.shut)
        self._update()

    def _move_hand(self, condition: Condition) -> None:
        environment, preview, random = self._environment, self._preview, self._random
        name, points = condition[1], goal_points(environment, condition)
        preview.data.qpos = self._data.qpos
        hold, width = None, OPEN_WIDTH if random.random() < 0.85 else random.uniform(0, OPEN_WIDTH)
        focus = points[0] if len(points) < 3 or random.random() < 0.6 else points[2]
        if self._holds.get(name) and random.random() < HOLDING:
            hold, width = self._holds[name][random.integers(len(self._holds[name]))]
            focus = points[int(random.random() < 0.75)] + hold.position[2] * UP
        preview.open_fingers(width)
        for _ in range(HAND_TRIES):
            hand = self._hand_near(focus)
            if preview.hand_clearance(hand, environment.body(name) if hold else -1) > -OVERLAP:
                if hold:
                    preview.put(environment.body(name), hand @ hold)
                self._take_preview()
                return

    def _hand_near(self, point: Point) -> Pose:
        random = self._random
        spread = np.exp(random.uniform(*np.log(SPREADS)))
        offset = random.normal(0, np.hypot(spread, 0.015), 3)
        offset[2] = abs(offset[2]) + random.uniform(0, 1.2) * spread
        yaw = random.normal(0, 0.15) if random.random() < 0.55 else random.uniform(-1.6, 1.6)
        lean = random.normal(0, 0.03 if random.random() < 0.85 else 0.5, 3) * [1, 1, 0]
        return Pose(point + offset, rotation(lean) @ rotation(yaw * UP) @ HAND_DOWN)

    def _free_joint(self, name: str) -> np.ndarray:
        model = self._environment.model
        return self._data.joint(model.body_jntadr[self._environment.body(name)]).qpos

    def _take_preview(self) -> None:
        self._data.qpos = self._preview.data.qpos
        self._update()

    def _update(self) -> None:
        mujoco.mj_kinematics(self._environment.model, self._data)
