"""A task's stock environment, kept for what only LIBERO can say: scene sampling and the goal."""

import weakref
import xml.etree.ElementTree as ET
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import Any

import mujoco
import numpy as np
from jaxtyping import Float

from affordwire.errors import AffordwireError
from affordwire.sim.appearance import Appearance
from affordwire.sim.build import build, calling_libero, check_goal, problem_of, restate
from affordwire.sim.episode import Task
from affordwire.sim.problem import Problem
from affordwire.sim.scene import Scene

MAX_PLACEMENT_ATTEMPTS = 100


class Environment:
    """LIBERO's environment for `task`, compiled once. Without `visuals` it cannot be drawn.

    Raises:
        AffordwireError: If LIBERO cannot build the task, or cannot evaluate its goal.
    """

    def __init__(self, task: Task, visuals: bool = True) -> None:
        self.task, self.problem = task, problem_of(task)
        self.stock = build(task, self.problem, visuals)
        self.model, self.data = self.stock.sim.model._model, self.stock.sim.data._data
        self.appearance = Appearance(self.model, self.stock.model.get_xml)
        self._joint_samplers = list(self.stock.object_property_initializers)
        geoms_of = cache(partial(_mark_geoms, self.model))
        self.stock.check_contact = partial(_touching, self.data, geoms_of)
        # LIBERO's objects refer to each other, so the model would wait for the cycle collector.
        weakref.finalize(self, vars(self.stock.sim).clear)
        weakref.finalize(self, vars(self.stock).clear)
        check_goal(self.stock, self.problem)

    def change_task(self, task: Task) -> bool:
        """Take another task's start and goal, if it has the same scene. Returns whether it has."""
        problem = problem_of(task)
        if _scene(task, problem) != _scene(self.task, self.problem):
            return False
        check_goal(self.stock, problem)
        restate(self.stock, task, problem)
        self.task, self.problem = task, problem
        self._joint_samplers = list(self.stock.object_property_initializers)
        return True

    @property
    def goal(self) -> list[list[str]]:
        """The goal's conditions, such as ["on", "akita_black_bowl_1", "plate_1"]."""
        return self.stock.parsed_problem["goal_state"]

    def holds(self, condition: Sequence[str]) -> bool:
        return bool(self.stock._eval_predicate(condition))

    def succeeded(self) -> bool:
        return all(self.holds(condition) for condition in self.goal)

    @cached_property
    def fixtures(self) -> list[int]:
        """The bodies whose sampled poses are in the model, and so in no recorded state."""
        return [self.stock.obj_body_id[name] for name in self.stock.fixtures_dict]

    @property
    def xml(self) -> str:
        """The scene, visuals included, with its fixtures and its appearance as they are now."""
        root = ET.fromstring(self.stock.model.get_xml())
        self.appearance.write(root)
        for body in map(self.model.body, self.fixtures):
            for element in root.iterfind(f"worldbody/body[@name='{body.name}']"):
                element.set("pos", " ".join(map(str, body.pos)))
                element.set("quat", " ".join(map(str, body.quat)))
        return ET.tostring(root, encoding="unicode")

    def body(self, name: str) -> int:
        """The root body of an object or fixture, or the body that carries a region."""
        if name in self.stock.obj_body_id:
            return self.stock.obj_body_id[name]
        return int(self.model.site(name).bodyid[0])

    def position(self, name: str) -> Float[np.ndarray, "3"]:
        return self.stock.object_states_dict[name].get_geom_state()["pos"].copy()

    def moving_part(self, name: str) -> int:
        """The drawer that a region lies in, or else its fixture's door or knob, or else 0."""
        model, body = self.model, self.body(name)
        own = model.body_rootid[model.jnt_bodyid] == model.body_rootid[body]
        parts = model.jnt_bodyid[own & (model.jnt_type != mujoco.mjtJoint.mjJNT_FREE)].tolist()
        return (
            int(model.body_weldid[body])
            if model.body_weldid[body] in parts
            else min(parts, default=0)
        )

    def has_drawer(self, name: str) -> bool:
        """Whether `name` is a region inside a drawer."""
        joint = self.model.body_jntadr[self.model.body_weldid[self.body(name)]]
        return bool(joint >= 0 and self.model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE)

    def fits(self, scene: Scene) -> bool:
        """Whether another model has this task's joints, in order, and its fixtures."""
        ours, theirs = ([m.joint(j).name for j in range(m.njnt)] for m in (self.model, scene.model))
        instances = set(map(scene.instance, range(scene.model.nbody)))
        return ours == theirs and instances >= self.stock.fixtures_dict.keys()

    def mirror(self, scene: Scene) -> None:
        """Take the pose and the fixtures' places from a scene that `fits`."""
        for body in map(self.model.body, self.fixtures):
            theirs = scene.model.body(body.name)
            body.pos, body.quat = theirs.pos, theirs.quat
        self.data.qpos = scene.data.qpos
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_collision(self.model, self.data)

    def sample_scene(self, random: np.random.RandomState, builds: int = 1) -> int:
        """Draw a scene with the numbers that a hard reset takes, but without rebuilding.

        Stock adds its drawer and knob samplers again each time it builds the model, and draws from
        every copy. `builds` is how often it has built so far; the new count is returned.
        """
        from robosuite.utils.errors import RandomizationError

        (robot,) = self.stock.robots
        robot.init_qpos = np.array(self.task.reset_pose or robot.robot_model.init_qpos)
        with calling_libero(self.task, random):
            for attempt in range(1, MAX_PLACEMENT_ATTEMPTS + 1):
                self.stock.object_property_initializers = self._joint_samplers * (builds + attempt)
                self.model.body_pos[:], self.model.body_quat[:] = self.stock.compiled_poses
                with suppress(RandomizationError):
                    self.stock.reset()
                    return builds + attempt
        raise AffordwireError(f"{self.task.bddl}: its objects do not fit. Widen their regions.")


def _scene(task: Task, problem: Problem) -> tuple:
    return problem.scene, task.modules, task.room, task.models


def _touching(data: mujoco.MjData, geoms_of: Callable, first: Any, second: Any) -> bool:
    """robosuite's `check_contact` for two objects, without its Python loop over names."""
    pairs = data.contact.geom
    return bool((geoms_of(first)[pairs] & geoms_of(second)[pairs[:, ::-1]]).any())


def _mark_geoms(model: mujoco.MjModel, thing: Any) -> np.ndarray:
    return np.isin([model.geom(geom).name for geom in range(model.ngeom)], thing.contact_geoms)
