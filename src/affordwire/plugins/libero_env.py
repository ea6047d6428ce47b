"""One task, with the observations and the order of episodes of LeRobot's LIBERO environment."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from affordwire.conventions import ACTION_DIM, STATE_DIM, Rendering
from affordwire.sim.episode import Episode, Task
from affordwire.sim.init_states import init_states
from affordwire.sim.world import World

LEROBOT_STEP_LIMITS = {"libero_spatial": 280}
"""Where LeRobot's limit is not the common one."""


class LeRobotLiberoEnv(gymnasium.Env):
    """Member `rank` of a batch of `count`. Each reset takes its next init state."""

    def __init__(
        self,
        task: Task,
        rank: int,
        count: int,
        cameras: Sequence[str],
        size: int,
        max_steps: int | None,
        fresh_scenes: bool,
        scene_seed: int | None,
    ) -> None:
        self._task, self._rank, self._count, self._resets = task, rank, count, 0
        self._cameras, self._size = cameras, size
        self._fresh_scenes, self._scene_seed = fresh_scenes, scene_seed
        limits = LEROBOT_STEP_LIMITS if scene_seed is None else {}
        self._max_episode_steps = max_steps or limits.get(task.suite, task.max_steps)
        self.task, self.task_description = task.name, task.instruction
        view = spaces.Box(0, 255, (size, size, 3), np.uint8)
        self.observation_space = spaces.Dict(
            pixels=spaces.Dict(dict.fromkeys(cameras, view)),
            agent_pos=spaces.Box(-np.inf, np.inf, (STATE_DIM,), np.float64),
        )
        self.action_space = spaces.Box(-1, 1, (ACTION_DIM,), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        trial, fresh = self._rank + self._count * self._resets, self._fresh_scenes
        trial = trial if fresh else trial % self._state_count
        self._resets += 1
        if self._scene_seed is not None:
            self._world.start(Episode(self._task, trial, self._scene_seed, fresh))
        else:
            seed = int(self.np_random.integers(2**32)) if seed is None else seed
            # LeRobot's environment also resets once when it is made.
            self._world.start(Episode(self._task, trial, seed, fresh, reseeded_after=self._resets))
        return self._observation(), {"is_success": False}

    def step(self, action: np.ndarray) -> tuple[dict, float, bool, bool, dict]:
        success = self._world.step(action)
        return self._observation(), float(success), success, False, {"is_success": success}

    def close(self) -> None:
        if world := vars(self).pop("_world", None):
            world.close()

    @cached_property
    def _state_count(self) -> int:
        return len(init_states(self._task))

    @cached_property
    def _world(self) -> World:
        return World(self._task, Rendering(self._size))

    def _observation(self) -> dict[str, Any]:
        pixels = dict(zip(self._cameras, self._world.images(), strict=True))
        return {"pixels": pixels, "agent_pos": self._world.state()}
