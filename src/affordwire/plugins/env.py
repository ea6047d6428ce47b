"""`lerobot-eval --env.type=affordwire`: LeRobot's LIBERO environment, on our simulator."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from lerobot.envs.configs import EnvConfig, LiberoEnvConfig
from lerobot.sim.integrations.utils import canonical_observation

from affordwire.conventions import CONTROL_HZ
from affordwire.embodiment import PANDA
from affordwire.errors import AffordwireError

__all__ = ["AffordwireEnvConfig", "canonical_observation", "env_fns"]

# LeRobot looks for a simulator of several tasks only among its own modules.
sys.modules["lerobot.sim.integrations.affordwire"] = sys.modules[__name__]

FIXED = ("fps", "control_mode", "camera_name", "obs_type", "hard_reset", "is_libero_plus")
"""Options of LeRobot's environment that keep their defaults here."""


@EnvConfig.register_subclass("affordwire")
@dataclass
class AffordwireEnvConfig(LiberoEnvConfig):
    scene_seed: int | None = None
    """Run the episodes of `affordwire eval --seed` with this seed, in place of LeRobot's own."""
    benchmark_dir: str | None = None
    """A copy of LIBERO-PRO, for its suites."""

    def sim_settings(self) -> dict[str, Any]:
        for name in FIXED:
            if getattr(self, name) != (default := getattr(LiberoEnvConfig, name)):
                raise AffordwireError(f"--env.{name} must stay {default} on this simulator.")
        if self.observation_height != self.observation_width:
            raise AffordwireError("this simulator draws squares. Give an equal height and width.")
        names = self.camera_name_mapping or {}
        cameras = zip(self.camera_name.split(","), ("image", "image2"), strict=True)
        return {
            "type": "affordwire",
            "task": self.task,
            "fps": CONTROL_HZ,
            "control_mode": "delta",
            "semantics": "libero-delta-v1",
            "state_names": PANDA.state,
            "action_names": PANDA.actions,
            "robot_type": "panda",
            "kwargs": {
                "task_ids": self.task_ids,
                "cameras": [names.get(camera, default) for camera, default in cameras],
                "size": self.observation_height,
                "max_steps": self.episode_length,
                "fresh_scenes": not self.init_states,
                "scene_seed": self.scene_seed,
                "benchmark_dir": self.benchmark_dir,
            },
        }


def env_fns(
    task: str, n_envs: int, task_ids: list[int] | None, benchmark_dir: str | None, **options: Any
) -> dict[str, dict[int, list[Callable[[], Any]]]]:
    """For each suite and task, the functions that make a batch of environments."""
    from affordwire.plugins.libero_env import LeRobotLiberoEnv
    from affordwire.suites.tasks import find_tasks

    return {
        suite: {
            one.index: [
                partial(LeRobotLiberoEnv, one, rank, n_envs, **options) for rank in range(n_envs)
            ]
            for one in find_tasks([suite], task_ids, benchmark_dir=benchmark_dir)
        }
        for suite in map(str.strip, task.split(","))
    }
