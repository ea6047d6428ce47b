"""A LIBERO task to act in: stock's scenes, physics and observations, without stock's overhead."""

import zlib
from functools import cached_property
from itertools import islice

import mujoco
import numpy as np
from jaxtyping import Float, UInt8
from numpy.typing import ArrayLike

from affordwire.conventions import ACTION_DIM, CONTROL_HZ, GRIPPER_OPEN, Rendering
from affordwire.errors import AffordwireError
from affordwire.sim.cameras import Cameras
from affordwire.sim.controller import Controller
from affordwire.sim.environment import Environment
from affordwire.sim.episode import Episode, Task
from affordwire.sim.robot import ARM_JOINTS, FINGERS
from affordwire.sim.scene import Scene
from affordwire.sim.starts import Starts, describe_fall

SETTLE_STEPS = 10
MAX_DRAWS = 20
"""Fresh scenes that start solved, or lose an object, are drawn again this many times at most."""
REST = (0.0,) * 6 + (GRIPPER_OPEN,)


class World:
    """The simulator. Call `start` before each episode, which may be of any task.

    Args:
        task: The task to build first.
        rendering: How to draw. Without it there are no images, and tasks build much faster.
    """

    def __init__(self, task: Task, rendering: Rendering | None) -> None:
        self.rendering = rendering
        self._load(task)

    def start(self, episode: Episode) -> None:
        """Begin an episode, with its scene settled. Nothing that ran before has any effect on it.

        Raises:
            AffordwireError: If the task cannot be built, has no such trial, or starts solved.
        """
        self._change_task(episode.task)
        if episode.fresh_scene:
            states = self._starts.fresh_states(episode.trial, episode.seed)
        else:
            states = iter([self._starts.init_state(episode)])
        for state in islice(states, MAX_DRAWS):
            self._begin(episode, state)
            fall = describe_fall(self.environment)
            if not (fall or self.environment.succeeded()):
                return
        where = self.environment.problem.goal[0][0].where
        raise AffordwireError(
            fall
            or f"{where}: the goal already holds at the start of trial {episode.trial}, so any "
            "policy would succeed. Change the goal or :init."
        )

    def start_trial(self, trial: int, seed: int) -> None:
        """Begin the episode that stock reaches at its `trial`-th reset after `env.seed(seed)`."""
        self.start(Episode(self.task, trial, seed))

    def start_fresh(self, trial: int, seed: int) -> None:
        """Begin in a newly sampled scene, which the arguments and the task alone decide."""
        self.start(Episode(self.task, trial, seed, fresh_scene=True))

    def step(self, action: ArrayLike) -> bool:
        """Make one control step, and say whether the task's goal then holds."""
        self._advance(action)
        return self.environment.succeeded()

    def images(self) -> UInt8[np.ndarray, "view size size 3"]:
        images, noise = self._cameras.render(self._observe()), self.environment.appearance.noise
        return noise.apply(images, self.data.time) if noise else images

    @property
    def instruction(self) -> str:
        """The task's, unless a variation has reworded it for this episode."""
        return self.environment.appearance.instruction or self.task.instruction

    def state(self) -> Float[np.ndarray, "8"]:
        return self._observe().state()

    def project(self, point: Float[np.ndarray, "3"]) -> Float[np.ndarray, "view 2"]:
        return self._observe().project(point)

    def snapshot(self) -> Float[np.ndarray, "state"]:
        """Time, joint positions and joint velocities, as LIBERO stores them."""
        return np.concatenate([[self.data.time], self.data.qpos, self.data.qvel])

    def close(self) -> None:
        """Free the model and the cameras. A later `start` builds them again."""
        if cameras := vars(self).get("_cameras"):
            cameras.close()
        kept = {"task": self.task, "rendering": self.rendering}
        vars(self).clear()
        vars(self).update(kept)

    def _load(self, task: Task) -> None:
        self.task = task
        self.environment = Environment(task, visuals=self.rendering is not None)
        self.model, self.data = self.environment.model, self.environment.data
        self.model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_SENSOR
        self._substeps = round(1 / (CONTROL_HZ * self.model.opt.timestep))
        self._seen = Scene(self.model)
        self._starts = Starts(self.environment)

    def _change_task(self, task: Task) -> None:
        """Tasks of one scene share the model and the cameras."""
        if "environment" not in vars(self):
            self._load(task)
        elif task != self.task and self.environment.change_task(task):
            self.task, self._starts = task, Starts(self.environment)
        elif task != self.task:
            self.close()
            self._load(task)

    def _begin(self, episode: Episode, state: Float[np.ndarray, "state"]) -> None:
        self._controller = Controller(self.model, self.data)
        self.data.time = state[0]
        self.data.qpos, self.data.qvel = np.split(state[1:], [self.model.nq])
        self.environment.appearance.reset()
        for variation in self.task.variations + episode.variations:
            names = (zlib.crc32(name.encode()) for name in (self.task.name, variation.name))
            random = np.random.default_rng([episode.seed, episode.trial, *names])
            variation.apply(self.environment, random)
        if (self.data.qpos[:ARM_JOINTS] != state[1:][:ARM_JOINTS]).any():
            # The first controller would pull a varied arm back to the pose of the reset.
            mujoco.mj_forward(self.model, self.data)
            self._controller = Controller(self.model, self.data)
        for _ in range(SETTLE_STEPS):
            self._advance(REST)

    @cached_property
    def _cameras(self) -> Cameras:
        if self.rendering is None:
            raise AffordwireError("This simulator was built without cameras.")
        return Cameras(self.model, self.rendering)

    def _advance(self, action: ArrayLike) -> None:
        action = np.asarray(action, dtype=np.float64)
        if action.shape != (ACTION_DIM,) or not np.isfinite(action).all():
            raise AffordwireError(f"An action is {ACTION_DIM} finite numbers, not {action}.")
        # Stock observes during the last substep but one: poses from before it, fingers from after
        # it, and the stoves' glow from the previous control step.
        qpos = self.data.qpos
        before = qpos.copy()
        for substep in range(self._substeps - 2):
            self._controller.substep(action, first=substep == 0)
        poses = qpos.copy()
        self._controller.substep(action, first=False)
        self._observed = poses, qpos[FINGERS].copy(), before
        self._controller.substep(action, first=False)

    def _observe(self) -> Scene:
        poses, fingers, before = self._observed
        self._seen.pose(poses)
        self._seen.light_stoves(before)
        self._seen.data.qpos[FINGERS] = fingers
        return self._seen
